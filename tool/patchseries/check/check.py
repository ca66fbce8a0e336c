"""Everything that CI should know about a repository, found without writing to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

from patchseries.analysis.lint import broken_python, require_parsed, unmet_requirements, unparsed_warnings
from patchseries.error_codes import ErrorCode
from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError, abridged
from patchseries.model.finding import Finding, Place, warnings_in
from patchseries.model.patch.proof_field import command_of
from patchseries.model.patch.values import pin_of
from patchseries.model.pins import PINS_FILE, Pin
from patchseries.model.stack import Stack
from patchseries.repo.files_tables import files_table
from patchseries.repo.repository import Repository
from patchseries.repo.shared_patches import misplaced_hunks
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.parked import readable


@dataclass(frozen=True)
class CheckReport:
    """What `check` found."""

    images: dict[str, bool]
    """Whether each one passed."""
    errors: list[SeriesError]
    warnings: list[str]
    ok: bool = True
    """Whether there is no error."""
    findings: tuple[Finding, ...] = ()
    """The warnings, each with its code and place."""


def check(
    workspace: Workspace, images: Sequence[str] = (), *, quick: bool = False, pedantic: bool = False
) -> CheckReport:
    """Check that each series applies and leaves sound Python, and that nothing is stale or unused.

    `images` limits the check to those series and their pins. `quick` skips the type checker and the downloads that
    it needs. `pedantic` adds its warnings about values that may be None. What is wrong is returned, not raised.
    """
    if quick and pedantic:
        raise UsageError("--pedantic asks the type checker for more, and --quick skips it", hint="give one of them")
    with workspace.reading():
        repo = workspace.repo
        pins = {} if images else dict(repo.pins)
        names = list(dict.fromkeys(images or repo.images()))
        faults: dict[str, list[SeriesError]] = {image: [] for image in names}
        errors: list[SeriesError] = []
        warnings: list[Finding] = []

        # Images that list the same patches are checked once.
        alike: dict[tuple[str, ...], list[str]] = {}
        for image in names:
            with _collecting(faults[image]):
                pins |= repo.pins_of(image)
                alike.setdefault(tuple(repo.series(image).patches), []).append(image)
        stacks = {}
        for first, *others in alike.values():
            if stack := _applied(workspace, first, faults[first]):
                stacks[first] = stack
                warnings += _stack_warnings(workspace, [first, *others], stack)

        code_faults = {image: _code_faults(stack) for image, stack in stacks.items()}
        unchecked: list[SeriesError] = []
        if quick:
            warnings += [x for stack in stacks.values() for x in unparsed_warnings(stack, workspace.access.cache)]
        else:
            with _collecting(unchecked):
                warnings += _check_types(workspace, stacks, code_faults, pedantic=pedantic)
        for first, *others in alike.values():
            faults |= dict.fromkeys(others, faults[first])
            if first in code_faults:
                code_faults |= dict.fromkeys(others, code_faults[first])
        passed = {image: not (unchecked or faults[image] or code_faults.get(image)) for image in names}

        errors += unchecked
        errors += [error for own in faults.values() for error in own]
        errors += _with_affected_images(code_faults, is_one_of_many=len(repo.images()) > 1)
        for pin in pins.values():
            with _collecting(errors):
                errors.extend(_stale_table(workspace, pin))
        if not any(faults.values()):
            # A fault in an image that was not asked about is not this check's to report.
            with _collecting([] if images else errors):
                errors.extend(misplaced_hunks(workspace, {name for listed in alike for name in listed}))
        if not images:
            with _collecting(errors):
                _check_use(repo, errors, warnings)
        distinct = list({_identity(error): error for error in errors}.values())
        return CheckReport(passed, distinct, warnings_in(warnings), not distinct, tuple(dict.fromkeys(warnings)))


@contextmanager
def _collecting(errors: list[SeriesError]) -> Iterator[None]:
    """Add what the block raises to `errors`, and go on."""
    try:
        yield
    except SeriesError as error:
        for part in error.parts():
            part.details = [detail for detail in part.details if detail != NOTHING_CHANGED]
            errors.append(part)


def _identity(error: SeriesError) -> tuple[str, ...]:
    """Equal for a fault that several images have, through a patch or pin that they share."""
    return error.message, *error.details


def _applied(workspace: Workspace, image: str, errors: list[SeriesError]) -> Stack | None:
    """The image with all its patches, or None once `errors` says why they cannot be read or applied."""
    for name in workspace.repo.series(image).patches:
        with _collecting(errors):
            command_of(workspace.repo.patch(name))  # reads the patch, and then its Test-Command
    if not errors:
        with _collecting(errors):
            return workspace.stack(image)
    return None


def _stack_warnings(workspace: Workspace, images: list[str], stack: Stack) -> Iterator[Finding]:
    step = workspace.stack(images[0], 0)
    for patch in stack.applied:
        attempt = step.trees[patch.pin].attempt(patch, only_once=True)
        for error in attempt.errors:
            message = f"{patch.name}: {'; '.join(error.details)}; `series refresh` on this patch gives it more context"
            yield Finding("ambiguous-hunk", message, Place(patch=patch.name))
        step = step.push([patch]) if attempt.errors else step.with_patch(patch, attempt.changes)
    for pin, requirement, other in unmet_requirements(workspace, stack.pins.values()):
        message = f"{pin.label} requires {requirement}, but {other.name} pins {other.version}"
        yield from (Finding("unmet-requirement", f"{x}: {message}", Place(x, pin.name)) for x in images)


def _code_faults(stack: Stack) -> list[SeriesError]:
    hint = "write it and run `series refresh`, or delete it"
    empty = [SeriesError(f"{x.name} has no diff", hint=hint, code="empty-patch") for x in stack.applied if not x.diffs]
    return [*empty, *broken_python(stack)]


def _check_types(
    workspace: Workspace, stacks: dict[str, Stack], faults: dict[str, list[SeriesError]], *, pedantic: bool
) -> list[Finding]:
    """Add each image's certain crashes to `faults`, and give the type checker's other findings as warnings."""
    from patchseries.analysis.false_alarms import FIELD, false_alarms
    from patchseries.analysis.references import patch_findings

    overruled = {x for stack in stacks.values() for patch in stack.applied for x in false_alarms(patch)}
    findings, warnings = patch_findings(workspace, stacks), []
    for x in (x for x in findings if (x.place.patch, x.place.path, x.name) not in overruled):
        if x.severity == "error":
            optional = "if it is optional, put it in `try` with `except ImportError`; " * (x.code == "missing-import")
            hint = f"mend it; {optional}if the check is mistaken, add `{FIELD}: {x.place.path} {x.name}` to the header"
            message = f"{x.place.patch} leaves code that fails when it runs"
            error = SeriesError(message, details=[x.located], hint=hint, code=cast("ErrorCode", x.code))
            faults[str(x.place.image)].append(error)
        elif x.severity == "warning" or pedantic:
            warnings.append(x)
    for image, stack in stacks.items():
        with _collecting(faults[image]):
            require_parsed(stack, workspace.access.cache)
    for patch, path, name in sorted(overruled - {(x.place.patch, x.place.path, x.name) for x in findings}):
        message = f"{patch}: `{FIELD}: {path} {name}` overrules nothing"
        warnings.append(Finding("unused-false-alarm", message, Place(patch=patch, path=path), name=name))
    return warnings


def _with_affected_images(faults: dict[str, list[SeriesError]], *, is_one_of_many: bool) -> Iterator[SeriesError]:
    """Each distinct fault once, with the images that have it."""
    affected: dict[tuple[str, ...], tuple[SeriesError, list[str]]] = {}
    for image, errors in sorted(faults.items()):
        for error in errors:
            affected.setdefault(_identity(error), (error.copy(), []))[1].append(image)
    for error, images in affected.values():
        if is_one_of_many:
            error.details.append(f"this affects {', '.join(abridged(images))}")
        yield error


def _stale_table(workspace: Workspace, pin: Pin) -> Iterator[SeriesError]:
    table = files_table(workspace, pin)
    details = [f"{path}: not listed" for path in table if path not in pin.files]
    repo = workspace.repo
    parked = {name for image in repo.images_parking(pin.name) for name in repo.parked(image)}
    # Parking a patch is an edit by hand, which should not call for `pin sync`.
    spare = {path for name in parked if (patch := readable(repo, name)) for path in patch.paths} - table.keys()
    for path, digest in pin.files.items():
        if table.get(path) != digest and path not in spare:
            details.append(f"{path}: {'another digest' if path in table else 'no patch touches it'}")
    if details:
        yield SeriesError(
            f"{PINS_FILE}: the files table of {pin.name} is stale",
            details=abridged(details),
            hint="run `series pin sync`",
            code="stale-files-table",
        )


def _check_use(repo: Repository, errors: list[SeriesError], warnings: list[Finding]) -> None:
    """Report the patches and pins that no series lists or parks, and the files that no command reads."""
    if skipped := repo.skipped_files():
        message = f"skipped, since they are not named like a series or a patch: {', '.join(skipped)}"
        warnings.append(Finding("skipped-files", message))
    used = repo.used_patches()
    # A file that a listed symlink points at is in use.
    identities = set(map(repo.patch_identity, used))
    errors += [
        SeriesError(
            f"patches/{name} is unused: no series lists it",
            hint=f"add it to a series, park it there with the line `# {name}`, or delete it",
            code="unused-patch",
        )
        for name in repo.patch_files()
        if repo.patch_identity(name) not in identities
    ]
    spare = sorted(repo.pins.keys() - set(map(pin_of, used)))
    warnings += [Finding("unused-pin", f"no series uses the pin {name}", Place(pin=name)) for name in spare]
