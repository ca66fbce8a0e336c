"""The arguments and output of `series import`."""

import sys
from typing import Annotated

import typer

from patchseries.cli.shared.added import MadeFor, Moves, say_added
from patchseries.cli.shared.app import Json, app, complete_images, workspace
from patchseries.cli.shared.options import Directory, Pins


@app.command("import", epilog="Example: series import fix.diff --into mine")
def import_(
    inputs: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="Diffs, quilt folders, URLs, or - for standard input.")
    ],
    into: Annotated[
        list[str],
        typer.Option(
            metavar="IMAGE", autocompletion=complete_images, help="A series to append to, new or not. Repeats."
        ),
    ],
    pins: Pins = None,
    name: Annotated[str | None, typer.Option("--name", "-P", metavar="NAME", help="Default: the file's.")] = None,
    strip: Annotated[int | None, typer.Option("-p", min=0, metavar="N", help="Strip N leading folders.")] = None,
    directory: Directory = None,
    reverse: Annotated[bool, typer.Option("-R", "--reverse", help="Undo the diff instead.")] = False,
    drop_unshipped: Annotated[
        bool, typer.Option("--drop-unshipped", help="Leave out compiled source and build files.")
    ] = False,
    fuzz: Annotated[
        int, typer.Option("--fuzz", "-F", min=0, metavar="N", help="Let a hunk ignore up to N outer context lines.")
    ] = 0,
    made_for: MadeFor = None,
    moves: Moves = None,
    as_json: Json = False,
) -> None:
    """Adopt diffs, as people keep them, into a series."""
    from patchseries.commands.import_ import import_patches
    from patchseries.core.patch.sections import MAX_PATCH_BYTES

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
        fuzz=fuzz,
    )
    say_added(added, as_json)
