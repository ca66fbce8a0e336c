"""The plan of `import --merge` and `refresh --merge`: bring patches in, and carry the later ones onto them."""

from __future__ import annotations

from collections.abc import Iterator

from patchseries.conflicts.answers import Answers
from patchseries.model.patch.render import render_patch
from patchseries.model.stack import Stack
from patchseries.repo.files_tables import update_tables
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.backport import origin_stack
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.report import MoveReport
from patchseries.restack.step import Request, SeriesToCarry
from patchseries.restack.waiting.state import Merge, MoveState


class MergePlan(Plan):
    """Appends patches to series, or replaces one and carries those above it. The pins stay as they are."""

    def __init__(
        self, workspace: Workspace, state: MoveState, merge: Merge, answers: Answers, request: Request
    ) -> None:
        self._merge = merge
        self._incoming = {patch.name: patch for patch in merge.patches}
        self._as_given: dict[str, Stack] = {}
        """By image, the stack up to the incoming patches, where those need no carrying."""
        super().__init__(workspace, state, answers, request, {})

    def report(self) -> MoveReport:
        steps = (x for x in self.rebase.steps.values() if x.patch.name in self._incoming or x.carried.patch != x.patch)
        return MoveReport([], self.images, list(map(self._result, steps)), findings=tuple(self.rebase.warnings))

    def stage(self) -> MoveReport:
        workspace, repo, steps, report = self._workspace, self._workspace.repo, self.rebase.steps, self.report()
        for name, step in steps.items():
            if name not in self._incoming:
                self._store(step)
        for name, given in self._incoming.items():
            patch = steps[name].carried.patch if name in steps else given
            if self._merge.replaces:
                repo.write_patch(name, render_patch(patch)) if patch else repo.drop_patch(name)
            elif patch:
                repo.require_unused(name)
                repo.write_patch(name, render_patch(patch))
                for image in self.images:
                    series = repo.series(image, create=True)
                    series.insert(name, position=len(series.patches))
                    repo.write_series(image, series)
        update_tables(workspace, {patch.pin for patch in self._merge.patches})
        results = self._as_given | {series.image: series.after for series in self.rebase.carried}
        self._verify({image: stack for image, stack in results.items() if image in repo.images()})
        return self._with_new_names(report)

    def _series_to_carry(self) -> Iterator[SeriesToCarry]:
        workspace, repo, merge = self._workspace, self._workspace.repo, self._merge
        for image in self.images:
            listed, pins = (repo.patches(image), repo.pins_of(image)) if image in repo.images() else ([], {})
            pins |= {patch.pin: repo.pin(patch.pin) for patch in merge.patches}
            index = [patch.name for patch in listed].index(merge.replaces) if merge.replaces else len(listed)
            self.series[image] = [*listed[:index], *merge.patches, *listed[index + 1 :]]
            below = workspace.pristine(pins, listed).push(listed[:index])
            if merge.origins:
                yield SeriesToCarry(
                    image, merge.patches, origin_stack(workspace, below, merge.origins), below, merge.origins
                )
            else:
                self._as_given[image] = below.push(merge.patches)
            if merge.replaces:
                old, new = below.push([listed[index]]), self._as_given.get(image)
                yield SeriesToCarry(image, listed[index + 1 :], old, new, replaced=merge.replaces)
