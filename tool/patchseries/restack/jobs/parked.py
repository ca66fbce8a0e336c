"""Carry the patches that are commented out in a series, so that they can be switched on again after a move."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from patchseries.errors import SeriesError
from patchseries.model.patch.values import Patch, pin_of
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.rebase.carry import Carried
from patchseries.rebase.conflict import Conflict
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import Workspace
from patchseries.restack.driver import Rebase
from patchseries.restack.step import SeriesToCarry, Step


def carry_parked(
    workspace: Workspace,
    image: str,
    pin: Pin,
    target: Pin,
    active: Mapping[str, Step],
    decided: Mapping[str, Carried],
    seen: set[str],
) -> Iterator[Step]:
    """A step for each of the image's parked patches of this pin that is not in `seen`, to which it is added.

    Each is carried from where its line stands: onto the `active` patches above that line and, if it needs them, the
    parked ones too.
    """
    repo = workspace.repo
    parked = {name for name in repo.parked(image) if pin_of(name) == pin.name}
    if parked <= seen:
        return
    alone = workspace.pristine({pin.name: pin}), workspace.pristine({pin.name: target})
    together: tuple[Stack, Stack] | None = alone
    listed = repo.series(image)
    for name in (
        x for x in listed.patches_and_parked if x in parked or (pin_of(x) == pin.name and x in listed.patches)
    ):
        patch = readable(repo, name) or Patch(name, b"", ())
        if name not in parked:
            carried = active[name].carried.patch
            alone = _pushed(alone, patch, carried) or alone
            together = _pushed(together, patch, carried)
            continue
        old, new = next((x for x in (alone, together) if x and _pushed(x, patch, None)), (None, alone[1]))
        series = SeriesToCarry(image, [patch], old or alone[0], new)
        if old is None or not patch.diffs:
            reason = f"it does not apply to {pin.label} either" if patch.diffs else "it has no diff that can be read"
            conflict = Conflict(patch.paths[0] if patch.diffs else f"patches/{name}", None, reason)
            step = Step(series, patch, Carried("conflict", None, {}, (), (conflict,)), alone[0].trees[pin.name], new)
        else:
            step = Rebase(workspace, [series], decided=decided, quick=True).steps[name]
        together = _pushed(together, patch, step.carried.patch) or together
        if name not in seen:
            seen.add(name)
            yield step


def readable(repo: Repository, name: str) -> Patch | None:
    """The patch, unless it is damaged. A parked one may be, and must not stop a move."""
    try:
        return repo.patch(name)
    except SeriesError:
        return None


def _pushed(stacks: tuple[Stack, Stack] | None, old: Patch, new: Patch | None) -> tuple[Stack, Stack] | None:
    """The old and the new stack, each with its form of a patch; None if either does not apply."""
    if stacks is None:
        return None
    (before, old_errors), (after, new_errors) = stacks[0].attempt([old]), stacks[1].attempt([new] if new else [])
    return None if old_errors or new_errors else (before, after)
