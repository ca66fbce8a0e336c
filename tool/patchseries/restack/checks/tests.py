"""What each patch's Test-Command says of a move: whether the fix still works, and whether it is still needed."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.errors import abridged
from patchseries.model.finding import FindingCode, note
from patchseries.model.patch.proof_field import command_of
from patchseries.model.stack import Stack
from patchseries.rebase.carry import Carried
from patchseries.rebase.conflict import Conflict
from patchseries.restack.report import TestRun
from patchseries.restack.step import CarriedSeries, Objection, Step

if TYPE_CHECKING:
    from patchseries.restack.driver import Rebase

_NOT_SETTLED_BY_A_TEST = ("platform-differs", "shared-patch")
_IN_WORDS = {"passed": "passes", "failed": "fails", "skipped": "is skipped"}


class _Test:
    """One patch's test in one series. Each run is kept as evidence for the report."""

    def __init__(self, rebase: Rebase, series: CarriedSeries, step: Step, command: str) -> None:
        self._rebase, self.series, self.step, self.command = rebase, series, step, command
        # The trees are named for what moves, which need not be this patch's own pin.
        moved = (x for x in series.steps if series.before.pins[x.patch.pin].content != x.base.pins[x.patch.pin].content)
        labels = dict.fromkeys((x.labels.base, x.labels.upstream) for x in [*moved] or [step])
        self.old, self.new = map(" and ".join, zip(*labels, strict=True))
        self.name = step.patch.name

    def on(self, stack: Stack, tree: str, is_repeat: bool = False) -> TestRun:
        assert self._rebase.request.tester
        run = self._rebase.request.tester.run(self.step, stack, tree, is_repeat)
        self._rebase.test_runs.setdefault(self.name, {})[run.image, tree] = run
        return run

    def on_series(self, is_repeat: bool = False) -> TestRun:
        return self.on(self.series.after, f"{self.new} with the series" + ", again" * is_repeat, is_repeat)

    def on_lower_patches(self) -> TestRun:
        base = self.step.base
        return self.on(base, f"{self.new} with the lower patches" if base.applied else f"bare {self.new}")

    def on_bare_new(self) -> TestRun:
        return self.on(self._rebase.workspace.pristine(self.series.after.pins), f"bare {self.new}")

    def remark(self, code: FindingCode, message: str) -> None:
        self._rebase.remarks.setdefault(self.name, {})[code, self.step.image] = note(code, message)

    def doubt_that_upstream_has_it(self) -> TestRun | None:
        """Of a test that passes on the bare new release, the first run that keeps this from proving anything.

        A test may fail on the bare old release for want of a module or of a lower patch. So there, this very patch
        must be what makes it pass.
        """
        before = self.series.before
        bare = self._rebase.workspace.pristine(before.pins)
        lower = bare.push(before.applied[: before.applied.index(self.step.patch)])
        expected = (
            (bare, f"bare {self.old}", "failed"),
            (lower, f"{self.old} with the lower patches" if lower.applied else f"bare {self.old}", "failed"),
            (lower.push([self.step.patch]), f"{self.old} with the patch", "passed"),
        )
        for stack, tree, verdict in expected:
            if (run := self.on(stack, tree)).verdict != verdict:
                return run
        return None if (run := self.on_lower_patches()).verdict == "passed" else run


def disputed_headers(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    """Carry a patch after all if its test does not bear out its Applied-Upstream field."""
    for test in _tests(rebase):
        if not any(each.code == "retired-by-header" for each in test.step.carried.notes):
            continue
        if (run := test.on_lower_patches()).verdict == "passed" or test.on_series().verdict == "passed":
            continue
        test.remark("header-disputed", f"Applied-Upstream does not drop it: its test {_told(run)}")
        rebase.decide(test.name, None)
        break  # a later patch's test may pass once this one is back
    return iter(())


def needless_patches(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    """Drop a conflicting patch if its test proves that upstream has the fix. One that merges is only reported."""
    by_patch: dict[str, list[_Test]] = {}
    for test in _tests(rebase):
        by_patch.setdefault(test.name, []).append(test)
    for name, tests in by_patch.items():  # a shared patch needs the proof in each series
        first, carried = tests[0], rebase.steps[name].carried
        pin = first.step.patch.pin
        if carried.outcome == "upstream" or first.series.before.pins[pin].content == first.step.base.pins[pin].content:
            continue
        if any(test.on_bare_new().verdict != "passed" for test in tests):
            continue
        evidence = f"its test fails on bare {first.old}, passes there with the patch, and passes on bare {first.new}"
        if doubt := next(filter(None, (test.doubt_that_upstream_has_it() for test in tests)), None):
            first.remark("weak-test", f"its test passes on bare {first.new}, which proves nothing: it {_told(doubt)}")
        elif not carried.conflicts or any(conflict.code in _NOT_SETTLED_BY_A_TEST for conflict in carried.conflicts):
            first.remark("no-longer-needed", f"no longer needed: {evidence}")
        else:
            rebase.decide(name, Carried("upstream", None, {}, (note("retired-by-test", f"it conflicts; {evidence}"),)))
    return iter(())


def failing_tests(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    """The test of each patch that is in its series, or is said to be upstream, must pass on the whole series."""
    for test in _tests(rebase):
        if test.step.carried.conflicts:
            continue
        run = test.on_series()
        if run.verdict in ("passed", "skipped"):
            test.remark("test-passed" if run.verdict == "passed" else "test-not-judged", f"its test {_told(run)}")
            continue
        left_out = [step.patch.name for step in test.series.steps if step.carried.conflicts]
        control = _on_old_release(rebase, test, left_out)
        if left_out and (not control or control.verdict != "passed"):
            missing = ", ".join(abridged(left_out))
            test.remark(
                "test-not-judged", f"its test {_ending(run)}, but is judged only once this is settled: {missing}"
            )
        elif control and control.verdict != "passed":
            yield test.step, _objection(test, test.step, run, f"it also {_told(control)}, before the move")
        elif (culprit := _culprit(test)) is not test.step and test.on_series(is_repeat=True).verdict == "passed":
            yield test.step, _objection(test, test.step, run, "it passed on a second run, so it is flaky")
        else:
            yield culprit, _objection(test, culprit, run)


def _tests(rebase: Rebase) -> Iterator[_Test]:
    for series in rebase.carried if rebase.request.tester else ():
        for step in series.steps:
            if step.carried.outcome != "skipped" and (command := command_of(step.patch)):
                yield _Test(rebase, series, step, command)


def _on_old_release(rebase: Rebase, test: _Test, left_out: Sequence[str]) -> TestRun | None:
    """The test on the old series, with the same patches left out as in the new. None if its patch needs them."""
    before = test.series.before
    stack = rebase.workspace.pristine(before.pins)
    for patch in (patch for patch in before.applied if patch.name not in left_out):
        pushed, errors = stack.attempt([patch])
        stack = stack if errors else pushed
    if test.step.patch not in stack.applied:
        return None
    return test.on(stack, f"{test.old} with the series" + ", less what conflicts" * bool(left_out))


def _culprit(test: _Test) -> Step:
    """The test's own patch; or, if the test passes up to there, the later patch with which it stops passing."""
    steps = test.series.steps
    own = [step.patch.name for step in steps].index(test.name)
    suspects = [test.step, *(step for step in steps[own + 1 :] if step.carried.patch)]

    def fails_up_to(step: Step) -> bool:
        patch, changes = step.carried.patch, step.carried.changes
        stack = step.base.with_patch(patch, changes) if patch else step.base
        return test.on(stack, f"{test.new} with the series up to {step.patch.name}").verdict != "passed"

    if not suspects[1:] or fails_up_to(test.step):
        return test.step
    return suspects[bisect_left(suspects, True, 1, len(suspects) - 1, key=fails_up_to)]


def _objection(test: _Test, blamed: Step, run: TestRun, *more: str) -> Objection:
    whose = "its test" if blamed is test.step else f"with it, the test of {test.name}"
    if not blamed.carried.patch:
        whose = "upstream seems to have it, but its test"
    lines = (*more, f"$ {test.command}", *run.output.splitlines())
    path = next(iter(blamed.carried.changes or blamed.patch.paths), f"patches/{blamed.patch.name}")
    conflict = Conflict(path, None, f"{whose} {_ending(run)} on {test.new}", lines, code="test-failed")
    return Objection(conflict, (f"this test does not pass: {test.command}",))


def _told(run: TestRun) -> str:
    return f"{_ending(run)} on {run.tree}"


def _ending(run: TestRun) -> str:
    return _IN_WORDS.get(run.verdict, run.reason)
