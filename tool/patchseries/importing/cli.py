"""The arguments and output of `series import`."""

import sys
from typing import Annotated

import typer

from patchseries.errors import only_for
from patchseries.importing.output import MadeFor, Merge, Moves, Quick, say_added
from patchseries.terminal.app import AnswersFile, app, workspace
from patchseries.terminal.options import Directory, Pins


@app.command("import", epilog="Example: series import fix.diff --into mine")
def import_(
    inputs: Annotated[
        list[str] | None, typer.Argument(metavar="FILE...", help="Diffs, quilt folders, URLs, or - for standard input.")
    ] = None,
    into: Annotated[list[str] | None, typer.Option(metavar="IMAGE", help="The series; it may be new. Repeats.")] = None,
    replace: Annotated[
        str | None,
        typer.Option(
            metavar="PATCH",
            help="Give this patch a new revision, in every series. With no FILE, fetch its Origin again.",
        ),
    ] = None,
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
    merge: Merge = False,
    quick: Quick = False,
    answers: AnswersFile = None,
) -> None:
    """Adopt diffs, as people keep them, into a series."""
    from patchseries.importing.import_patches import import_patches
    from patchseries.model.patch.sections import MAX_PATCH_BYTES

    only_for("--from or --merge", made_for or merge, {"--answers": answers is not None})
    added = import_patches(
        workspace(answers),
        inputs or (),
        into or (),
        stdin=sys.stdin.buffer.read(MAX_PATCH_BYTES + 1) if "-" in (inputs or ()) else b"",
        pins=pins or (),
        name=name,
        strip=strip,
        directory=directory,
        reverse=reverse,
        drop_unshipped=drop_unshipped,
        made_for=made_for or (),
        moves=moves or (),
        fuzz=fuzz,
        merge=merge,
        replace=replace,
        quick=quick,
    )
    say_added(added)
