"""The arguments and output of `series edit`."""

import os

from patchseries.cli.shared.app import ImageOption, app, workspace
from patchseries.cli.shared.editor import edit_files
from patchseries.cli.shared.options import Files


@app.command()
def edit(paths: Files, image: ImageOption = None) -> None:
    """Open files of vendor/IMAGE/ in $EDITOR."""
    from patchseries.commands.edit import files_to_edit

    found = files_to_edit(workspace(), paths, image).files
    for path in found:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    edit_files(found)
