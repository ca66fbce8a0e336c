"""The arguments and output of `series new`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.plain import say, say_json


@app.command(epilog="Example: series new -s glm53-sm90 vllm/wider-tile -m 'Use a wider tile on SM90'")
def new(
    name: Annotated[str, typer.Argument(help="PIN/NAME, or NAME where the pin is plain.")],
    image: ImageOption = None,
    pin: Annotated[str | None, typer.Option(metavar="PIN", help="The pin that it patches.")] = None,
    message: Annotated[str, typer.Option("-m", "--message", metavar="TEXT", help="Its subject, and why.")] = "",
    as_json: Json = False,
) -> None:
    """Start a patch above the top one. A new image starts this way too."""
    from patchseries.commands.new import new

    made = new(workspace(), name, image, pin=pin, message=message)
    if as_json:
        say_json(made)
    else:
        say(f"{made.patch} is now on top; edit files in vendor/{made.image}/, then run `series refresh {made.image}`")
