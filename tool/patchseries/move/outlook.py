"""`series outlook`: how far can each pin move, and what will it cost?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from patchseries.disk.threads import in_background
from patchseries.errors import SeriesError, UsageError, abridged, at_most_one
from patchseries.languages.python.language import PYTHON
from patchseries.model.finding import Finding, notes_in
from patchseries.model.patch.values import pin_of
from patchseries.model.pins import Pin, pin_named
from patchseries.move.newer_releases import newer_versions, release_to_try, try_move
from patchseries.proving.runner import DEFAULT_SECONDS
from patchseries.rebase.carry import Outcome
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.redirects import Redirect, parse_redirects
from patchseries.repo.workspace import Workspace
from patchseries.restack.tester import Tester, tester_if
from patchseries.restack.waiting.state import MoveState

_DECIDING = (
    "answers-reused",
    "retired-by-header",
    "retired-by-test",
    "header-disputed",
    "no-longer-needed",
    "weak-test",
    "test-not-judged",
)


@dataclass(frozen=True)
class ReleaseOutlook:
    """What a move to one release would do."""

    version: str
    outcomes: dict[str, Outcome]
    """By patch."""
    warnings: list[str]
    reasons: Mapping[str, list[ReasonCode]] = field(default_factory=dict)
    """By patch that conflicts, its reason codes."""
    notes: Mapping[str, list[str]] = field(default_factory=dict)
    """By patch whose header, test or remembered answers decided its outcome, the notes that say so."""
    findings: tuple[Finding, ...] = ()
    """The warnings and those notes, each with its code and place."""


@dataclass(frozen=True)
class PinOutlook:
    """How the patches of one pin fare in each newer release."""

    pin: str
    package: str
    version: str
    patches: list[str]
    releases: list[ReleaseOutlook]
    newest_clean: str | None
    """The newest release to which the pin moves with no conflict."""


@dataclass(frozen=True)
class OutlookList:
    """An entry for each pin that was tried."""

    pins: list[PinOutlook]


def outlook(
    workspace: Workspace,
    pin: str | None = None,
    *,
    images: Sequence[str] = (),
    newest: int | None = None,
    moves: Sequence[str] = (),
    quick: bool = False,
    test: bool = False,
    test_timeout: float = DEFAULT_SECONDS,
) -> OutlookList:
    """Try each patch against each newer final release on the index, and change nothing.

    `pin` limits this to one pin, `images` to their pins, and `newest` to so many releases. `moves` are values of
    --move, each used in the releases that it fits. `quick` skips the type checker. `test` and `test_timeout` are as for
    `move`.
    """
    if newest is not None and newest < 1:
        raise UsageError(f"--newest {newest} leaves no release to try", hint="give 1 or more")
    at_most_one({"PIN": pin, "-s": images})
    unused, tester = set(parse_redirects(moves)), tester_if(test, workspace, test_timeout)
    with workspace.reading():
        repo = workspace.repo
        used = workspace.pins_used_by(images or repo.images()) if not pin else []
        pins = [pin_named(pin, repo.pins)] if pin else [x for x in repo.pins.values() if x.name in used]
        for each in pins if images else ():
            if others := sorted(set(repo.images_using(each.name)).difference(map(workspace.image, images))):
                sharing = ", ".join(abridged(others))
                workspace.reporter.note(f"the pin {each.name} is shared, so the patches of {sharing} are tried too")
        touched = {path for each in pins for name in _patches_of(workspace, each) for path in repo.patch(name).paths}
        for redirect in (redirect for redirect in unused if redirect.old not in touched):
            raise SeriesError(
                f"--move {redirect} fits no change: no patch touches {redirect.old}",
                hint="spell OLD as `series files` lists it",
                code="unused-redirect",
            )
        options = MoveState.start({}, [], moves, quick=quick, joins=False)
        to_try = [(x, y) for x in pins for y in _versions_to_try(workspace, x, is_named=bool(pin))[-(newest or 0) :]]
        checks_types = not quick and any(path.endswith(PYTHON.suffixes) for path in touched)
        tried: dict[str, list[ReleaseOutlook]] = {each.name: [] for each in pins}
        with in_background(lambda job: _fetched(workspace, *job, checks_types), to_try) as targets:
            for each, version in to_try:
                workspace.reporter.note(f"trying {each.package} {version}")
                tried[each.name].append(_try_release(workspace, next(targets), options, unused, tester))
        found = []
        for each, releases in zip(pins, tried.values(), strict=True):
            clean = [release.version for release in releases if "conflict" not in release.outcomes.values()]
            patches = _patches_of(workspace, each)
            found.append(
                PinOutlook(each.name, each.package, each.version, patches, releases, clean[-1] if clean else None)
            )
        for redirect in sorted(unused, key=str):
            workspace.reporter.warn(f"--move {redirect} fits no change in any release that was tried")
        if tester and not tester.runs and any(each.releases for each in found):
            workspace.reporter.warn("no test ran: no patch that was tried has a Test-Command")
        return OutlookList(found)


def _patches_of(workspace: Workspace, pin: Pin) -> list[str]:
    names = [name for image in workspace.repo.images_using(pin.name) for name in workspace.repo.series(image).patches]
    return [name for name in dict.fromkeys(names) if pin_of(name) == pin.name]


def _fetched(workspace: Workspace, pin: Pin, version: str, checks_types: bool) -> Pin:
    """The release's pin, with the files that the type checker will read already in the cache."""
    tree = workspace.tree(target := release_to_try(workspace, pin, version))
    if checks_types:
        with suppress(SeriesError):  # a file that is needed after all is asked for again, and refused then
            tree.fill_cache(path for path in tree.entries if path.endswith(PYTHON.suffixes))
    return target


def _try_release(
    workspace: Workspace, target: Pin, options: MoveState, unused: set[Redirect], tester: Tester | None
) -> ReleaseOutlook:
    """Plan the move of a pin to `target`. The redirects that it used are taken out of `unused`."""
    plan = try_move(workspace, options._replace(targets={target.name: target}), tester)
    report = plan.report()
    unused -= plan.rebase.carrier.used_redirects
    deciding = {
        result.patch: notes
        for result in report.patches
        if (notes := [x for x in result.findings if x.code in _DECIDING])
    }
    warnings = (x for x in report.findings if x.severity != "note")
    return ReleaseOutlook(
        target.version,
        {result.patch: result.outcome for result in report.patches},
        report.warnings,
        reasons={x.patch: list(dict.fromkeys(y.code for y in x.conflicts)) for x in report.patches if x.conflicts},
        notes={patch: notes_in(notes) for patch, notes in deciding.items()},
        findings=(*warnings, *(x for notes in deciding.values() for x in notes)),
    )


def _versions_to_try(workspace: Workspace, pin: Pin, *, is_named: bool) -> list[str]:
    try:
        return newer_versions(workspace, pin)
    except SeriesError as error:
        is_fork = not is_named and pin.source and workspace.access.is_online  # a fork need not be on any index
        if error.code != "not-a-version" and not is_fork:
            raise
        workspace.reporter.warn(f"{pin.name}: {error.message}")
        return []
