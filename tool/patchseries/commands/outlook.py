"""How far can each pin move, and what will it cost?"""

from __future__ import annotations

from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from patchseries.core.formats.metadata import public_version
from patchseries.core.formats.pins import Pin, pin_named
from patchseries.core.patch.model import pin_of
from patchseries.core.rebase.carry import Outcome
from patchseries.errors import SeriesError
from patchseries.sources.kinds import preview_release
from patchseries.workspace.move_plan import MovePlan
from patchseries.workspace.workspace import Workspace


class ReleaseOutlook(NamedTuple):
    version: str
    outcomes: dict[str, Outcome]
    """By patch."""
    warnings: list[str]


class PinOutlook(NamedTuple):
    pin: str
    package: str
    version: str
    patches: list[str]
    releases: list[ReleaseOutlook]
    newest_clean: str | None
    """The newest release to which the pin moves with no conflict."""


def outlook(workspace: Workspace, pin: str | None = None, *, newest: int | None = None) -> list[PinOutlook]:
    """Each patch against each newer final release on the index, or only the `newest` so many."""
    with workspace.reading():
        repo = workspace.repo
        if pin is not None:
            return [_of_pin(workspace, pin_named(pin, repo.pins), newest, is_named=True)]
        return [_of_pin(workspace, each, newest) for each in repo.pins.values() if repo.images_using(each.name)]


def _of_pin(workspace: Workspace, pin: Pin, newest: int | None, *, is_named: bool = False) -> PinOutlook:
    repo = workspace.repo
    names = [name for image in repo.images_using(pin.name) for name in repo.series(image).patches]
    releases = []
    for version in _newer_versions(workspace, pin, is_named)[-(newest or 0) :]:
        workspace.reporter.note(f"trying {pin.package} {version}")
        target = preview_release(workspace.access, pin.package, version)._replace(name=pin.name)
        report = MovePlan(workspace, {pin.name: target}).report()
        releases.append(ReleaseOutlook(version, {x.patch: x.outcome for x in report.patches}, report.warnings))
        workspace.forget_tree(target)
    clean = [release.version for release in releases if "conflict" not in release.outcomes.values()]
    patches = [name for name in dict.fromkeys(names) if pin_of(name) == pin.name]
    return PinOutlook(pin.name, pin.package, pin.version, patches, releases, clean[-1] if clean else None)


def _newer_versions(workspace: Workspace, pin: Pin, is_named: bool) -> list[str]:
    try:
        current = Version(public_version(pin.version))
        versions = workspace.access.index(f"the list of {pin.package}'s releases").final_releases(pin.package)
    except InvalidVersion:
        workspace.reporter.warn(f"{pin.label} cannot be compared with releases; try `refresh --to ... --dry-run`")
        return []
    except SeriesError as error:
        if is_named or not pin.source or not workspace.access.is_online:
            raise
        workspace.reporter.warn(f"{pin.name}: {error.message}")  # a fork need not be on any index
        return []
    return [str(version) for version in versions if version > current and not version.local]
