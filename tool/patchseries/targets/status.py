"""What `status` and `apply` say of any target."""

from __future__ import annotations

from typing import Literal, NamedTuple

State = Literal["pristine", "applied", "outdated", "partial", "drifted"]


class Status(NamedTuple):
    image: str
    state: State
    fingerprint: str
    """Of the files that the series touches, as they now are."""
    locations: list[str]
    notes: list[str]


class Written(NamedTuple):
    image: str
    locations: list[str]
    files: list[str]
    """The files that were patched or restored; empty if there was nothing to do."""
    fingerprint: str
