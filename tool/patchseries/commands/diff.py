"""`series diff`: show a patch, with the unsaved edits if it is on top."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from patchseries.core.patch.diff import diff_changes
from patchseries.core.patch.model import FileDiff
from patchseries.workspace.edits import edits_of_pin, fold_edits
from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace

if TYPE_CHECKING:
    pass


def diff(
    workspace: Workspace,
    image: str | None = None,
    patch: str | None = None,
    paths: Sequence[str] = (),
    *,
    unsaved: bool = False,
) -> list[FileDiff]:
    """A patch's diffs, for the top one with the unsaved edits; `unsaved` gives those edits alone."""
    with workspace.reading():
        state = VendorState(workspace, image)
        if unsaved or (patch is None and not state.count and state.folder.edited):
            stack = state.stack_under_edits()[1] if state.count else workspace.stack(state.image, 0)
            diffs = diff_changes(stack.get, state.folder.read_edits())
        elif (name := state.patch_named(patch)) in state.names[: state.count][-1:] and state.folder.edited:
            below, edited = state.stack_under_edits()
            top = edited.applied[-1]
            edits = edits_of_pin(state.folder, edited, top.pin)
            diffs = fold_edits(top, below.trees[top.pin], edited.trees[top.pin], edits).diffs
        else:
            diffs = workspace.repo.patch(name).diffs
        wanted = tuple(f"{state.folder.path_of(path, workspace.start)}/" for path in paths) or ("",)
        return [each for each in diffs if any(f"{path}/".startswith(wanted) for path in each.paths)]
