"""What `status`, `apply` and `revert` say of any target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from patchseries.model.finding import Finding, notes_in

State = Literal["pristine", "applied", "outdated", "partial", "drifted"]


@dataclass(frozen=True)
class AppliedSeries:
    """One series that an install carries, as its receipts tell."""

    image: str
    patches: list[str]
    left_out: list[str]


@dataclass(frozen=True)
class Status:
    """How a vendor folder or an install compares with a series."""

    image: str
    state: State
    fingerprint: str
    """Of the files that the applied patches touch, as they now are."""
    locations: list[str]
    notes: list[str] = field(init=False)
    series: Sequence[AppliedSeries] = ()
    """Every series on the install, the lowest first. Empty for a vendor folder."""
    edited: Sequence[str] = ()
    """The files that were changed after the series was applied."""
    findings: Sequence[Finding] = ()
    """The notes, each with its code and place."""

    def __post_init__(self) -> None:
        vars(self).update(notes=notes_in(self.findings))


@dataclass(frozen=True)
class Written:
    """What `apply` or `revert` changed."""

    image: str
    locations: list[str]
    files: list[str]
    """The files that were patched or restored; empty if there was nothing to do."""
    fingerprint: str
    left_out: Sequence[str] = ()
    """The patches that `without` and `until` kept from being applied."""
    caches: Sequence[str] = ()
    """The cache folders that may still hold code compiled from these files as they were before."""
