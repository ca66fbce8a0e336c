"""The arguments and output of `series diff`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import ImageOption, Json, app, workspace
from patchseries.cli.shared.colour import say_diff_bytes
from patchseries.cli.shared.options import PatchOption
from patchseries.cli.shared.plain import say_json
from patchseries.core.patch.model import to_bytes


@app.command(epilog="Example: series diff -z -s glm53-sm90")
def diff(
    paths: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="Default: all.")] = None,
    image: ImageOption = None,
    patch: PatchOption = None,
    unsaved: Annotated[bool, typer.Option("-z", "--unsaved", help="Only the edits since the last refresh.")] = False,
    as_json: Json = False,
) -> None:
    """Show the top patch as `refresh` would write it."""
    from patchseries.commands.diff import diff

    found = diff(workspace(), image, patch, paths or (), unsaved=unsaved)
    say_json(found) if as_json else say_diff_bytes(to_bytes(found.diff))
