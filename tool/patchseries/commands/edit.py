"""`series edit`: find the files to open in an editor."""

from __future__ import annotations

from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace


def files_to_edit(workspace: Workspace, paths: list[str], image: str | None = None) -> list[str]:
    """Where these files are, for an editor; the top patch will take their changes."""
    with workspace.reading():
        state = VendorState(workspace, image)
        _ = state.top
        return [f"{state.folder.path}/{state.folder.path_of(path, workspace.start)}" for path in paths]
