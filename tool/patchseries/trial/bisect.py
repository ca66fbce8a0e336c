"""`series bisect`: find the first patch with which a command fails."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patchseries.errors import SeriesError, UsageError, only_for
from patchseries.install.caches import as_in_wheel, caches_at_risk
from patchseries.install.guard_program import moved_caches
from patchseries.install.locate import Site
from patchseries.repo.workspace import Workspace
from patchseries.trial.bisect_targets import VendorTarget, install_target
from patchseries.trial.halving import Verdict, narrow

_CANNOT_TEST = 125
_STANDARD_ERROR = 2


@dataclass(frozen=True)
class BisectStep:
    """One run of the command, and its exit status."""

    until: str | None
    """The last patch that was applied; None if none was."""
    status: int
    verdict: Verdict


@dataclass(frozen=True)
class Bisected:
    """The patch that makes the command fail, and the runs that showed it."""

    image: str
    first_bad: str | None
    """None if skipped states leave several candidates."""
    candidates: list[str]
    steps: list[BisectStep]


def bisect(
    workspace: Workspace,
    image: str | None,
    command: Sequence[str],
    *,
    installed: bool = False,
    site: str | None = None,
    python: str | None = None,
    allow_drift: bool = False,
    allow_prebuilt: bool = False,
    on_top: bool = False,
) -> Bisected:
    """Run a command on longer and shorter beginnings of the series, then put the target back as it was.

    The command must fail with the whole series and pass with no patch; both are tried. As for `git bisect run`, its
    status 0 means good, 125 that this state cannot be tested, any other up to 127 bad, and a higher one stops it all.

    Args:
        image: None for the current folder's, or the only one.
        command: The program and its arguments. It runs in the workspace's start folder, and prints to standard error.
        installed: Work on this interpreter's packages. By default the target is vendor/IMAGE/.
        site: Work on the packages in this folder.
        python: Work on that interpreter's packages.
        allow_drift, allow_prebuilt, on_top: As for `apply_installed`.
    """
    if not command or isinstance(command, str):
        raise UsageError("bisect needs a command, as a list of words", hint="write `series bisect IMAGE -- COMMAND`")
    switches = {"allow_drift": allow_drift, "allow_prebuilt": allow_prebuilt, "on_top": on_top}
    is_install = installed or site is not None or python is not None
    flags = {"--allow-drift": allow_drift, "--allow-prebuilt": allow_prebuilt, "--on-top": on_top}
    only_for("installed packages, as with --installed or --site DIR", is_install, flags)
    with workspace.reading():
        image = workspace.image(image)
        patches, pins = workspace.repo.patches(image), workspace.repo.pins_of(image)
        if not any(patch.diffs for patch in patches):
            raise SeriesError(f"{image} has no patch to blame", hint="name another image")
        if is_install:
            target = install_target(workspace, image, Site.find(folder=site, python=python), command, switches)
        else:
            target = VendorTarget(workspace, image)
    names = [patch.name for patch in patches]
    caches = caches_at_risk([as_in_wheel(pins[patch.pin].package, path) for patch in patches for path in patch.paths])
    steps = []

    def test(count: int) -> Verdict:
        fingerprint, environment = target.hold(count)
        # A vendor folder has no guard, and neither has an install in the state with no patch.
        moved = moved_caches([cache.variable for cache in caches], fingerprint, environment)
        with workspace.reporter.working(None):
            status = _run(command, workspace.start, {**environment, **moved, "PYTHONDONTWRITEBYTECODE": "1"})
        verdict: Verdict = "good" if status == 0 else "skip" if status == _CANNOT_TEST else "bad"
        steps.append(BisectStep(names[count - 1] if count else None, status, verdict))
        workspace.reporter.note(f"{verdict}: " + (f"up to {names[count - 1]}" if count else "no patch"))
        return verdict

    try:
        if test(len(names)) == "good":
            raise SeriesError(
                "the command passes with the whole series, so no patch is to blame",
                hint="give a command that fails where the fault shows, and check that it imports the patched code",
                code="nothing-bad",
            )
        if test(0) == "bad":
            raise SeriesError(
                f"the command fails with no patch applied too (status {steps[-1].status})",
                hint="the fault is in upstream, the command or an edit by hand; give a command that passes unpatched",
                code="nothing-good",
            )
        good, bad = narrow(0, len(names), test)
    finally:
        target.restore()
    # An end that could not be tested is only assumed to be good or bad, which is no ground for blaming a patch.
    if not {"good", "bad"} <= {step.verdict for step in steps}:
        raise SeriesError(
            "of the states that could be tested, the command passed in none or failed in none",
            hint=f"make it exit with {_CANNOT_TEST} less often",
            code="nothing-tested",
        )
    return Bisected(image, names[good] if bad == good + 1 else None, names[good:bad], steps)


def _run(command: Sequence[str], folder: Path, environment: dict[str, str]) -> int:
    try:
        status = subprocess.run(command, cwd=folder, env=environment, stdout=_STANDARD_ERROR).returncode
    except OSError as error:
        raise SeriesError(f"cannot run {command[0]}: {error.strerror}", hint="check the words after --") from None
    if not 0 <= status < 128:
        raise SeriesError(
            f"the command was killed by signal {-status}" if status < 0 else f"the command exited with {status}",
            details=["that stops the search, as it stops `git bisect run`"],
            hint="if a crash is the fault, make it status 1, as in `sh -c 'COMMAND || exit 1'`",
            code="bisect-stopped",
        )
    return status
