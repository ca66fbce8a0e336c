"""The arguments and output of `series import`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.cli.shared.added import say_added
from patchseries.cli.shared.app import Json, app, workspace
from patchseries.cli.shared.options import Directory, Into, Pins
from patchseries.errors import UsageError

if TYPE_CHECKING:
    pass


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
    from patchseries.commands.import_ import import_patches
    from patchseries.core.patch.sections import MAX_PATCH_BYTES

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
    say_added(added, as_json)
