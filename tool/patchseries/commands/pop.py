"""`series pop`: take patches off the vendor folder."""

from __future__ import annotations

from patchseries.errors import SeriesError, UsageError
from patchseries.workspace.vendor_state import TopChange, VendorState, count_after_steps
from patchseries.workspace.workspace import Workspace


def pop(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> TopChange:
    """Take the top patch off the vendor folder, `every` one, or as far as `to`, a count or the patch to leave on top.

    `force` discards unsaved edits.
    """
    if every and to is not None:
        raise UsageError("-a and a count or a patch do not go together", hint="give one of them")
    with workspace.writing(once=("pop", image, to, every)) as transaction:
        state = VendorState(workspace, image)
        count = 0 if every else count_after_steps(state, to, -1)
        if count > state.count or not (every or state.folder.applied):
            raise SeriesError(
                f"{to} is not applied" if count else f"no patch is applied in {state.folder.label}",
                hint=f"`series applied -s {state.image}` lists what is, and `series push -s {state.image}` goes on",
                code="not-applied" if count else "no-patch-applied",
            )
        if state.folder.checkout or state.folder.on_disk:
            stack = workspace.stack(state.image, count)
            if not force:
                state.folder.require_saved(stack)
            state.folder.stage(transaction, stack)
        popped = [name for name in reversed(state.folder.applied) if name not in state.names[:count]]
        return TopChange(state.image, popped, state.names[count - 1] if count else None, [])
