"""The arguments and output of `series capture`."""

from typing import Annotated

import typer

from patchseries.cli.shared.added import MadeFor, Moves, say_added
from patchseries.cli.shared.app import Json, app, workspace
from patchseries.cli.shared.options import Directory, Into, Pins
from patchseries.errors import UsageError


@app.command(epilog="Example: series capture --into mine --name fix -- bash fix.sh")
def capture(
    into: Into,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="{site} in it stands for site-packages.")
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The patch's name.")] = None,
    overlay: Annotated[str | None, typer.Option(metavar="DIR", help="Take whole files, not a command.")] = None,
    pins: Pins = None,
    directory: Directory = None,
    maps: Annotated[
        list[str] | None, typer.Option("--map", metavar="PATH=DIR", help="Let the script find DIR at PATH. Repeats.")
    ] = None,
    made_for: MadeFor = None,
    moves: Moves = None,
    as_json: Json = False,
) -> None:
    """Turn what a patch script does into patches. The script runs with your rights."""
    from patchseries.commands.capture import capture, capture_overlay

    options = {"pins": pins or [], "made_for": made_for or [], "moves": moves or []}
    if overlay and not (command or maps):
        added = capture_overlay(workspace(), overlay, into, name or "overlay", directory=directory, **options)
    elif command and name and not (overlay or directory):
        added = capture(workspace(), command, into, name, maps=maps or (), **options)
    else:
        raise UsageError("capture takes a script or an overlay", hint="give `--name NAME -- COMMAND`, or --overlay DIR")
    say_added(added, as_json)
