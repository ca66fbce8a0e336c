"""Remembered answers: resolutions, redirects, and findings of the checks that were accepted as false."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from patchseries.conflicts.answer_lines import Record, content_of, read_records, write_records
from patchseries.conflicts.redirect_answers import RedirectAnswers
from patchseries.conflicts.resolutions import Resolutions
from patchseries.model.patch.values import (
    Patch,
    without_pin,
)


class _Acceptance(NamedTuple):
    """It overrules a check for all who share the file, so it holds only for what the person saw."""

    patches: list[str]
    finding: str
    release: str | None
    content: str | None
    """A digest of the patch's changed lines. Format 1 recorded neither this nor the release."""


class Answers:
    """Everything that is remembered. Patches are named without their pin, which a fork or a join changes."""

    def __init__(self, saved: bytes | None = None) -> None:
        """Raises ValueError, which names the line, if `saved` is not made of lines that `dump` gave."""
        records, self._saved_ids = read_records(saved or b"")
        by_kind: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            by_kind[record.pop("kind")].append(record)
        self.resolutions = Resolutions(by_kind["resolution"])
        self.redirects = RedirectAnswers(by_kind["move"])
        self._accepted = [_Acceptance(**record) for record in by_kind["accept"]]

    def dump(self) -> bytes:
        return write_records(self._records(), self._saved_ids)

    def _records(self) -> list[Record]:
        return [
            *(fields | {"kind": "resolution"} for fields in self.resolutions.records()),
            *(fields | {"kind": "move"} for fields in self.redirects.records()),
            *(each._asdict() | {"kind": "accept"} for each in self._accepted),
        ]

    @property
    def patches(self) -> set[str]:
        """The names, without their pin, of the patches that have an answer."""
        return {name for record in self._records() for name in record["patches"]}

    @property
    def disputed_patches(self) -> set[str]:
        """The patches with a conflict that two branches answered differently. Such a conflict is asked again."""
        return self.redirects.disputed_patches | self.resolutions.disputed_patches

    def forget_patch(self, name: str) -> None:
        """Forget every answer that has served a patch of this name."""
        self.resolutions.forget_patch(name)
        self.redirects.forget_patch(name)
        self.forget_accepted(name)

    def forget_accepted(self, name: str) -> None:
        self._accepted = [each for each in self._accepted if without_pin(name) not in each.patches]

    def accept(self, patch: Patch, release: str, findings: Iterable[str]) -> None:
        for finding in (each for each in findings if not self.is_accepted(patch, release, each)):
            self._accepted.append(_Acceptance([without_pin(patch.name)], finding, release, content_of(patch)))

    def is_accepted(self, patch: Patch, release: str, finding: str) -> bool:
        cases = (release, content_of(patch)), (None, None)
        return any(_Acceptance([without_pin(patch.name)], finding, *case) in self._accepted for case in cases)
