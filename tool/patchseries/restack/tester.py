"""Run the patches' tests for a move, or tell how they ended when its conflict was found."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from patchseries.errors import NOTHING_CHANGED, SeriesError
from patchseries.model.stack import Stack
from patchseries.proving.runner import Runner, work_of
from patchseries.restack.report import TestRun

if TYPE_CHECKING:
    from patchseries.repo.workspace import Workspace
    from patchseries.restack.step import Step


class Tester:
    """Without a `runner` it starts nothing, and knows only the `earlier` runs."""

    def __init__(self, runner: Runner | None, earlier: Mapping[str, Sequence[Any]] = {}) -> None:
        self._runner = runner
        self.runs = dict(earlier)
        """By `work_of`: the verdict, its reason and the output."""

    def run(self, step: Step, stack: Stack, tree: str, is_repeat: bool) -> TestRun:
        key = work_of(step.patch, stack, is_repeat)
        if self._runner:
            done = self._runner.run(step.patch, stack, f"on {tree}", is_repeat=is_repeat)
            self.runs[key] = done.verdict, done.reason, done.output
        return TestRun(step.image, tree, *self.runs.get(key, ("skipped", "was not run", "")))


def tester_if(test: bool, workspace: Workspace, seconds: float) -> Tester | None:
    return Tester(Runner(workspace.root, workspace.reporter, seconds=seconds)) if test else None


def needs_test() -> SeriesError:
    return SeriesError(
        "the move began with --test, and only --test runs a Test-Command",
        details=[NOTHING_CHANGED],
        hint="go on with `series refresh --test --continue`, or --skip; "
        "to go on untested, run the same `series refresh --to` again without --test",
    )
