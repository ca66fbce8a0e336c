"""The vendor folder that a waiting job has borrowed to show its conflict: give it back, and lose no work in it."""

from __future__ import annotations

from contextlib import suppress

from patchseries.disk.transaction import Transaction
from patchseries.errors import NOTHING_CHANGED, SeriesError, abridged, counted
from patchseries.model.patch.values import Changes, digest_of
from patchseries.repo.workspace import WAITING_MOVE, Workspace
from patchseries.restack.waiting.state import (
    MoveState,
    Stop,
    changed_inputs,
)
from patchseries.vendor_folder.folder import STATE_FOLDER, VendorFolder

_DISCARDED = f"{STATE_FOLDER}/discarded"


def give_up(workspace: Workspace, transaction: Transaction, state: MoveState) -> None:
    """Put the vendor folders back as they were before the job began."""
    edited = state.merge and state.merge.edited
    for image, count in state.borrowed.items():
        if image != edited:
            give_back(workspace, transaction, image, count)
    if state.merge and edited:
        folder, unsaved = VendorFolder(workspace.root, edited), state.merge.unsaved
        if edited not in state.borrowed:
            folder.require_saved()
        if unsaved and changed_inputs(workspace.repo, state):
            # They are whole files, so the next refresh would save them and undo what has changed beneath them.
            aside = f"{_DISCARDED}/{edited}/before-the-merge"
            for path, file in unsaved.items():
                if file:
                    transaction.write(str(workspace.root / aside / path), file.data)
            workspace.reporter.warn(
                f"the series changed while the merge waited, so make your edits to {', '.join(sorted(unsaved))} "
                f"again in {folder.label}; the files as you had them are in {aside}"
            )
            unsaved = {}
        give_back(workspace, transaction, edited, state.borrowed.get(edited, len(folder.applied)), unsaved)
    workspace.repo.write(WAITING_MOVE, None)


def give_back(
    workspace: Workspace, transaction: Transaction, image: str, count: int | None, unsaved: Changes | None = None
) -> None:
    """Restore a vendor folder to its first `count` patches, with the `unsaved` edits that it had.

    It is removed if it did not exist (`count` is None), or if it had no edits and its series no longer applies.
    """
    folder, stack = VendorFolder(workspace.root, image), None
    if count is not None and image in workspace.repo.images():
        try:
            stack = workspace.stack(image, count)
        except SeriesError as error:
            if unsaved:
                raise
            workspace.reporter.warn(f"{folder.label} was removed, since it cannot be restored: {error.message}")
    if stack:
        folder.stage(transaction, stack, keep=unsaved or ())
    else:
        folder.stage_removal(transaction)
    for path, file in (unsaved or {}).items():
        if file:
            transaction.write(f"{folder.path}/{path}", file.data, executable=file.executable)
        else:
            transaction.delete(f"{folder.path}/{path}", keep=folder.path)


def edits_to_keep(workspace: Workspace, state: MoveState, next_stop: Stop | None) -> list[str]:
    """The files that the user has worked on. Refuses if `next_stop` would show one of them differently."""
    worked_on = list(_work_so_far(workspace, state))
    before, after = (stop.shown if stop else None for stop in (state.stop, next_stop))
    if lost := [x for x in worked_on if before is None or after is None or before.get(x, "") != after.get(x, "")]:
        raise SeriesError(
            f"{state.folder} has unsaved edits that this --move would replace",
            details=[*abridged(lost), NOTHING_CHANGED],
            hint="finish by hand and run `series refresh --continue`, or discard those edits with --force",
            code="unsaved-edits",
        )
    return worked_on


def _work_so_far(workspace: Workspace, state: MoveState) -> Changes:
    """The files that differ from how the conflict was shown. One that is deleted, or as upstream has it, is None."""
    folder = VendorFolder(workspace.root, state.waits_at[0])
    if folder.is_as_left():
        return {}
    edits, shown = folder.read_edits(), state.stop.shown if state.stop else {}
    base = folder.checkout.files if folder.checkout else {}
    now = {path: base[path].digest if path in base else None for path in shown}
    now |= {path: digest_of(file) for path, file in edits.items()}
    return {path: edits.get(path) for path, digest in now.items() if digest != shown.get(path, "")}


def set_work_aside(workspace: Workspace, transaction: Transaction, state: MoveState) -> None:
    """Keep a copy of the files that the user has edited at the conflict, for a command that discards them."""
    image = state.waits_at[0]
    with suppress(SeriesError):  # a folder that cannot be read must not stand in the way of --abort
        work = _work_so_far(workspace, state) if VendorFolder(workspace.root, image).checkout else {}
        if copies := {path: file for path, file in work.items() if file}:
            for path, file in copies.items():
                transaction.write(str(workspace.root / _DISCARDED / image / path), file.data)
            workspace.reporter.note(
                f"a copy of the {counted(len(copies), 'file')} that you edited is in {_DISCARDED}/{image}"
            )
