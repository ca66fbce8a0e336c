"""Carry whole series and check the result, for every command that rebases. Nothing is written here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce

from patchseries.conflicts.answers import Answers
from patchseries.model.finding import Finding, FindingCode, note
from patchseries.model.stack import Stack
from patchseries.rebase.carry import Carried
from patchseries.rebase.conflict import Conflict
from patchseries.rebase.redirects import Redirect, parse_redirects
from patchseries.repo.workspace import Workspace
from patchseries.restack.checks.broken_code import broken_code
from patchseries.restack.checks.platforms import platform_dependent_files
from patchseries.restack.checks.references import references_broken_by_release
from patchseries.restack.checks.shared_resolution import needless_changes
from patchseries.restack.checks.tests import disputed_headers, failing_tests, needless_patches
from patchseries.restack.one_patch import PatchCarrier
from patchseries.restack.report import TestRun
from patchseries.restack.step import CarriedSeries, Objection, Request, SeriesToCarry, Step

Check = Callable[["Rebase"], Iterable[tuple[Step, Objection]]]

CHECKS: tuple[Check, ...] = (
    broken_code,
    needless_changes,
    platform_dependent_files,
    references_broken_by_release,
    disputed_headers,
    needless_patches,
    failing_tests,
)
"""What every carried series must pass, whether the engine or a person settled it. The slow ones come last."""


class Rebase:
    """What becomes of each patch of these series. A shared patch must come out the same in each.

    A conflicting patch is left out, so that later ones are still judged.

    Args:
        moves: The values of --move.
        decided: By patch, its final form. One that no longer applies is carried afresh.
        answers: The remembered answers. They settle what they can, and learn the redirects and accepted objections.
        quick: Whether to go without the type checker.
    """

    def __init__(
        self,
        workspace: Workspace,
        series: Sequence[SeriesToCarry],
        *,
        moves: Sequence[str] = (),
        decided: Mapping[str, Carried] | None = None,
        answers: Answers | None = None,
        quick: bool = False,
        request: Request | None = None,
    ) -> None:
        self.workspace, self.quick = workspace, quick
        self.request, self.answers = request or Request(), answers or Answers()
        self.carrier = PatchCarrier(workspace.access.cache, parse_redirects(moves), self.answers, self.request)
        self._decided = dict(decided or {})
        self._left_out: dict[tuple[str, str], tuple[Objection, ...]] = {}
        """By image and patch, why a check has taken it out of its series."""
        self.test_runs: dict[str, dict[tuple[str, str], TestRun]] = {}
        """By patch, then by image and tree, the last run of its test."""
        self.remarks: dict[str, dict[tuple[FindingCode, str], Finding]] = {}
        """By patch, then by code and image, what those runs show."""
        self._carry(series)
        while not all(map(self._stands_after, CHECKS)):
            self._carry(series)

    @property
    def every_step(self) -> list[Step]:
        """Series by series, from the bottom, as they were carried and before any objection that left them in."""
        return [step for series in self.carried for step in series.steps]

    @property
    def conflicts(self) -> list[Step]:
        """The steps that conflict, in the order in which to settle them."""
        order = {(step.image, step.patch.name): index for index, step in enumerate(self.every_step)}
        stopped = (step for step in self.steps.values() if step.carried.conflicts)
        return sorted(stopped, key=lambda step: order[step.image, step.patch.name])

    def unused(self, moves: Sequence[str]) -> list[Redirect]:
        """Those of these values of --move that settled nothing."""
        return [redirect for redirect in parse_redirects(moves) if redirect not in self.carrier.used_redirects]

    def decide(self, name: str, form: Carried | None) -> None:
        """For a check: give a patch its final form, or with None take that back. All is then carried again."""
        if form:
            self._decided[name] = form
        else:
            del self._decided[name]
        self._is_outdated = True

    def _carry(self, every_series: Sequence[SeriesToCarry]) -> None:
        self._is_outdated = False
        self.carried: list[CarriedSeries] = []
        self.steps: dict[str, Step] = {}
        """By patch: its first conflict, else how it was first carried."""
        self.foreseen: dict[str, list[Objection]] = {}
        """By patch, what the checks have found already although its text is still to be settled."""
        self.warnings: list[Finding] = []
        """What the checks saw, and do not stop for."""
        for series in every_series:
            if series.new:
                self._carry_series(series, series.new)
            elif not any(step.carried.conflicts for step in self.carried[-1].steps):
                self._carry_series(series, self.carried[-1].after)

    def _carry_series(self, series: SeriesToCarry, new: Stack) -> None:
        below = tuple(patch for patch in series.old.applied if patch.pin not in series.origins)
        old, steps = Stack({**series.old.pins, **series.origins}, series.old.trees, below), []
        for patch in series.patches:
            pending = Step(series, patch, Carried("unchanged", patch, {}), old.trees[patch.pin], new)
            step = self._carried_consistently(pending)
            if step.carried.patch:
                step = reduce(self._with_objection, self._left_out.get((series.image, patch.name), ()), step)
            steps.append(step)
            old = old.push([patch])
            new = new.with_patch(step.carried.patch, step.carried.changes) if step.carried.patch else new
        self.carried.append(CarriedSeries(series.image, list(_with_notes_on_left_out_patches(steps)), old, new))
        for step in self.carried[-1].steps:
            known = self.steps.setdefault(step.patch.name, step)
            if step.carried.conflicts and not known.carried.conflicts:
                self.steps[step.patch.name] = step

    def _carried_consistently(self, step: Step) -> Step:
        """Carry a patch. If a person or an earlier series has given it a form, that form must serve here too."""
        name, earlier = step.patch.name, self.steps.get(step.patch.name)
        if earlier and earlier.carried.conflicts:
            return earlier._replace(series=step.series, old=step.old, base=step.base)
        decided = self._decided.get(name)
        if decided and (not earlier or earlier.carried.patch == decided.patch):
            if (changes := step.changes_by(decided)) is not None:
                return step._replace(carried=decided._replace(changes=changes), is_answered=True)
            if earlier or name == self.request.resolved:
                return self._shared_patch_conflict(
                    step, f"its resolution does not apply in {step.image}, which shares it"
                )
        own = self.carrier.carried(step)
        if own.carried.conflicts or not earlier or own.carried.patch == earlier.carried.patch:
            return own
        if step.changes_by(earlier.carried) == own.carried.changes:
            return own._replace(carried=own.carried._replace(patch=earlier.carried.patch))
        reason = f"it needs one form in {earlier.image} and another in {step.image}; move one of these images alone"
        return self._shared_patch_conflict(step, reason)

    def _shared_patch_conflict(self, step: Step, reason: str) -> Step:
        conflict = Conflict(step.patch.paths[0], None, reason, code="shared-patch")
        return step._replace(carried=self.carrier.merged(step)).stopped_by([conflict])

    def _stands_after(self, check: Check) -> bool:
        """Make conflicts of a check's objections. False if a patch was decided or left out: all is carried again."""
        left_out = dict(self._left_out)
        for step, objection in check(self):
            step, name = self._record(step, objection), step.patch.name
            if objection not in step.objections or step.is_answered:
                continue
            if name not in self._decided and (repaired := self.carrier.repaired(step)):
                self.decide(name, repaired)
            elif objection.leaves_out:
                self._left_out[step.image, name] = step.objections
        if self._is_outdated:  # what was left out may be sound on top of the new form
            self._left_out = {}
        return not self._is_outdated and self._left_out == left_out

    def _record(self, step: Step, objection: Objection) -> Step:
        """A patch is reported for one image, so what is found in others joins what is known of it there."""
        known = self.steps[step.patch.name]
        if objection.leaves_out and known.image != step.image:
            step = self._with_objection(step, objection)
        elif known.carried.conflicts and not known.objections:  # its text must be settled first
            if not self._with_objection(known, objection).objections:  # it has been accepted
                return known
            self.foreseen.setdefault(known.patch.name, []).append(objection)
            step = known.stopped_by([*known.carried.conflicts, objection.conflict])
        else:
            step = self._with_objection(known if known.objections or known.image == step.image else step, objection)
        if step.carried.conflicts or not known.carried.conflicts:
            self.steps[step.patch.name] = step
        return step

    def _with_objection(self, step: Step, objection: Objection) -> Step:
        """The step as a conflict, unless the objection has been accepted."""
        name, pin = step.patch.name, step.base.pins[step.patch.pin]
        release = pin.source or pin.label
        if name == self.request.resolved:
            self.answers.accept(
                step.patch, release, (each for each in objection.names if each in self.request.accepting)
            )
        if objection.names and all(self.answers.is_accepted(step.patch, release, each) for each in objection.names):
            code: FindingCode = "accepted" if name in self._decided else "answers-reused"  # in this move, or earlier
            path = objection.conflict.path
            notes = [note(code, f"you accepted this: {each}", path=path) for each in objection.names]
            return step._replace(
                carried=step.carried._replace(notes=tuple(dict.fromkeys([*step.carried.notes, *notes])))
            )
        standing = tuple(dict.fromkeys([*step.objections, objection]))
        return step._replace(objections=standing).stopped_by([each.conflict for each in standing])


def _with_notes_on_left_out_patches(steps: list[Step]) -> Iterator[Step]:
    """Add a note to each conflict that may only be due to a lower patch which conflicts, and so was left out."""
    left_out: dict[tuple[str, str], str] = {}
    for step in steps:
        patch, carried = step.patch, step.carried
        causes = dict.fromkeys(name for x in carried.conflicts if (name := left_out.get((patch.pin, x.path))))
        notes = (
            note("judged-without", f"judged without {x}, which conflicts and changes the same file") for x in causes
        )
        yield step._replace(carried=carried._replace(notes=(*carried.notes, *notes))) if causes else step
        if carried.conflicts:
            left_out |= {(patch.pin, path): patch.name for path in patch.paths}
