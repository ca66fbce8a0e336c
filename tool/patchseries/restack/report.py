"""What a pin move or a merge reports. These are the shapes of its JSON."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.rebase.carry import Outcome
from patchseries.rebase.conflict import Conflict, ReasonCode
from patchseries.results import Extended


class _ReleasedPinMove(NamedTuple):
    pin: str
    package: str
    old: str
    new: str
    forked_from: str | None


class PinMove(Extended, _ReleasedPinMove):
    """One pin's old and new source."""

    joined: str | None = None
    """The pin that already had the new source, and that the images use from now on."""


class FileCount(NamedTuple):
    """What became of a patch's edits to one file."""

    path: str
    carried: int
    upstream: int
    conflicts: int


class _ReleasedPatchResult(NamedTuple):
    patch: str
    outcome: Outcome
    diff: str | None
    """The rebased patch; None if it was dropped or conflicts."""
    notes: tuple[str, ...]
    conflicts: tuple[Conflict, ...]


class PatchResult(Extended, _ReleasedPatchResult):
    """What became of one patch."""

    files: tuple[FileCount, ...] = ()
    """Empty where no edit had to be placed."""
    stored_as: str | None = None
    """Its new name, if its images joined another pin or were given a copy of their own."""
    explanation: tuple[str, ...] = ()
    """If asked for: the candidate places for each edit, and the evidence for each."""


class OpenConflict(NamedTuple):
    """A block of markers in the vendor folder, or a line there that a check found broken."""

    path: str
    line: int | None
    code: ReasonCode
    reason: str
    has_markers: bool


class _ReleasedWaiting(NamedTuple):
    patch: str
    folder: str
    files: list[str]


class Waiting(Extended, _ReleasedWaiting):
    """Where the first conflict is shown."""

    open: tuple[OpenConflict, ...] = ()


class _ReleasedMoveReport(NamedTuple):
    pins: list[PinMove]
    images: list[str]
    patches: list[PatchResult]
    warnings: list[str]
    written: bool = False
    waiting: Waiting | None = None


class MoveReport(Extended, _ReleasedMoveReport):
    """The result of `refresh --to`, of `--merge`, and of each way on from a conflict. A merge has no `pins`."""

    parked: tuple[PatchResult, ...] = ()
    """Patches that are commented out in their series. One that conflicts is left as it is, and stops nothing."""
    removed_pins: tuple[str, ...] = ()
    """Pins that no image uses once it has joined another."""
    notes: tuple[str, ...] = ()

    @property
    def has_conflicts(self) -> bool:
        return any(result.conflicts for result in self.patches)
