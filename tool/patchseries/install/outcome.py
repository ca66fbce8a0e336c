"""What `status`, `apply` and `revert` say of any target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from patchseries.results import Extended

State = Literal["pristine", "applied", "outdated", "partial", "drifted"]


class AppliedSeries(NamedTuple):
    """One series that an install carries, as its receipts tell."""

    image: str
    patches: list[str]
    left_out: list[str]


class _ReleasedStatus(NamedTuple):
    image: str
    state: State
    fingerprint: str
    """Of the files that the applied patches touch, as they now are."""
    locations: list[str]
    notes: list[str]


class Status(Extended, _ReleasedStatus):
    """How a vendor folder or an install compares with a series."""

    series: Sequence[AppliedSeries] = ()
    """Every series on the install, the lowest first. Empty for a vendor folder."""
    edited: Sequence[str] = ()
    """The files that were changed after the series was applied."""


class _ReleasedWritten(NamedTuple):
    image: str
    locations: list[str]
    files: list[str]
    """The files that were patched or restored; empty if there was nothing to do."""
    fingerprint: str


class Written(Extended, _ReleasedWritten):
    """What `apply` or `revert` changed."""

    left_out: Sequence[str] = ()
    """The patches that `without` and `until` kept from being applied."""
    caches: Sequence[str] = ()
    """The cache folders that may still hold code compiled from these files as they were before."""
