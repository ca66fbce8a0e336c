"""`series add`: kept for quilt's users. `refresh` finds changed files by itself."""

from __future__ import annotations

from collections.abc import Sequence

from patchseries.commands.edit import FilesToEdit, files_to_edit
from patchseries.workspace.workspace import Workspace


def add(workspace: Workspace, paths: Sequence[str], image: str | None = None) -> FilesToEdit:
    """Change nothing, but refuse if `refresh` would not take these files into the top patch."""
    return files_to_edit(workspace, paths, image)
