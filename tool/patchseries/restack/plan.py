"""Work out in memory what becomes of each patch. `MovePlan` does so for a pin move, `MergePlan` for a merge."""

from __future__ import annotations

import re
import shlex
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from patchseries.analysis.lint import remembered_faults, unmet_requirements, unparsed_warnings
from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import Labels
from patchseries.errors import NOTHING_CHANGED, Problems, SeriesError
from patchseries.model.packages.metadata import public_version
from patchseries.model.patch.header import header_field
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Changes, Patch, pin_of, to_text
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.rebase.carry import Carried, carry
from patchseries.rebase.redirects import parse_redirects
from patchseries.repo.files_tables import update_tables
from patchseries.repo.shared_patches import misplaced_hunks
from patchseries.repo.workspace import Workspace
from patchseries.restack.blame import Finding
from patchseries.restack.findings import platform_findings, reference_findings
from patchseries.restack.parked import carry_parked, readable
from patchseries.restack.pins import fork_pin, free_patch_name, join_pin, pin_to_join, relist, remove_if_unused
from patchseries.restack.remembered_carry import remembered_carry
from patchseries.restack.report import FileCount, MoveReport, PatchResult, PinMove
from patchseries.restack.restack import Restack, Step
from patchseries.restack.state import MoveState, users_of

_COMMIT = re.compile(r"[0-9a-f]{7,}")


class Request(NamedTuple):
    """What one command asks of a plan, beyond the state of the move."""

    explain: bool = False
    resolved: str | None = None
    """The patch whose resolution has just been given."""
    reopened: str | None = None
    """The patch whose remembered answers are to be forgotten."""
    accepts: bool = False
    """Whether --accept was given."""
    accepting: Collection[str] = ()
    """The findings in the resolved patch that it overrules: those that the user has been shown."""


class Plan(ABC):
    """Every patch of a job, carried in memory with the answers given so far. Only `stage` stores the results."""

    def __init__(
        self, workspace: Workspace, state: MoveState, answers: Answers, request: Request, decided: Mapping[str, Carried]
    ) -> None:
        self._workspace, self._explain = workspace, request.explain
        self.images = state.moving_images(workspace.repo)
        self.answers = answers
        lacks_type_checker = state.quick or bool(state.merge)
        self.restack = Restack(
            parse_redirects(state.moves),
            {**decided, **state.decided()},
            carry_patch=carry if request.explain else partial(remembered_carry, workspace.access.cache),
            find_faults=partial(remembered_faults, workspace.access.cache, follow_imports=lacks_type_checker),
            answers=answers,
            labels=self.labels,
            just_resolved=request.resolved,
            accepting=request.accepting,
            reopened=request.reopened,
        )
        self.series: dict[str, list[Patch]] = {}
        """By image, the patches that were to be carried, and those below them."""
        self._stacks: dict[str, tuple[Stack, Stack]] = {}
        """By image, the patches on the old release and on the new one. Empty in a merge that changes no release."""
        self._quick = state.quick
        self._check_warnings: list[str] = []
        self._new_names: dict[str, str] = {}
        self._removed: list[str] = []
        self._carry()
        while self.restack.take_findings([*self.restack.needless_changes(), *self._findings()]):
            self._carry()

    @property
    def steps(self) -> list[Step]:
        """The steps that the report shows."""
        return list(self.restack.steps.values())

    @abstractmethod
    def labels(self, patch: Patch) -> Labels:
        """The names for the markers of this patch's conflicts."""

    @abstractmethod
    def report(self) -> MoveReport:
        """What becomes of each patch."""

    def stage(self) -> MoveReport:
        """Put the results among the repository's pending changes, and report them. There must be no conflict."""
        report = self.report()
        self._stage()
        patches, parked = (
            [replace(result, stored_as=self._new_names.get(result.patch)) for result in results]
            for results in (report.patches, report.parked)
        )
        return replace(report, patches=patches, parked=tuple(parked), removed_pins=tuple(self._removed))

    @abstractmethod
    def _stage(self) -> None:
        """Write the patches, series and pins."""

    @abstractmethod
    def _carry(self) -> None:
        """Add every series to `restack`."""

    def _findings(self) -> list[tuple[Step, Finding]]:
        """What is wrong with each series as a whole, and the step to blame for it."""
        if self._quick:
            return []
        findings, self._check_warnings = reference_findings(self._workspace, self._stacks, self.restack)
        return findings

    def _result(self, step: Step) -> PatchResult:
        repo, carried = self._workspace.repo, step.carried
        is_stored = carried.patch and repo.has_patch(step.patch.name) and carried.patch == repo.patch(step.patch.name)
        data = repo.patch_bytes(step.patch.name) if is_stored else carried.patch and render_patch(carried.patch)
        return PatchResult(
            step.patch.name,
            carried.outcome,
            to_text(data) if data else None,
            carried.notes,
            carried.conflicts,
            files=_file_counts(carried),
            explanation=_explanation(step) if self._explain else (),
        )

    def _store(self, step: Step) -> None:
        """Write or drop a carried patch. Images that share it and take no part in the job keep the files they have."""
        repo, name, patch = self._workspace.repo, step.patch.name, step.carried.patch
        if patch == step.patch:
            return
        users = users_of(repo, name)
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


class MovePlan(Plan):
    """A pin move. Forks are made in the repository's pending changes at once."""

    def __init__(
        self, workspace: Workspace, state: MoveState, answers: Answers, request: Request | None = None
    ) -> None:
        repo = workspace.repo
        images = state.moving_images(repo)
        self.targets: dict[str, Pin] = {}
        self.moves: list[PinMove] = []
        self._warnings: list[str] = []
        staying = {name: pin for name, pin in repo.pins.items() if state.targets.get(name, pin).is_same_upstream(pin)}
        for name, target in state.targets.items():
            pin, users = repo.pin(name), users_of(repo, name)
            others = (other for other in staying.values() if other.name != name)
            is_host = any(move.joined == name for move in self.moves)  # it must stay for those that have joined it
            joined = pin_to_join(target, others) if state.joins and users and not is_host else None
            forks = not joined and not set(images).issuperset(users) and not target.is_same_upstream(pin)
            if forks:
                pin = fork_pin(repo, name, [image for image in images if image in users])
            self.targets[pin.name] = replace(target, name=pin.name)
            if joined:
                staying.pop(name, None)
            else:
                staying[pin.name] = self.targets[pin.name]
            versions = _version(pin), _version(target)
            self.moves.append(PinMove(pin.name, pin.package, *versions, name if forks else None, joined=joined))
        self._old_pins = {name: repo.pin(name) for name in self.targets}
        names = {name for image in images for name in (*repo.series(image).patches, *repo.parked(image))}
        self._retired = {name: gone for name in names if (gone := self._retired_by_header(workspace, name))}
        super().__init__(workspace, state, answers, request or Request(), self._retired)
        self._parked = [] if self.restack.conflicts else list(self._carry_parked())

    @property
    def steps(self) -> list[Step]:
        return [step for step in self.restack.steps.values() if step.patch.pin in self.targets]

    def deciding_notes(self, step: Step) -> list[str]:
        """The notes that say that a header or a remembered answer decided a patch's outcome."""
        return [x for x in step.carried.notes if x in self.restack.reuse_notes or step.patch.name in self._retired]

    def labels(self, patch: Patch) -> Labels:
        old = self._old_pins.get(patch.pin) or self._workspace.repo.pin(patch.pin)
        new = self.targets.get(patch.pin, old)
        if new.label == old.label:  # as with two commits or folders
            return Labels(f"{new.label}, new", f"{old.label}, old", patch.name)
        return Labels(new.label, old.label, patch.name)

    def report(self) -> MoveReport:
        repo = self._workspace.repo
        shown = [x for x in self.restack.steps.values() if x.patch.pin in self.targets or x.carried.conflicts]
        used = {name for image in repo.images() for name in repo.series(image).patches_and_parked}
        unlisted = [name for name in repo.patch_files() if pin_of(name) in self.targets and name not in used]
        warnings = [
            *self._warnings,
            *self._check_warnings,
            *(f"no series lists {name}, so it was not rebased" for name in unlisted),
            *(
                f"the parked {x.patch.name} was not carried: {y.reason}"
                for x in self._parked
                for y in x.carried.conflicts[:1]
            ),
        ]
        emptied = [image for image, (before, after) in self._stacks.items() if before.applied and not after.applied]
        notes = [f"{image} has no patch left" for image in emptied if not self.restack.conflicts]
        reused = [x.patch.name for x in shown if not self.restack.reuse_notes.isdisjoint(x.carried.notes)]
        if reused:
            name = shlex.quote(reused[0]) if len(reused) == 1 else "PATCH"
            notes.append(f"earlier answers were reused; `series resolve --redo {name}` forgets them")
        return MoveReport(
            self.moves,
            self.images,
            [self._result(step) for step in shown],
            list(dict.fromkeys(warnings)),
            parked=tuple(map(self._result, self._parked)),
            notes=tuple(notes),
        )

    def _stage(self) -> None:
        workspace, repo = self._workspace, self._workspace.repo
        parked = [step for step in self._parked if not step.carried.conflicts]
        joins = {move.pin: move.joined for move in self.moves if move.joined}
        for step in (*self.restack.steps.values(), *parked):
            if step.patch.pin not in joins:
                self._store(step)
        repo.pins.update({name: pin for name, pin in self.targets.items() if name not in joins})
        for name, joined in joins.items():
            steps = [step for step in (*self.restack.every_step, *parked) if step.patch.pin == name]
            self._new_names |= join_pin(repo, name, joined, self.images, steps)
        forks = [move.pin for move in self.moves if move.forked_from]
        gone = [name for name in (*joins, *forks) if name not in joins.values() and remove_if_unused(repo, name)]
        self._removed = [name for name in gone if name in joins]
        touched = {name for move in self.moves for name in (move.pin, move.forked_from, move.joined) if name}
        touched |= {step.patch.pin for step in self.restack.steps.values() if step.is_answered}
        update_tables(workspace, touched & repo.pins.keys())
        self._verify({image: after for image, (_, after) in self._stacks.items()})

    def _carry(self) -> None:
        workspace = self._workspace
        done: dict[tuple[str, ...], str] = {}
        for image in self.images:
            self.series[image] = patches = workspace.repo.patches(image)
            if (twin := done.setdefault(tuple(patch.name for patch in patches), image)) != image:
                self._stacks[image] = self._stacks[twin]
                continue
            try:
                before = workspace.stack(image)
            except SeriesError as error:
                error.parts()[-1].hints.append(f"{image} must apply to its present pins before they can move")
                raise
            moved = {name: self.targets.get(name, pin) for name, pin in before.pins.items()}
            start = workspace.pristine(moved)
            for name, tree in start.trees.items():
                tree.load(path for patch in patches if patch.pin == name for path in patch.paths)
            self._stacks[image] = before, self.restack.add(image, patches, workspace.pristine(before.pins), start)
            self._warnings += unparsed_warnings(self._stacks[image][1], workspace.access.cache)
            self._warnings += self._requirement_warnings(moved.values())

    def _carry_parked(self) -> Iterator[Step]:
        seen = set(self.restack.steps)
        for image in self.images:
            for name, target in self.targets.items():
                pins = self._old_pins[name], target
                yield from carry_parked(self._workspace, image, *pins, self.restack.steps, self._retired, seen)

    def _findings(self) -> list[tuple[Step, Finding]]:
        workspace = self._workspace
        found = [(x, each) for x in self.steps for each in platform_findings(workspace, self.targets[x.patch.pin], x)]
        return found + super()._findings()

    def _retired_by_header(self, workspace: Workspace, name: str) -> Carried | None:
        """The outcome of a patch whose Applied-Upstream field names the new release or an earlier one."""
        target = self.targets.get(pin_of(name))
        if not target or target.content == self._old_pins[target.name].content or not workspace.repo.has_patch(name):
            return None
        patch = workspace.repo.patch(name) if workspace.repo.images_using(name) else readable(workspace.repo, name)
        field = (patch and header_field(patch.header, "Applied-Upstream")) or ""
        version = field.partition(",")[0].strip()
        try:
            if _COMMIT.fullmatch(version) or Version(public_version(target.version)) < Version(version):
                return None
        except InvalidVersion:  # a URL or a commit, which decides nothing
            return None
        return Carried("upstream", None, {}, (f"its header decided: Applied-Upstream: {field}",))

    def _requirement_warnings(self, pins: Collection[Pin]) -> Iterator[str]:
        for pin, requirement, other in unmet_requirements(self._workspace, pins):
            remedy = f"add --to {shlex.quote(f'{other.name}{requirement.specifier}')}"
            if other.name in self.targets:
                remedy = f"move the two to releases that go together, as with --to {pin.package}==VERSION"
            yield f"{pin.label} requires {requirement}, but {other.name} pins {other.version}; {remedy}"


def _version(pin: Pin) -> str:
    return f"{pin.version} ({pin.source.partition(' @ ')[2]})" if pin.source else pin.version


def _explanation(step: Step) -> tuple[str, ...]:
    is_untouched = step.carried.outcome == "unchanged" and not step.carried.file_results
    return step.carried.explanation or ("upstream did not change its files",) * is_untouched


def _file_counts(carried: Carried) -> tuple[FileCount, ...]:
    counts: dict[str, Counter[str]] = {}
    for edit in carried.edit_results:
        counts.setdefault(edit.origin.code.path, Counter()).update(
            carried=bool(edit.landings), upstream=bool(edit.upstream_at and not edit.landings)
        )
    for whole in (whole for whole in carried.file_results if not whole.trouble):
        counts.setdefault(whole.path, Counter()).update(["carried" if whole.changes else "upstream"])
    for conflict in carried.conflicts:
        counts.setdefault(conflict.path, Counter()).update(conflicts=1)
    return tuple(FileCount(path, n["carried"], n["upstream"], n["conflicts"]) for path, n in counts.items())
