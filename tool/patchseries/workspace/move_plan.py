"""Work out a pin move in memory: which pins, which images, and what becomes of each patch."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from patchseries.core.formats.pins import Pin, pin_named
from patchseries.core.formats.series_file import checked_name
from patchseries.core.patch.model import pin_of, to_text
from patchseries.core.patch.render import render_patch
from patchseries.core.rebase.carry import Carried, Outcome
from patchseries.core.rebase.conflict import Conflict
from patchseries.core.rebase.redirects import Redirect
from patchseries.core.rebase.restack import Restack, Step
from patchseries.errors import SeriesError, UsageError
from patchseries.outside.repository import Repository
from patchseries.outside.threads import in_parallel
from patchseries.sources.kinds import resolve
from patchseries.sources.spelling import parse_source
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.lint import unmet_requirements
from patchseries.workspace.workspace import Workspace


class PinMove(NamedTuple):
    pin: str
    package: str
    old: str
    new: str
    forked_from: str | None


class PatchResult(NamedTuple):
    patch: str
    outcome: Outcome
    diff: str | None
    """The rebased patch; None if it was dropped or conflicts."""
    notes: tuple[str, ...]
    conflicts: tuple[Conflict, ...]


class Waiting(NamedTuple):
    patch: str
    folder: str
    files: list[str]


class MoveReport(NamedTuple):
    pins: list[PinMove]
    images: list[str]
    patches: list[PatchResult]
    warnings: list[str]
    written: bool = False
    waiting: Waiting | None = None

    @property
    def has_conflicts(self) -> bool:
        return any(result.conflicts for result in self.patches)


def resolve_targets(
    workspace: Workspace, sources: Sequence[str], image: str | None, platform: str | None
) -> dict[str, Pin]:
    """By the name of each pin that is to move, what it is to become."""
    repo = workspace.repo
    wanted = {}
    for source in map(parse_source, sources):
        pin = pin_named(source.name, repo.pins_of(image) if image else repo.pins, image)
        if pin.name in wanted:
            raise UsageError(f"--to names the pin {pin.name} twice", hint="give each pin one new source")
        wanted[pin.name] = source._replace(name=pin.package)
    access = workspace.access
    pins = in_parallel(lambda source: resolve(access, source, base=workspace.start, platform=platform), wanted.values())
    return {name: pin._replace(name=name) for name, pin in zip(wanted, pins, strict=True)}


class MovePlan:
    """Forks are made in the repository's pending changes at once; the rest only by `stage`."""

    def __init__(
        self,
        workspace: Workspace,
        targets: Mapping[str, Pin],
        image: str | None = None,
        redirects: Sequence[Redirect] = (),
        decided: Mapping[str, Carried] | None = None,
    ) -> None:
        repo = workspace.repo
        self._workspace = workspace
        self.targets: dict[str, Pin] = {}
        self.moves: list[PinMove] = []
        for name, target in targets.items():
            is_shared = image and repo.images_using(name) != [image] and target.content != repo.pin(name).content
            pin = _fork(repo, name, image) if image and is_shared else repo.pin(name)
            self.targets[pin.name] = target._replace(name=pin.name)
            forked_from = name if is_shared else None
            self.moves.append(PinMove(pin.name, pin.package, _version(pin), _version(target), forked_from))
        self.images = images_using(repo, self.targets, image)
        self.restack = Restack(redirects, decided)
        self._warnings: list[str] = []
        for each in self.images:
            self._carry_image(each)

    @property
    def steps(self) -> list[Step]:
        return [step for step in self.restack.steps.values() if step.patch.pin in self.targets]

    def report(self) -> MoveReport:
        repo = self._workspace.repo
        results = []
        for step in self.steps:
            outcome, patch, _, notes, conflicts, *_ = step.carried
            data = patch and (repo.patch_bytes(patch.name) if patch == step.patch else render_patch(patch))
            results.append(
                PatchResult(step.patch.name, outcome, to_text(data) if patch and data else None, notes, conflicts)
            )
        unlisted = [x for x in repo.patch_files() if pin_of(x) in self.targets and not repo.images_using(x)]
        warnings = [*self._warnings, *(f"no series lists {name}, so it was not rebased" for name in unlisted)]
        return MoveReport(self.moves, self.images, results, list(dict.fromkeys(warnings)))

    def stage(self) -> None:
        repo = self._workspace.repo
        for step in self.steps:
            if step.carried.patch is None:
                repo.drop_patch(step.patch.name)
            elif step.carried.patch != step.patch:
                repo.write_patch(step.patch.name, render_patch(step.carried.patch))
        repo.pins.update(self.targets)
        update_tables(self._workspace, self.targets)
        for image in self.images:
            self._workspace.stack(image)  # as it will be read back, whatever the plan believed

    def _carry_image(self, image: str) -> None:
        workspace = self._workspace
        patches, pins = workspace.repo.patches(image), workspace.repo.pins_of(image)
        try:
            workspace.stack(image)
        except SeriesError as error:
            error.parts()[-1].hints.append(f"{image} must apply to its present pins before they can move")
            raise
        moved = {name: self.targets.get(name, pin) for name, pin in pins.items()}
        self.restack.add(image, patches, workspace.pristine(pins), workspace.pristine(moved, patches))
        for pin, requirement, other in unmet_requirements(workspace, moved.values()):
            flag = shlex.quote(f"{other.name}{requirement.specifier}")
            remedy = f"add --to {flag}"
            if other.name in self.targets:
                remedy = f"move the two to releases that go together, as with --to {pin.package}==VERSION"
            self._warnings.append(
                f"{pin.label} requires {requirement}, but {other.name} pins {other.version}; {remedy}"
            )


def images_using(repo: Repository, pins: Iterable[str], only: str | None) -> list[str]:
    return [only] if only else sorted({image for name in pins for image in repo.images_using(name)})


def _version(pin: Pin) -> str:
    return f"{pin.version} ({pin.source.partition(' @ ')[2]})" if pin.source else pin.version


def _fork(repo: Repository, name: str, image: str) -> Pin:
    """Give the image a pin of its own, with copies of its patches."""
    fork = checked_name("a pin", f"{name}-{image}")
    if fork in repo.pins or any(pin_of(patch) == fork for patch in repo.patch_files()):
        raise SeriesError(
            f"{image} would fork the pin {name} as {fork}, which exists already",
            hint=f"remove that pin and patches/{fork}/ first",
        )
    repo.pins[fork] = repo.pin(name)._replace(name=fork)
    series = repo.series(image)
    own = [patch for patch in series.patches if pin_of(patch) == name]
    for patch in own:
        series.rename(patch, fork + patch.removeprefix(name))
        repo.write_patch(fork + patch.removeprefix(name), repo.patch_bytes(patch))
    repo.write_series(image, series)
    for patch in own:
        if not repo.images_using(patch):
            repo.write_patch(patch, None)
    return repo.pins[fork]
