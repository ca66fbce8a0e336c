"""`series pop`: take patches off the vendor folder."""

from __future__ import annotations

from patchseries.errors import SeriesError
from patchseries.workspace.vendor_state import TopChange, VendorState, count_after_steps
from patchseries.workspace.workspace import Workspace


def pop(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> TopChange:
    """`to` is a count, or the patch that is to be on top. `force` discards unsaved edits."""
    with workspace.writing(once=("pop", image, to, every)) as transaction:
        state = VendorState(workspace, image)
        count = 0 if every else count_after_steps(state, to, -1)
        if count > state.count or not (every or state.count):
            raise SeriesError(
                f"{to} is not applied" if count else f"no patch is applied in {state.folder.label}",
                hint="`series applied` lists what is, and `series push` goes on",
            )
        if state.folder.checkout:
            stack = workspace.stack(state.image, count)
            if not force:
                state.folder.require_saved(stack)
            state.folder.stage(transaction, stack)
        return TopChange(
            state.image, state.names[count : state.count][::-1], state.names[count - 1] if count else None, []
        )
