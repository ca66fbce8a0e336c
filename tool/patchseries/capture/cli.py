"""The arguments and output of `series capture`."""

from typing import Annotated, Any

import typer

from patchseries.errors import UsageError, only_for
from patchseries.importing.output import MadeFor, Merge, Moves, Quick, say_added
from patchseries.terminal.app import AnswersFile, app, workspace
from patchseries.terminal.options import Directory, Pins, targets_install


@app.command(epilog="Example: series capture --into mine --name fix -- bash fix.sh")
def capture(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="{site} in it stands for site-packages.")
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(
            metavar="IMAGE",
            help="The series to append to; it may be new. For an install, the default is the applied one.",
        ),
    ] = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="The patch's name.")] = None,
    overlay: Annotated[str | None, typer.Option(metavar="DIR", help="Take whole files, not a command.")] = None,
    installed: Annotated[bool, typer.Option("--installed", help="Take the edits in this Python's packages.")] = False,
    python: Annotated[str | None, typer.Option(metavar="EXE", help="Take the edits in that Python's packages.")] = None,
    site: Annotated[
        str | None, typer.Option(metavar="DIR", help="Take the edits in this site-packages folder.")
    ] = None,
    pins: Pins = None,
    directory: Directory = None,
    maps: Annotated[
        list[str] | None, typer.Option("--map", metavar="PATH=DIR", help="Let the script find DIR at PATH. Repeats.")
    ] = None,
    made_for: MadeFor = None,
    moves: Moves = None,
    merge: Merge = False,
    quick: Quick = False,
    answers: AnswersFile = None,
) -> None:
    """Turn a patch script, an overlay or the edits in an install into patches. A script runs with your rights."""
    from patchseries.capture.capture import capture, capture_installed, capture_overlay

    is_live = targets_install(installed, python, site)
    if [bool(command), overlay is not None, is_live].count(True) != 1:
        raise UsageError(
            "capture takes one of a script, an overlay and an install",
            hint="give `--name NAME -- COMMAND`, --overlay DIR, or one of --site DIR, --installed and --python EXE",
        )
    only_for("--from or --merge", made_for or merge, {"--answers": answers is not None})
    only_for("a script", command, {"--map": maps})
    only_for("an overlay", overlay is not None, {"--directory": directory is not None})
    only_for("a script or an overlay", not is_live, {"--merge": merge})
    options: dict[str, Any] = {"pins": pins or [], "made_for": made_for or [], "moves": moves or [], "quick": quick}
    if is_live:
        added = capture_installed(workspace(answers), into, name or "live-edits", site=site, python=python, **options)
    elif into is None:
        raise UsageError("capture needs a series to append to", hint="add --into IMAGE")
    elif overlay is not None:
        name = name or "overlay"
        added = capture_overlay(workspace(answers), overlay, into, name, directory=directory, merge=merge, **options)
    elif name is None:
        raise UsageError("the script's patch needs a name", hint="add --name NAME")
    else:
        added = capture(workspace(answers), command or (), into, name, maps=maps or (), merge=merge, **options)
    say_added(added)
