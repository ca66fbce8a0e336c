"""`series push` and `pop`: put patches on the vendor folder, and take them off."""

from __future__ import annotations

from dataclasses import dataclass
from shlex import quote

from patchseries.errors import Problems, SeriesError, at_most_one
from patchseries.model.patch.render import render_diffs
from patchseries.repo.shared_patches import require_same_places
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class TopChange:
    """What `push` or `pop` did."""

    image: str
    patches: list[str]
    """The patches that were pushed or popped."""
    top: str | None
    rejects: list[str]
    """The .rej files of a forced push."""


def push(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> TopChange:
    """Apply the next patch to the vendor folder, `every` one, or as far as `to`, a count or a patch's name.

    `force` applies what it can of a failing patch, and stops there.
    """
    at_most_one({"-a": every, "a count or a patch": to is not None})
    with workspace.writing(once=("push", image, to, every)) as transaction:
        state = VendorState(workspace, image)
        count = len(state.names) if every else _count_after_steps(state, to, +1)
        state.require_top_applies()
        if not state.names and not every:
            raise SeriesError(f"{state.image} has no patch", hint=f"start one with `series new -s {state.image} NAME`")
        if count < state.count or (count == state.count and not every and to != "0"):
            raise SeriesError(
                f"{to} is applied already" if to and not to.isdecimal() else f"{state.image} is fully applied",
                hint=f"`series applied -s {state.image}` lists what is, and `series pop -s {state.image}` goes back",
                code="already-applied",
            )
        stack = workspace.stack(state.image, state.count)
        patches = [workspace.repo.patch(name) for name in state.names[state.count : count]]
        workspace.pristine(stack.pins, patches)
        forced, rejects = None, {}
        for patch in patches:
            attempt = stack.trees[patch.pin].attempt(patch)
            if not attempt.errors:
                stack = stack.push([patch])
                continue
            if not force:
                attempt.errors[-1].details += workspace.affected_images(patch.name)
                command = f"series push -f -s {state.image} {quote(patch.name)}"
                raise Problems(attempt.errors, hint=f"`{command}` applies the hunks that match")
            stack, forced = stack.with_patch(patch, {}), attempt.changes
            rejects = {f"{diff.paths[-1]}.rej": render_diffs([diff]) for diff in attempt.rejected}
            break
        require_same_places(workspace, state.image, stack)
        state.folder.require_saved(stack, has_force=False)
        state.folder.stage(transaction, stack, forced=forced, litter=rejects)
        names = [patch.name for patch in stack.applied]
        shown = [f"{state.folder.label}/{path}" for path in rejects]
        return TopChange(state.image, names[state.count :], names[-1] if names else None, shown)


def pop(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> TopChange:
    """Take the top patch off the vendor folder, `every` one, or as far as `to`, a count or the patch to leave on top.

    `force` discards unsaved edits.
    """
    at_most_one({"-a": every, "a count or a patch": to is not None})
    with workspace.writing(once=("pop", image, to, every)) as transaction:
        state = VendorState(workspace, image)
        count = 0 if every else _count_after_steps(state, to, -1)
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


def _count_after_steps(state: VendorState, to: str | None, direction: int) -> int:
    """How many patches are applied after pushing (+1) or popping (-1) `to`, a count or a patch's name."""
    if to is not None and not to.isdecimal():
        return state.names.index(state.patch_named(to)) + 1
    # A top patch that has left the series is still the first to come off.
    start = state.count + (direction < 0 and state.lost_top is not None and state.lost_top not in state.names)
    return min(max(start + direction * int(to or 1), 0), state.count if direction < 0 else len(state.names))
