"""Why a patch could not be carried, as reports and the JSON show it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

ReasonCode = Literal[
    "upstream-changed",
    "upstream-fixed",
    "code-gone",
    "file-gone",
    "became-package",
    "several-places",
    "uncertain-place",
    "both-created",
    "broken-reference",
    "broken-code",
    "shared-patch",
    "platform-differs",
    "test-failed",
]


@dataclass(frozen=True)
class Location:
    """A place in the new release that a conflict concerns."""

    path: str
    line: int | None
    scope: str = ""
    """The dotted name of the class or function around it."""
    changed: bool = False
    """Whether its text differs from what the patch was written for."""


@dataclass(frozen=True)
class Commit:
    """A commit of upstream's that one of the two releases has and the other lacks."""

    commit: str
    subject: str
    pull_request: int | None
    only_in_old: bool = False
    """Whether it is the new release that lacks it, as with a fix on the old one's branch."""
    diff: tuple[str, ...] = ()
    """The part of its diff that concerns a conflict."""

    def __str__(self) -> str:
        return f"{self.commit[:10]} {self.subject}" + " [only in the old release]" * self.only_in_old


@dataclass(frozen=True)
class Conflict:
    """One edit or file of a patch that needs a person."""

    path: str
    line: int | None
    """In the old file."""
    reason: str
    places: tuple[str, ...] = ()
    moves: tuple[str, ...] = ()
    """Each is a value for --move that would settle it."""
    code: ReasonCode = "upstream-changed"
    locations: tuple[Location, ...] = ()
    """The structured form of `places`."""
    upstream_change: tuple[str, ...] = ()
    """What upstream did there, as a few lines of diff from the old release to the new."""
    commits: tuple[Commit, ...] = ()
    """If the pin has a history: the commits that changed those lines, oldest first."""
