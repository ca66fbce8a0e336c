"""Everything that CI should know about a repository, found without writing to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from patchseries.core.formats.pins import PINS_FILE, Pin
from patchseries.errors import SeriesError, abridged
from patchseries.workspace.files_tables import files_table
from patchseries.workspace.lint import broken_python, unmet_requirements
from patchseries.workspace.workspace import Workspace


class CheckReport(NamedTuple):
    images: dict[str, bool]
    """Whether each one passed."""
    errors: list[SeriesError]
    warnings: list[str]


def check(workspace: Workspace, images: Sequence[str] = ()) -> CheckReport:
    with workspace.reading():
        repo = workspace.repo
        report = CheckReport({}, [], [])
        pins = {} if images else dict(repo.pins)
        for image in images or repo.images():
            before = len(report.errors)
            with _collecting(report.errors):
                pins |= repo.pins_of(image)
                _check_image(workspace, image, report)
            report.images[image] = len(report.errors) == before
        for pin in pins.values():
            with _collecting(report.errors):
                report.errors.extend(_stale_table(workspace, pin))
        if not images:
            with _collecting(report.errors):
                _check_use(workspace, report)
        # Images share patches and pins, so they can share a fault.
        errors = {(error.message, *error.details): error for error in report.errors}
        return report._replace(errors=list(errors.values()), warnings=list(dict.fromkeys(report.warnings)))


@contextmanager
def _collecting(errors: list[SeriesError]) -> Iterator[None]:
    try:
        yield
    except SeriesError as error:
        for part in error.parts():
            part.details = [detail for detail in part.details if detail != "nothing was changed"]
            errors.append(part)


def _check_image(workspace: Workspace, image: str, report: CheckReport) -> None:
    before = len(report.errors)
    for name in workspace.repo.series(image).patches:
        with _collecting(report.errors):
            workspace.repo.patch(name)
    if len(report.errors) > before:
        return
    stack = workspace.stack(image)
    step = workspace.stack(image, 0)
    for patch in stack.applied:
        if not patch.diffs:
            report.errors.append(
                SeriesError(f"{patch.name} has no diff", hint="write it and run `series refresh`, or delete it")
            )
        for error in step.trees[patch.pin].attempt(patch, only_once=True).errors:
            report.warnings.append(
                f"{patch.name}: {'; '.join(error.details)}; `series refresh` on this patch gives it more context"
            )
        step = step.push([patch])
    report.errors.extend(broken_python(stack))
    for pin, requirement, other in unmet_requirements(workspace, stack.pins.values()):
        report.warnings.append(f"{image}: {pin.label} requires {requirement}, but {other.name} pins {other.version}")


def _stale_table(workspace: Workspace, pin: Pin) -> Iterator[SeriesError]:
    table = files_table(workspace, pin)
    details = [f"{path}: not listed" for path in table if path not in pin.files]
    for path, digest in pin.files.items():
        if table.get(path) != digest:
            details.append(f"{path}: {'another digest' if path in table else 'no patch touches it'}")
    if details:
        yield SeriesError(
            f"{PINS_FILE}: the files table of {pin.name} is stale",
            details=abridged(details),
            hint="run `series pin sync`",
        )


def _check_use(workspace: Workspace, report: CheckReport) -> None:
    repo = workspace.repo
    used = {name for image in repo.images() for name in repo.series(image).patches}
    for name in repo.patch_files():
        if name not in used:
            report.errors.append(
                SeriesError(f"patches/{name} is unused: no series lists it", hint="add it to a series, or delete it")
            )
    for name in sorted(repo.pins.keys() - {name.partition("/")[0] for name in used}):
        report.warnings.append(f"no series uses the pin {name}")
