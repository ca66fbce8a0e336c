"""The arguments and output of `series rename`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.options import PatchOption
from patchseries.cli.shared.plain import say, say_json


@app.command(epilog="Example: series rename -s glm53-sm90 -P pdl-off-sm12 no-pdl-on-sm12")
def rename(
    new_name: Annotated[str, typer.Argument(metavar="NAME", help="The new name; the pin stays.")],
    image: ImageOption = None,
    patch: PatchOption = None,
    as_json: Json = False,
) -> None:
    """Rename a patch, in every series that lists it."""
    from patchseries.commands.rename import rename

    done = rename(workspace(), new_name, image, patch)
    say_json(done) if as_json else say(f"renamed {done.old} to {done.new}")
