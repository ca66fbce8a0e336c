"""The plan of `refresh --to` and `outlook`: carry every series that uses the pins onto their new sources."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace

from packaging.version import InvalidVersion, Version

from patchseries.analysis.lint import unmet_requirements
from patchseries.conflicts.answers import Answers
from patchseries.errors import SeriesError, counted
from patchseries.model.finding import Finding, Place, note
from patchseries.model.packages.metadata import public_version
from patchseries.model.patch.header import header_field
from patchseries.model.patch.proof_field import commands_in
from patchseries.model.patch.values import pin_of
from patchseries.model.pins import Pin
from patchseries.rebase.carry import Carried
from patchseries.repo.files_tables import update_tables
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.parked import carry_parked, readable
from patchseries.restack.jobs.pins import fork_pin, join_pin, pin_to_join, remove_if_unused
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.report import MoveReport, PinMove
from patchseries.restack.step import Request, SeriesToCarry, Step
from patchseries.restack.waiting.state import MoveState

_COMMIT = re.compile(r"[0-9a-f]{7,}")


class MovePlan(Plan):
    """A pin move. Forks are made in the repository's pending changes at once."""

    def __init__(
        self, workspace: Workspace, state: MoveState, answers: Answers, request: Request | None = None
    ) -> None:
        repo = workspace.repo
        images = state.moving_images(repo)
        self.targets: dict[str, Pin] = {}
        self.moves: list[PinMove] = []
        self._warnings: list[Finding] = []
        self._twins: dict[str, str] = {}
        """By image, the first that has the same patches. Only that one is carried."""
        staying = {name: pin for name, pin in repo.pins.items() if state.targets.get(name, pin).is_same_upstream(pin)}
        for name, target in state.targets.items():
            pin, users = repo.pin(name), repo.users_of(name)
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
        carried = {series.image: series for series in self.rebase.carried}
        self._carried = {image: carried[twin] for image, twin in self._twins.items()}
        self._parked = [] if self.rebase.conflicts else list(self._carry_parked())

    def report(self) -> MoveReport:
        steps, tested = self.rebase.steps.values(), self.rebase.test_runs
        shown = [x for x in steps if x.patch.pin in self.targets or x.carried.conflicts or x.patch.name in tested]
        return MoveReport(
            self.moves,
            self.images,
            [self._result(step) for step in shown],
            parked=tuple(map(self._result, self._parked)),
            findings=tuple(dict.fromkeys([*self._warnings, *self.rebase.warnings, *self._remarks(shown)])),
        )

    def _remarks(self, shown: list[Step]) -> Iterator[Finding]:
        repo = self._workspace.repo
        used = repo.used_patches()
        for name in repo.patch_files():
            if pin_of(name) in self.targets and name not in used:
                yield Finding("unused-patch", f"no series lists {name}, so it was not rebased", Place(patch=name))
        for name, conflict in ((x.patch.name, y) for x in self._parked for y in x.carried.conflicts[:1]):
            message = f"the parked {name} was not carried: {conflict.reason}"
            yield Finding("parked-not-carried", message, Place(patch=name, path=conflict.path))
        for image, series in self._carried.items():
            if series.before.applied and not series.after.applied and not self.rebase.conflicts:
                yield note("no-patch-left", f"{image} has no patch left", image=image)
        if reused := [x.patch.name for x in shown if any(y.code == "answers-reused" for y in x.carried.notes)]:
            only = reused[0] if len(reused) == 1 else None
            redo = f"series resolve --redo {shlex.quote(only or 'PATCH')}"
            yield note("answers-reused", f"earlier answers were reused; `{redo}` forgets them", patch=only)
        yield from self._unrun_tests()

    def _unrun_tests(self) -> Iterator[Finding]:
        steps = (step for step in self.rebase.steps.values() if step.carried.outcome != "skipped")
        names = [step.patch.name for step in steps if commands_in(step.patch.header)]
        verdicts = ({run.verdict for run in self.rebase.test_runs.get(name, {}).values()} for name in names)
        if not self.rebase.request.tester:
            if names:
                yield note("tests-not-run", f"did not run {counted(len(names), 'test')}; --test runs each Test-Command")
        elif not names:
            yield note("tests-not-run", "no test ran: no patch in this move has a Test-Command")
        elif skipped := sum(each == {"skipped"} for each in verdicts):
            yield note("tests-not-run", f"{skipped} of {counted(len(names), 'test')} skipped")

    def stage(self) -> MoveReport:
        workspace, repo, report = self._workspace, self._workspace.repo, self.report()
        parked = [step for step in self._parked if not step.carried.conflicts]
        joins = {move.pin: move.joined for move in self.moves if move.joined}
        for step in (*self.rebase.steps.values(), *parked):
            if step.patch.pin not in joins:
                self._store(step)
        repo.pins.update({name: pin for name, pin in self.targets.items() if name not in joins})
        for name, joined in joins.items():
            steps = [step for step in (*self.rebase.every_step, *parked) if step.patch.pin == name]
            self._new_names |= join_pin(repo, name, joined, self.images, steps)
            history = self.targets[name].history or repo.pins[joined].history
            repo.pins[joined] = replace(repo.pins[joined], history=history)
        forks = [move.pin for move in self.moves if move.forked_from]
        gone = [name for name in (*joins, *forks) if name not in joins.values() and remove_if_unused(repo, name)]
        touched = {name for move in self.moves for name in (move.pin, move.forked_from, move.joined) if name}
        touched |= {step.patch.pin for step in self.rebase.steps.values() if step.is_answered}
        update_tables(workspace, touched & repo.pins.keys())
        self._verify({image: series.after for image, series in self._carried.items()})
        return replace(self._with_new_names(report), removed_pins=tuple(name for name in gone if name in joins))

    def _series_to_carry(self) -> Iterator[SeriesToCarry]:
        workspace = self._workspace
        first_with: dict[tuple[str, ...], str] = {}
        for image in self.images:
            self.series[image] = patches = workspace.repo.patches(image)
            self._twins[image] = first_with.setdefault(tuple(patch.name for patch in patches), image)
            if self._twins[image] != image:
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
            self._warnings += self._requirement_warnings(moved.values())
            yield SeriesToCarry(image, patches, workspace.pristine(before.pins), start)

    def _carry_parked(self) -> Iterator[Step]:
        seen, retired = set(self.rebase.steps), self._retired
        if self.rebase.request.tester:  # a parked patch's test is not run, so it cannot agree
            retired = {x: gone for x, gone in retired.items() if not commands_in(self._workspace.repo.patch(x).header)}
        for image in self.images:
            for name, target in self.targets.items():
                pins = self._old_pins[name], target
                yield from carry_parked(self._workspace, image, *pins, self.rebase.steps, retired, seen)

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
        said = note("retired-by-header", f"its header decided: Applied-Upstream: {field}")
        return Carried("upstream", None, {}, (said,))

    def _requirement_warnings(self, pins: Collection[Pin]) -> Iterator[Finding]:
        for pin, requirement, other in unmet_requirements(self._workspace, pins):
            remedy = f"add --to {shlex.quote(f'{other.name}{requirement.specifier}')}"
            if other.name in self.targets:
                remedy = f"move the two to releases that go together, as with --to {pin.package}==VERSION"
            message = f"{pin.label} requires {requirement}, but {other.name} pins {other.version}; {remedy}"
            yield Finding("unmet-requirement", message, Place(pin=pin.name))


def _version(pin: Pin) -> str:
    return f"{pin.version} ({pin.source.partition(' @ ')[2]})" if pin.source else pin.version
