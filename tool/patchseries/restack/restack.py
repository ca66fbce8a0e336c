"""Carry whole series, with the answers that a person has given. A shared patch must come out the same in each."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from patchseries.analysis.soundness import faults_in
from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import Labels, with_upstreams_ending
from patchseries.conflicts.markers import Draft, draft_of
from patchseries.errors import counted
from patchseries.model.patch.diff import diff_changes, exact_renames, renames_in
from patchseries.model.patch.values import Changes, Patch
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.rebase.carry import Carried, carry, carry_each_edit
from patchseries.rebase.conflict import Conflict
from patchseries.rebase.redirects import Redirect
from patchseries.restack.blame import FindFaults, Finding, faults_by_step

CarryPatch = Callable[[Patch, Patched, Patched, Sequence[Redirect]], Carried]


class Step(NamedTuple):
    """What became of one patch in one series."""

    image: str
    patch: Patch
    carried: Carried
    old: Patched
    """The tree that the patch applied to."""
    base: Stack
    """What it was carried onto."""
    is_answered: bool = False
    """Whether a resolution gave `carried.changes`, in whole or in part."""
    findings: tuple[Finding, ...] = ()

    @property
    def new(self) -> Patched:
        return self.base.trees[self.patch.pin]


class Restack:
    """Carries the series that are given to `add`. A conflicting patch is left out, so that later ones are still judged.

    Args:
        redirects: The values of --move.
        decided: By patch, its final form. One that no longer applies is carried afresh.
        tests_code: Whether to look for Python that a merge has broken.
        carry_patch, find_faults: Stand-ins for `carry` and `faults_in`, which may remember their results.
        answers: The remembered answers. They settle what they can, and learn the redirects and accepted findings.
        labels: Gives the names for a patch's markers.
        just_resolved: The patch whose `decided` form is new. It is a conflict if that does not apply.
        accepting: The findings in that patch that --accept overrules.
        reopened: The patch whose remembered answers are to be forgotten.
    """

    def __init__(
        self,
        redirects: Sequence[Redirect] = (),
        decided: Mapping[str, Carried] | None = None,
        *,
        tests_code: bool = True,
        carry_patch: CarryPatch = carry,
        find_faults: FindFaults = faults_in,
        answers: Answers | None = None,
        labels: Callable[[Patch], Labels] = lambda patch: Labels("upstream", "base", patch.name),
        just_resolved: str | None = None,
        reopened: str | None = None,
        accepting: Collection[str] = (),
    ) -> None:
        self._redirects, self._decided, self._tests_code = redirects, dict(decided or {}), tests_code
        self._answers, self._labels = answers or Answers(), labels
        self._carry_patch, self._find_faults = carry_patch, find_faults
        self._just_resolved, self._accepting, self._reopened = just_resolved, accepting, reopened
        self._known: dict[str, list[Step]] = {}
        self.steps: dict[str, Step] = {}
        """By patch: its first conflict, else how it was first carried."""
        self.every_step: list[Step] = []
        self.used_redirects: set[Redirect] = set()
        self.reuse_notes: set[str] = set()
        """The notes that say that a remembered answer was used."""

    @property
    def conflicts(self) -> list[Step]:
        """The steps that conflict, in the order in which to settle them: series by series, from the bottom."""
        order = {(step.image, step.patch.name): index for index, step in enumerate(self.every_step)}
        stopped = (step for step in self.steps.values() if step.carried.conflicts)
        return sorted(stopped, key=lambda step: order[step.image, step.patch.name])

    def add(self, image: str, patches: Sequence[Patch], old: Stack, new: Stack) -> Stack:
        """Carry one series, whose `patches` apply to `old`. Gives `new` with the carried patches on it."""
        stopped: dict[str, Step] = {}
        while True:
            steps, before, after = self._carry_all(image, patches, old, new, stopped)
            faults = faults_by_step(steps, before, new, after, self._find_faults) if self._tests_code else ()
            for index, findings in faults:
                step = steps[index] = self._with_findings(steps[index], findings)
                # A faulty resolution stays in, so that the later checks list all that is wrong with it at once.
                if step.carried.conflicts and not step.is_answered:
                    if not self._repair(step):
                        stopped[step.patch.name] = step
                    break
            else:
                break
        for step in _with_notes_on_left_out_patches(steps):
            self.every_step.append(step)
            known = self.steps.setdefault(step.patch.name, step)
            if step.carried.conflicts and not known.carried.conflicts:
                self.steps[step.patch.name] = step
        return after

    def needless_changes(self) -> Iterator[tuple[Step, Finding]]:
        """Where the new resolution, which was made for a conflict in one series, changes a series that has none."""
        steps = [step for step in self.every_step if step.patch.name == self._just_resolved and step.is_answered]
        alone = [(step, self._merge(step.patch, step.old, step.new)) for step in steps] if steps[1:] else []
        clashing = [step.image for step, carried in alone if carried.conflicts]
        for step, carried in alone if clashing else ():
            own, given = carried.changes, step.carried.changes
            paths = sorted(x for x in {*own, *given} if own.get(x, step.new.get(x)) != given.get(x, step.new.get(x)))
            if paths and not carried.conflicts:
                reason = f"its resolution for {clashing[0]} would also change {step.image}, where it has no conflict"
                yield step, Finding(Conflict(paths[0], None, reason, tuple(paths), code="shared-patch"), ())

    def take_findings(self, findings: Sequence[tuple[Step, Finding]]) -> bool:
        """Make conflicts of what later checks found in these steps.

        True if a remembered resolution repaired a patch instead. Every series must then be added again.
        """
        repaired = False
        for name, step in {step.patch.name: step for step, _ in reversed(findings)}.items():
            own, known = [finding for each, finding in findings if each.patch.name == name], self.steps[name]
            if known.carried.conflicts and not known.findings:
                conflicts = [*known.carried.conflicts, *(finding.conflict for finding in own)]
                self.steps[name] = known._replace(carried=_stopped(known.carried, conflicts))
            else:
                step = self.steps[name] = self._with_findings(known if known.findings else step, own)
                repaired |= bool(step.carried.conflicts) and self._repair(step)
        if repaired:
            self.steps, self.every_step = {}, []
        return repaired

    def drafts(self, step: Step) -> tuple[Draft, Draft]:
        """For a step that conflicts: what the engine alone makes of the patch, and what a person is to be shown."""
        patch, carried, labels = step.patch, step.carried, self._labels(step.patch)
        engine = self._merge(patch, step.old, step.new)
        own = Draft(engine.changes, {}, [], {})
        if engine.conflicts:
            own = draft_of(patch, engine, step.old, step.new, labels)
        faulty = [place for finding in step.findings if finding.is_marked for place in finding.conflict.locations]
        if step.is_answered or (step.findings and not faulty):
            return own, own._replace(files=carried.changes)
        if engine.conflicts:
            return own, own
        paths = {place.path for place in faulty}
        each_edit = engine if engine.edit_results else carry_each_edit(patch, step.old, step.new)
        shown = draft_of(
            patch,
            each_edit,
            step.old,
            step.new,
            labels,
            lambda at, x: any(y.path == at and y.line in x for y in faulty),
        )
        if not shown.origins:
            shown = draft_of(patch, each_edit, step.old, step.new, labels, lambda at, _: at in paths or not paths)
        return own, shown

    def _carry_all(
        self, image: str, patches: Sequence[Patch], old: Stack, new: Stack, stopped: dict[str, Step]
    ) -> tuple[list[Step], Stack, Stack]:
        """The steps, and both stacks with the series applied. The `stopped` patches have already failed a check."""
        steps = []
        for patch in patches:
            pending = Step(image, patch, Carried("unchanged", patch, {}), old.trees[patch.pin], new)
            step = stopped.get(patch.name) or self._carried_consistently(pending)
            steps.append(step)
            old = old.push([patch])
            new = new.with_patch(step.carried.patch, step.carried.changes) if step.carried.patch else new
        return steps, old, new

    def _carried_consistently(self, step: Step) -> Step:
        """Carry a patch. If a person or an earlier series has given it a form, that form must serve here too."""
        name, earlier = step.patch.name, self.steps.get(step.patch.name)
        if earlier and earlier.carried.conflicts:
            return earlier._replace(image=step.image, old=step.old, base=step.base)
        decided = self._decided.get(name)
        if decided and (not earlier or earlier.carried.patch == decided.patch):
            if (changes := _changes_of(decided, step)) is not None:
                return step._replace(carried=decided._replace(changes=changes), is_answered=True)
            if earlier or name == self._just_resolved:
                return self._shared_patch_conflict(
                    step, f"its resolution does not apply in {step.image}, which shares it"
                )
        own = self._carried_alone(step)
        if own.carried.conflicts or not earlier or own.carried.patch == earlier.carried.patch:
            return own
        if _changes_of(earlier.carried, step) == own.carried.changes:
            return own._replace(carried=own.carried._replace(patch=earlier.carried.patch))
        reason = f"it needs one form in {earlier.image} and another in {step.image}; move one of these images alone"
        return self._shared_patch_conflict(step, reason)

    def _shared_patch_conflict(self, step: Step, reason: str) -> Step:
        conflict = Conflict(step.patch.paths[0], None, reason, code="shared-patch")
        return step._replace(carried=_stopped(self._merge(step.patch, step.old, step.new), [conflict]))

    def _carried_alone(self, step: Step) -> Step:
        """Carry a patch by itself. The result is shared by every series in which its files read the same."""
        known = self._known.setdefault(step.patch.name, [])
        for other in known:
            if all(step.old.get(path) == other.old.get(path) for path in step.patch.paths) and all(
                step.new.get(path) == other.new.get(path) for path in {*step.patch.paths, *other.carried.changes}
            ):
                return step._replace(carried=other.carried, is_answered=other.is_answered)
        step = step._replace(carried=self._merge(step.patch, step.old, step.new))
        if step.patch.name == self._reopened:
            draft = draft_of(step.patch, step.carried, step.old, step.new, self._labels(step.patch))
            self._answers.forget_resolutions(step.patch, draft)
        elif step.carried.conflicts and self._answers.has_resolutions:
            step = self._with_resolutions(step)
        known.append(step)
        return step

    def _merge(self, patch: Patch, old: Patched, new: Patched) -> Carried:
        """What the engine makes of a patch, with the redirects that were given now or are remembered."""
        carried = self._carry_patch(patch, old, new, self._redirects)
        self.used_redirects |= carried.redirects
        if patch.name == self._reopened:
            self._answers.forget_redirects(patch, carried)
        given = {redirect.old for redirect in carried.redirects if not redirect.old_line}
        recalled = [x for x in self._answers.recall_redirects(patch, carried, new) if x.old not in given]
        if carried.redirects:
            self._answers.learn_redirects(patch, carried, self._carry_patch(patch, old, new, ()))
        if recalled:
            again = self._carry_patch(patch, old, new, [*self._redirects, *recalled])
            if notes := [
                self._reuse_note(f"answer --move {shlex.quote(str(x))}") for x in recalled if x in again.redirects
            ]:
                return again._replace(notes=(*notes, *again.notes))
        return carried

    def _with_resolutions(self, step: Step) -> Step:
        """The conflicting step after the remembered resolutions have settled what they can."""
        patch, carried = step.patch, step.carried
        draft = draft_of(patch, carried, step.old, step.new, self._labels(patch))
        files, settled, misfits = self._answers.recall_resolutions(patch, draft, step.new)
        if not settled:
            return step
        still_open = {x.block.key for path in files for x in draft._replace(files=files).blocks_in(path)}
        done = {x for key in settled for x in draft.origins[key]} - {
            x for key in still_open for x in draft.origins[key]
        }
        conflicts = [conflict for conflict in carried.conflicts if (conflict.path, conflict.line) not in done]
        count = counted(len(carried.conflicts) - len(conflicts) or len(settled), "conflict")
        notes = (*carried.notes, self._reuse_note(f"resolution of {count}"))
        reason = "your earlier resolution also edited this file outside the markers, and only part of it fits now"
        conflicts += [Conflict(path, None, reason, code="uncertain-place") for path in dict.fromkeys(misfits)]
        if conflicts:
            carried = carried._replace(changes=files, notes=notes, conflicts=tuple(conflicts))
        else:
            carried = resolved(patch, step.new, files, notes)
        return step._replace(carried=carried, is_answered=True)

    def _reuse_note(self, what: str) -> str:
        note = f"reused your earlier {what}"
        self.reuse_notes.add(note)
        return note

    def _with_findings(self, step: Step, findings: Iterable[Finding]) -> Step:
        """The step as a conflict, unless every finding has been accepted."""
        notes, standing = list(step.carried.notes), list(step.findings)
        for finding in findings:
            if step.patch.name == self._just_resolved:
                self._answers.accept(step.patch.name, (name for name in finding.names if name in self._accepting))
            if finding.names and all(self._answers.is_accepted(step.patch.name, name) for name in finding.names):
                notes += [f"you accepted this: {name}" for name in finding.names]
                if step.patch.name not in self._decided:  # else it was accepted in this very move
                    self.reuse_notes.update(notes[-len(finding.names) :])
            elif finding not in standing:
                standing.append(finding)
        carried = step.carried._replace(notes=tuple(dict.fromkeys(notes)))
        if standing:
            carried = _stopped(carried, [finding.conflict for finding in standing])
        return step._replace(carried=carried, findings=tuple(standing))

    def _repair(self, step: Step) -> bool:
        """Mend a patch that failed a check as a person once mended it. False if no such mending is left to try."""
        name = step.patch.name
        if name in self._decided or step.is_answered:
            return False
        changes = self._answers.recall_repair(step.patch, step.carried.changes, step.new)
        if changes is not None:
            notes = (*step.carried.notes, self._reuse_note("resolution of the broken code"))
            self._decided[name] = resolved(step.patch, step.new, changes, notes)
        return changes is not None


def resolved(patch: Patch, base: Patched, changes: Changes, notes: tuple[str, ...] = ()) -> Carried:
    """The patch rewritten to make exactly these changes to `base`, with its files in their old order."""
    base.load(changes)
    changes = {path: with_upstreams_ending(file, base.get(path)) for path, file in changes.items()}
    order = {path: index for index, path in enumerate(patch.paths)}
    diffs = diff_changes(base.get, changes, exact_renames(base.get, changes) | renames_in(patch.diffs))
    if not diffs:
        return Carried("upstream", None, {}, (*notes, "nothing is left"))
    patch = patch._replace(diffs=tuple(sorted(diffs, key=lambda diff: order.get(diff.paths[0], len(order)))))
    return Carried("merged", patch, {path: changes.get(path) for path in patch.paths}, notes)


def _changes_of(carried: Carried, step: Step) -> Changes | None:
    """What that form of the patch makes of this step's tree; None if it does not apply there."""
    attempt = step.new.attempt(carried.patch or step.patch._replace(diffs=()))
    return None if attempt.errors else attempt.changes


def _stopped(carried: Carried, conflicts: Sequence[Conflict]) -> Carried:
    return carried._replace(outcome="conflict", patch=None, conflicts=tuple(conflicts))


def _with_notes_on_left_out_patches(steps: list[Step]) -> Iterator[Step]:
    """Add a note to each conflict that may only be due to a lower patch which conflicts, and so was left out."""
    left_out: dict[tuple[str, str], str] = {}
    for step in steps:
        patch, carried = step.patch, step.carried
        causes = dict.fromkeys(name for x in carried.conflicts if (name := left_out.get((patch.pin, x.path))))
        notes = (f"judged without {name}, which conflicts and changes the same file" for name in causes)
        yield step._replace(carried=carried._replace(notes=(*carried.notes, *notes))) if causes else step
        if carried.conflicts:
            left_out |= {(patch.pin, path): patch.name for path in patch.paths}
