"""The one record for anything that a check, a move or a review has found and reports without raising it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

Severity = Literal["error", "warning", "pedantic", "note"]

FindingCode = Literal[
    # Patched code
    "broken-code",
    "missing-import",
    "broken-reference",
    "guarded-reference",
    "not-checked",
    "unused-false-alarm",
    # A repository
    "ambiguous-hunk",
    "unmet-requirement",
    "skipped-files",
    "unused-pin",
    "unused-patch",
    # A move or a review
    "parked-not-carried",
    "no-patch-left",
    "answers-reused",
    "stopped-short",
    "no-history",
    "context-only",
    "tests-not-run",
    # One patch in a move
    "moved",
    "merged-by-syntax",
    "already-upstream",
    "retired-by-header",
    "resolved",
    "accepted",
    "before-resolution",
    "judged-without",
    "pull-request-merged",
    "test-passed",
    "test-not-judged",
    "retired-by-test",
    "no-longer-needed",
    "weak-test",
    "header-disputed",
    # The state of a vendor folder or an install
    "edited",
    "not-patched",
    "not-pinned",
    "other-release",
    "other-revision",
    "other-series",
    "left-out",
    "not-asked-for",
    "interrupted",
    "guard-missing",
    "prebuilt-modules",
    "own-cache",
    "conflict-waits",
]
"""The manual gives their meanings, and a test keeps the two lists equal."""


@dataclass(frozen=True)
class Place:
    """What a finding is about. A part that does not apply is None."""

    image: str | None = None
    pin: str | None = None
    patch: str | None = None
    path: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Finding:
    """Something that was found. `str()` gives its entry in a result's `warnings` or `notes`."""

    code: FindingCode
    message: str
    """It names its own subject, except in a check's finding at a line. That one stays equal when the line moves."""
    place: Place = Place()
    severity: Severity = "warning"
    name: str = ""
    """For a reference: the module, attribute, keyword or function that the code refers to."""
    detail: str = ""
    """A clause that follows the message, such as what upstream has in the name's place."""

    def __str__(self) -> str:
        if self.place.line is None or self.severity == "note":
            return self.text
        return ": ".join(filter(None, (self.place.patch, self.located)))

    @property
    def text(self) -> str:
        return "; ".join(filter(None, (self.message, self.detail)))

    @property
    def located(self) -> str:
        """The text after its file and line, for a list under the patch's name."""
        return f"{self.place.path}:{self.place.line}: {self.text}"

    def at(self, **parts: Any) -> Finding:
        """The same finding, with these parts of its place."""
        return replace(self, place=replace(self.place, **parts))


def note(code: FindingCode, message: str, **place: Any) -> Finding:
    return Finding(code, message, Place(**place), "note")


def about_files(code: FindingCode, paths: Iterable[str], predicate: str) -> list[Finding]:
    return [note(code, f"{path} {predicate}", path=path) for path in paths]


def warnings_in(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(str(x) for x in findings if x.severity != "note"))


def notes_in(findings: Iterable[Finding]) -> list[str]:
    return [str(x) for x in findings if x.severity == "note"]
