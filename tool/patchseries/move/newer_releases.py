"""List the releases that a pin could move to, and try one, for `outlook` and --as-far-as-clean."""

from __future__ import annotations

from dataclasses import replace

from packaging.version import InvalidVersion, Version

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import public_version
from patchseries.model.pins import Pin
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.pin_move import MovePlan
from patchseries.restack.step import Request
from patchseries.restack.tester import Tester
from patchseries.restack.waiting.answers_file import load_answers
from patchseries.restack.waiting.state import MoveState
from patchseries.upstream.wheels.release import final_releases, preview_release


def newer_versions(workspace: Workspace, pin: Pin) -> list[str]:
    """The final releases on the index that are newer than the pin, oldest first."""
    try:
        current = Version(public_version(pin.version))
    except InvalidVersion:
        raise SeriesError(
            f"{pin.label} cannot be compared with releases",
            hint="try one with `series refresh --to SOURCE --dry-run`",
            code="not-a-version",
        ) from None
    versions = final_releases(workspace.access, pin)
    return [str(version) for version in versions if version > current and not version.local]


def release_to_try(workspace: Workspace, pin: Pin, version: str) -> Pin:
    return replace(preview_release(workspace.access, pin.package, version, previous=pin), name=pin.name)


def try_move(workspace: Workspace, state: MoveState, tester: Tester | None) -> MovePlan:
    """Plan a move, and leave behind neither the pins that it forks nor the new releases' files in memory."""
    try:
        return MovePlan(workspace, state, load_answers(workspace), Request(tester=tester))
    finally:
        workspace.repo.forget_changes()
        for target in state.targets.values():
            workspace.forget_tree(target)
