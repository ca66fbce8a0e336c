"""The arguments and output of `series outlook`."""

from typing import Annotated

import typer

from patchseries.cli.shared import reports
from patchseries.cli.shared.app import Json, app, complete_pins, workspace
from patchseries.cli.shared.options import Markdown
from patchseries.cli.shared.plain import say, say_json
from patchseries.cli.shared.usage import at_most_one


@app.command(epilog="Example: series outlook vllm --newest 5")
def outlook(
    pin: Annotated[str | None, typer.Argument(autocompletion=complete_pins, help="Default: all in use.")] = None,
    newest: Annotated[int | None, typer.Option(min=1, metavar="N", help="Try only the newest N releases.")] = None,
    moves: Annotated[
        list[str] | None,
        typer.Option("--move", metavar="OLD=NEW", help="Where it fits: code in the file OLD is now in NEW. Repeats."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Skip the type checker's search for broken references.")
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Try each patch against each newer release."""
    from patchseries.commands.outlook import outlook

    at_most_one({"--json": as_json, "--markdown": as_markdown})
    pins = outlook(workspace(), pin, newest=newest, moves=moves or (), quick=quick)
    if as_json:
        say_json(pins)
    else:
        say(*reports.outlook_lines(pins, as_markdown) if pins else ["no series uses a pin"])
