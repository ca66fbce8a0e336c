"""`series diff` and `files`: show what a patch changes, with the unsaved edits if it is on top."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from patchseries.authoring.position import position
from patchseries.errors import at_most_one
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import FileDiff, to_text
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.read_only import view_waiting_move
from patchseries.vendor_folder.edits import edits_of_pin, fold_edits
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class Diff:
    """A unified diff, and the files that it changes."""

    diff: str
    """Bytes that are not UTF-8 are kept as surrogate escapes."""
    files: list[str]


def diff(
    workspace: Workspace,
    image: str | None = None,
    patch: str | None = None,
    paths: Sequence[str] = (),
    *,
    unsaved: bool = False,
) -> Diff:
    """The diff of `patch`. The default is the top patch, as `refresh` would write it with the unsaved edits.

    `paths` limits it to those files or folders. `unsaved` gives the unsaved edits alone.
    """
    at_most_one({"-P": patch is not None, "-z": unsaved})
    with workspace.reading():
        state = VendorState(workspace, view_waiting_move(workspace, image))
        diffs: Sequence[FileDiff]
        if unsaved or (patch is None and not state.count and state.folder.edited):
            diffs = diff_changes(state.stack_as_written().get, state.folder.read_edits())
        elif (name := state.patch_named(patch)) in state.folder.applied[-1:] and state.folder.edited:
            diffs = _top_with_edits(workspace, state)
        else:
            diffs = workspace.repo.patch(name).diffs
        wanted = tuple(f"{state.folder.path_of(path, workspace.start)}/" for path in paths) or ("",)
        diffs = [each for each in diffs if any(f"{path}/".startswith(wanted) for path in each.paths)]
        return Diff(to_text(render_diffs(diffs)), sorted({path for each in diffs for path in each.paths}))


def _top_with_edits(workspace: Workspace, state: VendorState) -> Sequence[FileDiff]:
    top, edited = workspace.repo.patch(state.top), state.stack_under_edits()
    below = workspace.stack(state.image, state.count - 1)
    edits = edits_of_pin(state.folder, edited, top.pin)
    return fold_edits(top, below.trees[top.pin], edited.trees[top.pin], edits).diffs


@dataclass(frozen=True)
class ChangedFiles:
    """Sorted paths, as in site-packages."""

    files: list[str]


def files(
    workspace: Workspace, image: str | None = None, patch: str | None = None, *, every: bool = False
) -> ChangedFiles:
    """The files of `patch` (default: the top one, with its unsaved edits), or of `every` applied patch."""
    at_most_one({"-a": every, "a patch": patch is not None})
    names = [*position(workspace, image).applied] if every else [patch]
    return ChangedFiles(sorted({path for name in names for path in diff(workspace, image, name).files}))
