"""Fold the edits in a vendor folder into the top patch, and show what that would give."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.errors import SeriesError, abridged
from patchseries.workspace.edits import edits_of_pin, fold_edits
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.lint import broken_python
from patchseries.workspace.rewrite import rewrite_patch
from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace


class Refreshed(NamedTuple):
    image: str
    patch: str
    changed: bool
    files: list[str]
    carried: list[str]
    """The later patches that were rewritten to follow it."""


def refresh(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Refreshed:
    """`force` saves the patch even though another then no longer applies."""
    with workspace.writing() as transaction:
        warn = workspace.reporter.warn
        state = VendorState(workspace, image)
        below, edited = state.stack_under_edits()
        old = edited.applied[-1]
        edits = edits_of_pin(state.folder, edited, old.pin)
        foreign = sorted(set(state.folder.edited) - edits.keys())
        if foreign:
            hint = f"`series new {edited.owner_of(foreign[0])}/NAME`, then `series refresh`, saves them"
            message = f"{old.name} cannot hold edits to another pin's files"
            if not edits:
                raise SeriesError(message, details=abridged(foreign), hint=hint)
            warn(f"{message}: {', '.join(abridged(foreign))}; {hint}")
        new = fold_edits(old, below.trees[old.pin], edited.trees[old.pin], edits)
        carried = []
        if new != old:
            rewrite = rewrite_patch(workspace, new, made_in=state.image)
            if rewrite.misplaced or not force:
                rewrite.require_fit(
                    "your edits are still there. Put them in a new patch (`series new`), or use --force"
                )
            for error in rewrite.errors:
                warn(error.message)
            carried = rewrite.carried
        update_tables(workspace, [old.pin])
        stack = workspace.stack(state.image, state.count)
        state.folder.stage(transaction, stack, keep=foreign)
        if not new.diffs:
            warn(f"{new.name} has no diff; edit files in {state.folder.label}, or run `series delete -r`")
        for error in broken_python(stack, only=edits):
            warn(f"{error.message}: {'; '.join(error.details)}")
        return Refreshed(state.image, new.name, new != old, new.paths, carried)
