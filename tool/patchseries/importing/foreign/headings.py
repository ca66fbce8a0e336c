"""Hold a hunk's place against the definition that its `@@` line names."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from patchseries.languages.known import LANGUAGES, language_of
from patchseries.languages.lines import indent_of
from patchseries.model.patch.values import Hunk


class Definitions:
    """The classes and functions of one file."""

    def __init__(self, path: str, lines: Sequence[bytes]) -> None:
        self._lines, self._language = lines, language_of(path)

    def contradict(self, hunk: Hunk, at: int) -> bool:
        """Whether the hunk, if its old text begins at `at`, changes another definition than the one that it names.

        diff names the last definition above the hunk. That says nothing of a change in the next one, which the hunk's
        own lines then show, nor does a heading that is no definition.
        """
        heading, lines = hunk.heading.strip(), self._lines
        if not (name := self._name_in(heading)):
            return False
        # The heading may be cut short, or from before its signature changed.
        named = [row for row in self._names if lines[row].lstrip().startswith(heading)]
        named = named or [row for row, found in self._names.items() if found == name]
        change = hunk.edits(at)[0]
        shown = filter(self._name_in, lines[at : change.end])
        depth = max(map(self._depth, named), default=0)
        if any(len(indent_of(line)) <= depth for line in shown):
            return False
        above = max((row for row in named if row < change.start), default=None)
        return above is None or any(above < row < at and self._depth(row) <= self._depth(above) for row in self._names)

    @cached_property
    def _names(self) -> dict[int, bytes]:
        """By row."""
        return {row: name for row, line in enumerate(self._lines) if (name := self._name_in(line))}

    def _name_in(self, line: bytes) -> bytes:
        return self._language.defined_name(line) if self._language in LANGUAGES else b""

    def _depth(self, row: int) -> int:
        return len(indent_of(self._lines[row]))
