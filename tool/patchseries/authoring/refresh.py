"""`series refresh`: save the edits in a vendor folder in a patch."""

from __future__ import annotations

from dataclasses import dataclass
from shlex import quote
from typing import TYPE_CHECKING

from patchseries.analysis.lint import broken_python
from patchseries.errors import NOTHING_CHANGED, SeriesError, abridged, at_most_one
from patchseries.model.patch.values import Changes, Patch, pin_of
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.files_tables import update_tables
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.edits import edits_of_pin, fold_edits, lowered_edits
from patchseries.vendor_folder.state import VendorState

if TYPE_CHECKING:
    from patchseries.restack.jobs.later_patches import Rewrite
    from patchseries.restack.report import MoveReport


@dataclass(frozen=True)
class Refreshed:
    """The patch that `refresh` saved the edits in."""

    image: str
    patch: str
    changed: bool
    files: list[str]
    carried: list[str]
    """The later patches that were rewritten to follow it."""
    merge: MoveReport | None = None
    """With `merge`, if a later patch conflicted: what became of each patch, and where the work waits."""


def refresh(
    workspace: Workspace,
    image: str | None = None,
    *,
    force: bool = False,
    patch: str | None = None,
    merge: bool = False,
) -> Refreshed:
    """Fold the unsaved edits in vendor/`image` into a patch, and carry the later patches of every series along.

    `patch` names an applied patch; the default is the top one. `force` saves it even though a patch that is not
    applied here then no longer applies. `merge` waits at such a conflict instead, as a pin move does. After a forced
    push, `force` also drops the rejected hunks that were not made by hand.
    """
    at_most_one({"--force": force, "--merge": merge})
    with workspace.writing() as transaction:
        warn = workspace.reporter.warn
        state = VendorState(workspace, image)
        index = _applied_index(state, patch)
        edited = state.stack_under_edits()
        old = edited.applied[index]
        edits = edits_of_pin(state.folder, edited, old.pin)
        foreign = _foreign_edits(workspace, state, edited, old, edits)
        below = workspace.stack(state.image, index).trees[old.pin]
        if state.is_forced:
            _guard_rejected_hunks(workspace, state, old, below, edits, force)
        if index == state.count - 1:
            new = fold_edits(old, below, edited.trees[old.pin], edits)
        else:
            own = below.apply(old)
            new = fold_edits(old, below, own, lowered_edits(edits, edited, index, own, state.image))
        carried = []
        if new != old:
            from patchseries.restack.jobs.later_patches import rewrite_patch

            rewrite = rewrite_patch(workspace, new, made_in=state.image)
            if merge and rewrite.stranded and not rewrite.misplaced:
                from patchseries.restack.waiting.finish_or_wait import merge_patches

                image, name = state.image, new.name
                report = merge_patches(workspace, transaction, [image], [rewrite.patch], replaces=name, edited=image)
                return Refreshed(image, name, report.written, new.paths, [], merge=report)
            _require_fit(workspace, state, rewrite, force)
            carried = rewrite.carried
        update_tables(workspace, [old.pin])
        stack = workspace.stack(state.image, state.count)
        _require_edits_kept(state, stack, old, edits)
        state.folder.stage(transaction, stack, keep=foreign)
        if not new.diffs:
            delete = f"series delete -r -s {state.image} {quote(new.name)}"
            warn(f"{new.name} has no diff; edit files in {state.folder.label}, or run `{delete}`")
        state.folder.report_left_out(workspace.reporter)
        for error in broken_python(stack, only=edits):
            warn(f"{error.message}: {'; '.join(error.details)}")
        return Refreshed(state.image, new.name, new != old, new.paths, carried)


def _applied_index(state: VendorState, typed: str | None) -> int:
    """The place in the series of the patch that is to take the edits."""
    name = state.patch_named(typed)
    index = state.names.index(name)
    if index >= state.count:
        raise SeriesError(
            f"{name} is not applied in {state.folder.label}",
            hint=f"name an applied patch; `series applied -s {state.image}` lists them",
            code="not-applied",
        )
    if index < state.count - 1:
        state.require_top_applies()
    return index


def _guard_rejected_hunks(
    workspace: Workspace, state: VendorState, patch: Patch, below: Patched, edits: Changes, force: bool
) -> None:
    """After `push -f`, saving the folder takes out of the patch each rejected hunk that was not made by hand."""
    from patchseries.authoring.rejects import untouched_rejects

    untouched = abridged(list(untouched_rejects(patch, below.get, edits)))
    if untouched and not force:
        raise SeriesError(
            f"{patch.name} was pushed by force, and saving would drop rejected changes that you have not made",
            details=[*untouched, NOTHING_CHANGED],
            hint=f"make them by hand, as the .rej files show; or drop them with `series refresh {state.image} --force`",
            code="rejects-remain",
        )
    for change in untouched:
        workspace.reporter.warn(f"dropped from {patch.name}: {change}")


def _foreign_edits(workspace: Workspace, state: VendorState, stack: Stack, patch: Patch, own: Changes) -> list[str]:
    """The edited files of other pins, which stay unsaved."""
    foreign = sorted(set(state.folder.edited) - own.keys())
    if foreign:
        pin, image = stack.owner_of(foreign[0]), state.image
        hint = f"`series new {pin}/NAME -s {image}`, then `series refresh {image}`, saves them in a new patch"
        if lower := [name for name in state.names[: state.count] if pin_of(name) == pin]:
            hint += f"; `series refresh {image} -P {quote(lower[-1])}` saves them in that one"
        message = f"{patch.name} cannot hold edits to another pin's files"
        if not own:
            raise SeriesError(message, details=abridged(foreign), hint=hint)
        workspace.reporter.warn(f"{message}: {', '.join(abridged(foreign))}; {hint}")
    return foreign


def _require_fit(workspace: Workspace, state: VendorState, rewrite: Rewrite, force: bool) -> None:
    """Refuse if another patch no longer fits. `force` overrules that only for one which is not applied here."""
    hint = f"your edits are still there. Put them in a new patch with `series new -s {state.image} NAME`"
    if rewrite.stranded and not rewrite.misplaced:
        hint += "; or add --merge, to settle the later patch now"
    if rewrite.misplaced or workspace.failing_patches(state.image, state.count):
        rewrite.require_fit(hint)
    elif not force:
        rewrite.require_fit(f"{hint}; or add --force, and mend the other patch later with `series push -f`")
    for error in rewrite.errors:
        workspace.reporter.warn(error.message)


def _require_edits_kept(state: VendorState, stack: Stack, patch: Patch, edits: Changes) -> None:
    """The rewritten series must give exactly the files that the user has."""
    if lost := [path for path, file in edits.items() if stack.trees[patch.pin].get(path) != file]:
        raise SeriesError(
            f"with the edits in {patch.name}, the patches above it would not give the files that you have",
            details=[*abridged(lost), NOTHING_CHANGED],
            hint=f"save them in the top patch, with `series refresh {state.image}`",
        )
