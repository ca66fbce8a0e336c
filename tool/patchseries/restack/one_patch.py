"""Carry one patch with the answers that a person has given, now or in an earlier move."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from functools import partial

from patchseries.conflicts.answers import Answers
from patchseries.conflicts.markers import draft_of
from patchseries.disk.cache import Cache
from patchseries.errors import counted
from patchseries.model.finding import Finding, note
from patchseries.rebase.carry import Carried, carry
from patchseries.rebase.conflict import Conflict
from patchseries.rebase.redirects import Redirect
from patchseries.restack.remembered_carry import remembered_carry
from patchseries.restack.step import Request, Step, resolved


class PatchCarrier:
    """`redirects` are the values of --move. `answers` settle what they can, and learn the redirects that are used."""

    def __init__(self, cache: Cache, redirects: Sequence[Redirect], answers: Answers, request: Request) -> None:
        self._carry = carry if request.explain else partial(remembered_carry, cache)
        self._redirects, self._answers, self._reopened = redirects, answers, request.reopened
        self._known: dict[str, list[Step]] = {}
        self.used_redirects: set[Redirect] = set()

    def carried(self, step: Step) -> Step:
        """The result is shared by every series in which the patch's files read the same."""
        known = self._known.setdefault(step.patch.name, [])
        for other in known:
            if all(step.old.get(path) == other.old.get(path) for path in step.patch.paths) and all(
                step.new.get(path) == other.new.get(path) for path in {*step.patch.paths, *other.carried.changes}
            ):
                return step._replace(carried=other.carried, is_answered=other.is_answered)
        step = step._replace(carried=self.merged(step))
        if step.patch.name == self._reopened:
            self.forget_resolutions(step)
        elif step.carried.conflicts and self._answers.resolutions:
            step = self._with_resolutions(step)
        known.append(step)
        return step

    def forget_resolutions(self, step: Step) -> None:
        """Forget what would settle any part of the step, and the findings that were accepted for its patch."""
        draft = draft_of(step.patch, self.merged(step), step.old, step.new, step.labels)
        self._answers.resolutions.forget(step.patch, draft)
        self._answers.forget_accepted(step.patch.name)

    def merged(self, step: Step) -> Carried:
        """What the engine makes of a patch with no resolution, but with the redirects that are given or remembered."""
        patch, old, new = step.patch, step.old, step.new
        carried = self._carry(patch, old, new, self._redirects)
        self.used_redirects |= carried.redirects
        if patch.name == self._reopened:
            self._answers.redirects.forget(patch, carried)
        given = {redirect.old for redirect in carried.redirects if not redirect.old_line}
        recalled = [x for x in self._answers.redirects.recall(patch, carried, new) if x.old not in given]
        if carried.redirects:
            self._answers.redirects.learn(patch, carried, self._carry(patch, old, new, ()))
        if recalled:
            again = self._carry(patch, old, new, [*self._redirects, *recalled])
            if notes := [_reuse_note(f"answer --move {shlex.quote(str(x))}") for x in recalled if x in again.redirects]:
                return again._replace(notes=(*notes, *again.notes))
        return carried

    def repaired(self, step: Step) -> Carried | None:
        """A patch that failed a check, mended as a person once mended it."""
        changes = self._answers.resolutions.recall_repair(step.patch, step.carried.changes, step.new)
        if changes is None:
            return None
        notes = (*step.carried.notes, self._resolution_note(step, "the broken code"))
        return resolved(step.patch, step.new, changes, notes)

    def _with_resolutions(self, step: Step) -> Step:
        """The conflicting step after the remembered resolutions have settled what they can."""
        patch, carried = step.patch, step.carried
        draft = draft_of(patch, carried, step.old, step.new, step.labels)
        files, settled, misfits = self._answers.resolutions.recall(patch, draft, step.new)
        if not settled:
            return step
        still_open = {x.block.key for path in files for x in draft._replace(files=files).blocks_in(path)}
        done = {x for key in settled for x in draft.origins[key]} - {
            x for key in still_open for x in draft.origins[key]
        }
        conflicts = [conflict for conflict in carried.conflicts if (conflict.path, conflict.line) not in done]
        count = counted(len(carried.conflicts) - len(conflicts) or len(settled), "conflict")
        notes = (*carried.notes, self._resolution_note(step, count))
        reason = "your earlier resolution also edited this file outside the markers, and only part of it fits now"
        conflicts += [Conflict(path, None, reason, code="uncertain-place") for path in dict.fromkeys(misfits)]
        if conflicts:
            carried = carried._replace(changes=files, notes=notes, conflicts=tuple(conflicts))
        else:
            carried = resolved(patch, step.new, files, notes)
        return step._replace(carried=carried, is_answered=True)

    def _resolution_note(self, step: Step, what: str) -> Finding:
        whose = "a resolver's" if step.patch.name in self._answers.resolutions.served_by_resolver else "your"
        return _reuse_note(f"resolution of {what}", whose)


def _reuse_note(what: str, whose: str = "your") -> Finding:
    return note("answers-reused", f"reused {whose} earlier {what}")
