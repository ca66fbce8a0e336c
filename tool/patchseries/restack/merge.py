"""The plan of `import --merge` and `refresh --merge`: bring patches in, and carry the later ones onto them."""

from __future__ import annotations

from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import Labels
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Patch
from patchseries.model.stack import Stack
from patchseries.repo.files_tables import update_tables
from patchseries.repo.workspace import Workspace
from patchseries.restack.backport import as_written, origin_stack
from patchseries.restack.plan import Plan, Request
from patchseries.restack.report import MoveReport
from patchseries.restack.restack import Step
from patchseries.restack.state import Merge, MoveState


class MergePlan(Plan):
    """Appends patches to series, or replaces one and carries those above it. The pins stay as they are."""

    def __init__(
        self, workspace: Workspace, state: MoveState, merge: Merge, answers: Answers, request: Request
    ) -> None:
        self._merge = merge
        self._incoming = {patch.name: patch for patch in merge.patches}
        self._results: dict[str, Stack] = {}
        super().__init__(workspace, state, answers, request, {})

    @property
    def steps(self) -> list[Step]:
        return [x for x in super().steps if x.patch.name in self._incoming or x.carried.patch != x.patch]

    def labels(self, patch: Patch) -> Labels:
        if patch.name not in self._incoming:
            return Labels(f"{self._merge.replaces}, new", f"{self._merge.replaces}, as it was", patch.name)
        pin = self._workspace.repo.pin(patch.pin)
        return Labels(pin.label, self._merge.origins.get(patch.pin, pin).label, patch.name)

    def report(self) -> MoveReport:
        return MoveReport([], self.images, [self._result(step) for step in self.steps], self._check_warnings)

    def _stage(self) -> None:
        workspace, repo, steps = self._workspace, self._workspace.repo, self.restack.steps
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
        self._verify({image: stack for image, stack in self._results.items() if image in repo.images()})

    def _carry(self) -> None:
        workspace, repo, merge = self._workspace, self._workspace.repo, self._merge
        for image in self.images:
            listed, pins = (repo.patches(image), repo.pins_of(image)) if image in repo.images() else ([], {})
            pins |= {patch.pin: repo.pin(patch.pin) for patch in merge.patches}
            index = [patch.name for patch in listed].index(merge.replaces) if merge.replaces else len(listed)
            self.series[image] = [*listed[:index], *merge.patches, *listed[index + 1 :]]
            below = workspace.pristine(pins, listed).push(listed[:index])
            if merge.origins:
                origin = origin_stack(workspace, below, merge.origins)
                after = self.restack.add(image, merge.patches, origin, below)
                self._stacks[image] = as_written(origin, merge.origins, merge.patches), after
            else:
                after = below.push(merge.patches)
            if merge.replaces and not any(step.patch.name in self._incoming for step in self.restack.conflicts):
                after = self.restack.add(image, listed[index + 1 :], below.push([listed[index]]), after)
            self._results[image] = after
