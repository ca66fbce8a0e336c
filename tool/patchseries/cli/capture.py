"""The arguments and output of `series capture`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.cli.shared.added import say_added
from patchseries.cli.shared.app import Json, app, workspace
from patchseries.cli.shared.options import Directory, Into, Pins
from patchseries.errors import UsageError

if TYPE_CHECKING:
    pass


@app.command()
def capture(
    into: Into,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="{site} in it stands for site-packages.")
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The patch's name.")] = None,
    overlay: Annotated[str | None, typer.Option(metavar="DIR", help="Take whole files, not a command.")] = None,
    pins: Pins = None,
    directory: Directory = None,
    as_json: Json = False,
) -> None:
    """Turn what a patch script does into patches. The script runs with your rights."""
    from patchseries.commands.capture import capture, capture_overlay

    if overlay and not command:
        added = capture_overlay(workspace(), overlay, into, name or "overlay", pins=pins or (), directory=directory)
    elif command and name and not (overlay or directory):
        added = capture(workspace(), command, into, name, pins=pins or ())
    else:
        raise UsageError("capture takes a script or an overlay", hint="give `--name NAME -- COMMAND`, or --overlay DIR")
    say_added(added, as_json)
