"""import and capture."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.cli.app import Json, app, complete_images, complete_pins, workspace
from patchseries.cli.plain import say, say_json
from patchseries.errors import UsageError

if TYPE_CHECKING:
    from patchseries.commands.importing import Added

Into = Annotated[
    str, typer.Option(metavar="IMAGE", autocompletion=complete_images, help="The series to append to; it may be new.")
]
Pins = Annotated[
    list[str] | None, typer.Option("--pin", metavar="PIN", autocompletion=complete_pins, help="Use this pin. Repeats.")
]
Directory = Annotated[
    str | None, typer.Option(metavar="DIR", help="The folder in site-packages that the paths start from.")
]


@app.command("import")
def import_(
    inputs: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Diffs, quilt folders, URLs, or - for standard input.")
    ],
    into: Into,
    pins: Pins = None,
    name: Annotated[str | None, typer.Option("--name", "-P", metavar="NAME", help="Default: the file's.")] = None,
    strip: Annotated[int | None, typer.Option("-p", min=0, metavar="N", help="Strip N leading folders.")] = None,
    directory: Directory = None,
    reverse: Annotated[bool, typer.Option("-R", "--reverse", help="Undo the diff instead.")] = False,
    drop_unshipped: Annotated[
        bool, typer.Option("--drop-unshipped", help="Leave out compiled source and build files.")
    ] = False,
    made_for: Annotated[
        list[str] | None, typer.Option("--from", metavar="SOURCE", help="Rebase from the release it was made for.")
    ] = None,
    moves: Annotated[
        list[str] | None, typer.Option("--move", metavar="OLD=NEW", help="With --from: as in refresh.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Adopt diffs, as people keep them, into a series."""
    from patchseries.commands.importing import import_patches
    from patchseries.core.sections import MAX_PATCH_BYTES

    if moves and not made_for:
        raise UsageError("--move belongs to a rebase", hint="add --from SOURCE")
    added = import_patches(
        workspace(),
        inputs,
        into,
        stdin=sys.stdin.buffer.read(MAX_PATCH_BYTES + 1) if "-" in inputs else b"",
        pins=pins or (),
        name=name,
        strip=strip,
        directory=directory,
        reverse=reverse,
        drop_unshipped=drop_unshipped,
        made_for=made_for or (),
        moves=moves or (),
    )
    _show(added, as_json)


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
    from patchseries.commands.capturing import capture, capture_overlay

    if overlay and not command:
        added = capture_overlay(workspace(), overlay, into, name or "overlay", pins=pins or (), directory=directory)
    elif command and name and not (overlay or directory):
        added = capture(workspace(), command, into, name, pins=pins or ())
    else:
        raise UsageError("capture takes a script or an overlay", hint="give `--name NAME -- COMMAND`, or --overlay DIR")
    _show(added, as_json)


def _show(added: "Added", as_json: bool) -> None:
    if as_json:
        say_json(added)
    else:
        say(*([f"added {name} to {added.image}" for name in added.patches] or ["nothing to add"]))
