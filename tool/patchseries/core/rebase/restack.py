"""Carry whole series. A patch that several share must come out the same in each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from patchseries.core.patch.diff import renames_in
from patchseries.core.patch.model import Patch
from patchseries.core.rebase.carry import Carried, carry, carry_each_edit
from patchseries.core.rebase.coherence import stopped
from patchseries.core.rebase.conflict import Conflict
from patchseries.core.rebase.redirects import Redirect
from patchseries.core.rebase.soundness import faults_in
from patchseries.core.trees.stack import Stack
from patchseries.core.trees.tree import Patched


class Step(NamedTuple):
    image: str
    patch: Patch
    carried: Carried
    old: Patched
    """The tree that the patch applied to."""
    base: Stack
    """What it was carried onto."""


class Restack:
    """Call `add` for each series. A conflicting patch is left out, so that later ones are still judged."""

    def __init__(
        self,
        redirects: Sequence[Redirect] = (),
        decided: Mapping[str, Carried] | None = None,
        *,
        tests_code: bool = True,
    ) -> None:
        self._redirects, self._decided, self._tests_code = redirects, decided or {}, tests_code
        self.steps: dict[str, Step] = {}
        """By patch: its first conflict, else how it was first carried."""
        self.used_redirects: set[Redirect] = set()

    @property
    def conflicts(self) -> list[Step]:
        return [step for step in self.steps.values() if step.carried.conflicts]

    def add(self, image: str, patches: Sequence[Patch], old: Stack, new: Stack) -> Stack:
        """`patches` apply to `old`; gives `new` with them carried onto it."""
        broken: dict[str, Carried] = {}
        while True:
            steps, before, after = self._carry_all(image, patches, old, new, broken)
            culprit = next(_broken_steps(steps, before, after), None) if self._tests_code else None
            if culprit is None:
                break
            broken[culprit.patch.name] = culprit.carried
        for step in _with_knock_on_notes(steps):
            self.used_redirects |= step.carried.redirects
            known = self.steps.setdefault(step.patch.name, step)
            if step.carried.conflicts and not known.carried.conflicts:
                self.steps[step.patch.name] = step
        return after

    def _carry_all(
        self, image: str, patches: Sequence[Patch], old: Stack, new: Stack, broken: dict[str, Carried]
    ) -> tuple[list[Step], Stack, Stack]:
        steps = []
        for patch in patches:
            before = old.trees[patch.pin]
            carried = broken.get(patch.name) or self._carry(image, patch, before, new.trees[patch.pin])
            steps.append(Step(image, patch, carried, before, new))
            old = old.push([patch])
            new = new.with_patch(carried.patch, carried.changes) if carried.patch else new
        return steps, old, new

    def _carry(self, image: str, patch: Patch, old: Patched, new: Patched) -> Carried:
        earlier = self.steps.get(patch.name)
        if earlier and earlier.carried.conflicts:
            return earlier.carried
        decided = self._decided.get(patch.name)
        own = decided or carry(patch, old, new, self._redirects)
        agreed = earlier.carried if earlier else decided
        if own.conflicts or agreed is None:
            return own
        attempt = new.attempt(agreed.patch or patch._replace(diffs=()))
        if not attempt.errors and (decided or attempt.changes == own.changes):
            return own._replace(patch=agreed.patch, changes=attempt.changes)
        reason = (
            f"it needs one form in {earlier.image} and another in {image}; move one of these images alone"
            if earlier
            else "its resolution no longer applies"
        )
        return _as_conflict(carry_each_edit(patch, old, new, self._redirects), Conflict(patch.paths[0], None, reason))


def _with_knock_on_notes(steps: list[Step]) -> Iterator[Step]:
    """What a left-out patch would have added looks, to the patches above it, as if upstream had removed it."""
    left_out: dict[tuple[str, str], str] = {}
    for step in steps:
        patch, carried = step.patch, step.carried
        causes = dict.fromkeys(name for x in carried.conflicts if (name := left_out.get((patch.pin, x.path))))
        notes = (f"judged without {name}, which conflicts and changes the same file" for name in causes)
        yield step._replace(carried=carried._replace(notes=(*carried.notes, *notes)))
        if carried.conflicts:
            left_out |= {(patch.pin, path): patch.name for path in patch.paths}


def _as_conflict(carried: Carried, conflict: Conflict, path: str | None = None) -> Carried:
    """Edits that landed in `path` get markers."""
    edit_results = (
        stopped(edit_result, conflict.reason)
        if any(path in (None, x.place.code.path) for x in edit_result.landings)
        else edit_result
        for edit_result in carried.edit_results
    )
    return carried._replace(
        outcome="conflict", patch=None, notes=(), conflicts=(conflict,), edit_results=tuple(edit_results)
    )


def _broken_steps(steps: list[Step], before: Stack, after: Stack) -> Iterator[Step]:
    """For each fault that the series did not have before, the patch that brings it in."""

    def origins(stack: Stack) -> dict[str, str]:
        return {new: old for patch in stack.applied for old, new in renames_in(patch.diffs).items()}

    def faults(stack: Stack, pin: str, path: str, tree: Patched | None = None) -> dict[str, int]:
        found = faults_in(tree or stack.trees[pin], path, origins(stack).get(path, path))
        return {fault.what: fault.line for fault in reversed(found)}

    for pin, tree in after.trees.items():
        for path in tree.changes if tree.pristine is not before.trees[pin].pristine else ():
            gained = set(faults(after, pin, path))
            if gained:
                gained = gained - {what for old in before.trees[pin].changes for what in faults(before, pin, old)}
            authors = [
                x for x in steps if gained and x.patch.pin == pin and x.carried.patch and path in x.carried.changes
            ]
            for step in authors:
                found = faults(after, pin, path, step.base.trees[pin].with_changes(step.carried.changes))
                if shown := sorted(found.keys() & gained):
                    places = tuple(f"{path}:{found[what]}: {what}" for what in shown)
                    conflict = Conflict(path, None, "it merges cleanly, but leaves the code broken", places)
                    carried = step.carried
                    if carried.outcome == "unchanged":
                        carried = carry_each_edit(step.patch, step.old, step.base.trees[pin])
                    yield step._replace(carried=_as_conflict(carried, conflict, path))
