"""What a pin move and a merge share: they can wait at a conflict, report each patch, and store all at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from patchseries.conflicts.answers import Answers
from patchseries.errors import NOTHING_CHANGED, Problems, SeriesError
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Changes, Patch, to_text
from patchseries.model.stack import Stack
from patchseries.rebase.carry import Carried, carry_each_edit
from patchseries.repo.shared_patches import misplaced_hunks
from patchseries.repo.workspace import Workspace
from patchseries.restack.driver import Rebase
from patchseries.restack.jobs.pins import free_patch_name, relist
from patchseries.restack.report import FileCount, MoveReport, PatchResult
from patchseries.restack.step import Request, SeriesToCarry, Step
from patchseries.restack.waiting.state import MoveState


class Plan(ABC):
    """Every patch of a job, carried in memory with the answers given so far. Only `stage` stores the results."""

    def __init__(
        self, workspace: Workspace, state: MoveState, answers: Answers, request: Request, decided: Mapping[str, Carried]
    ) -> None:
        self._workspace = workspace
        self.images = state.moving_images(workspace.repo)
        self.series: dict[str, list[Patch]] = {}
        """By image, the patches that were to be carried, and those below them."""
        self._new_names: dict[str, str] = {}
        self.rebase = Rebase(
            workspace,
            list(self._series_to_carry()),
            moves=state.moves,
            decided={**decided, **state.decided()},
            answers=answers,
            quick=state.quick,
            request=request,
        )

    @abstractmethod
    def report(self) -> MoveReport:
        """What becomes of each patch."""

    @abstractmethod
    def stage(self) -> MoveReport:
        """Put the results among the repository's pending changes, and report them. There must be no conflict."""

    @abstractmethod
    def _series_to_carry(self) -> Iterator[SeriesToCarry]:
        """It also fills in `series`."""

    def _with_new_names(self, report: MoveReport) -> MoveReport:
        patches, parked = (
            [replace(result, stored_as=self._new_names.get(result.patch)) for result in results]
            for results in (report.patches, report.parked)
        )
        return replace(report, patches=patches, parked=tuple(parked))

    def _result(self, step: Step) -> PatchResult:
        repo, carried = self._workspace.repo, step.carried
        is_stored = carried.patch and repo.has_patch(step.patch.name) and carried.patch == repo.patch(step.patch.name)
        data = repo.patch_bytes(step.patch.name) if is_stored else carried.patch and render_patch(carried.patch)
        notes = (*carried.notes, *self.rebase.remarks.get(step.patch.name, {}).values())
        return PatchResult(
            step.patch.name,
            carried.outcome,
            to_text(data) if data else None,
            carried.conflicts,
            files=_file_counts(carried),
            explanation=_explanation(step) if self.rebase.request.explain else (),
            findings=tuple(x.at(patch=step.patch.name) for x in notes),
            tests=tuple(self.rebase.test_runs.get(step.patch.name, {}).values()),
        )

    def _store(self, step: Step) -> None:
        """Write or drop a carried patch. Images that share it and take no part in the job keep the files they have."""
        repo, name, patch = self._workspace.repo, step.patch.name, step.carried.patch
        if patch == step.patch:
            return
        users = repo.users_of(name)
        own, others = [x for x in users if x in self.images], [x for x in users if x not in self.images]
        if patch is None:
            relist(repo, own, {name: None})
            return
        before, stored = self._effects(others), repo.patch_bytes(name)
        repo.write_patch(name, render_patch(patch))
        if None in before or self._effects(others) != before:
            repo.write_patch(name, stored)
            self._new_names[name] = copy = free_patch_name(repo, name, own[0])
            repo.write_patch(copy, render_patch(patch))
            relist(repo, own, {name: copy})

    def _effects(self, images: Collection[str]) -> list[Changes | None]:
        """What each series makes of its pins; None for one that does not apply."""
        workspace = self._workspace
        return [None if workspace.failing_patches(image) else workspace.stack(image).changes() for image in images]

    def _verify(self, expected: Mapping[str, Stack]) -> None:
        """Read each image back as later commands will, and refuse unless that gives the planned files."""
        workspace = self._workspace
        for image, stack in expected.items():
            if workspace.stack(image).changes() != stack.changes():
                raise SeriesError(
                    f"the rebased patches of {image} would land on other lines than were planned",
                    details=[NOTHING_CHANGED],
                    hint="a shared patch matches look-alike code there; move that image alone",
                    code="shared-patch-misplaced",
                )
        names = {name for image in expected for name in workspace.repo.series(image).patches}
        if errors := list(misplaced_hunks(workspace, names)):
            raise Problems(errors)


def _explanation(step: Step) -> tuple[str, ...]:
    """A patch whose files upstream left alone has not been taken apart yet."""
    is_untouched = step.carried.outcome == "unchanged" and not step.carried.explanation
    return (carry_each_edit(step.patch, step.old, step.new) if is_untouched else step.carried).explanation


def _file_counts(carried: Carried) -> tuple[FileCount, ...]:
    counts: dict[str, Counter[str]] = {}
    for edit in carried.decisions:
        counts.setdefault(edit.origin.code.path, Counter()).update(
            ["carried"] if edit.landings else ["upstream"] if edit.upstream_at else []
        )
    for whole in (whole for whole in carried.file_results if not whole.trouble):
        counts.setdefault(whole.path, Counter()).update(["carried" if whole.changes else "upstream"])
    for conflict in carried.conflicts:
        counts.setdefault(conflict.path, Counter()).update(conflicts=1)
    return tuple(FileCount(path, n["carried"], n["upstream"], n["conflicts"]) for path, n in counts.items())
