"""`series edit` and `add`, for quilt's users: `refresh` finds changed files by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from patchseries.errors import SeriesError
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.read_only import view_waiting_move
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class FilesToEdit:
    """The files that `edit` opens."""

    patch: str
    """The top patch, which will take their changes."""
    files: list[str]
    """Absolute paths."""


def files_to_edit(workspace: Workspace, paths: Sequence[str], image: str | None = None) -> FilesToEdit:
    """Find `paths` in the image's vendor folder. Each is relative to the start folder, or to the vendor folder."""
    with workspace.reading():
        state = VendorState(workspace, view_waiting_move(workspace, image))
        top, folder = state.top, state.folder
        found = [folder.path_of(path, workspace.start) for path in paths]
        if skipped := list(filter(folder.would_skip, found)):
            raise SeriesError(
                "`series refresh` leaves these files out, as backups or by git's ignore rules",
                details=skipped,
                hint="choose another name, or exempt the file in .gitignore with a line that begins with `!`",
            )
        return FilesToEdit(top, [f"{folder.path}/{path}" for path in found])


def add(workspace: Workspace, paths: Sequence[str], image: str | None = None) -> FilesToEdit:
    """Change nothing, but refuse if `refresh` would not take these files into the top patch."""
    return files_to_edit(workspace, paths, image)
