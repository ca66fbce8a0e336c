"""A file as the line matcher sees it: its non-blank lines without their indentation, and what encloses each."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

from patchseries.languages.known import language_of
from patchseries.languages.language import Syntax
from patchseries.languages.lines import Enclosure, Keys, indent_of, is_import, names_in, words_of
from patchseries.languages.python.parsed import PythonFile
from patchseries.model.patch.match import Lines, splice
from patchseries.model.patch.values import Edit, split_lines, to_text
from patchseries.rebase.thresholds import Thresholds


@lru_cache(maxsize=1 << 16)
def weight(key: bytes) -> float:
    """How much it says that this line stands somewhere: `)` says nothing, a long call much."""
    share = sum(map(len, names_in(key))) / Thresholds.letters_for_full_weight
    return min(1.0, share) * (Thresholds.import_weight if is_import(key) else 1)


def is_telling(key: bytes) -> bool:
    """Whether a line is distinctive enough to be worth looking for."""
    return weight(key) >= Thresholds.telling_weight


class Code:
    """A *key* is a non-blank line without its indentation. `at` counts keys, and a row counts lines, both from 0."""

    def __init__(self, path: str, data: bytes, edited_from: tuple[Code, Sequence[Edit]] | None = None) -> None:
        self.path, self.data, self.language = path, data, language_of(path)
        self._edited_from = edited_from
        self._enclosures: dict[int, Enclosure] = {}

    @cached_property
    def lines(self) -> list[bytes]:
        return split_lines(self.data)

    @cached_property
    def rows(self) -> list[int]:
        """The row of each key."""
        return [row for row, line in enumerate(self.lines) if not line.isspace()]

    @cached_property
    def keys(self) -> list[bytes]:
        return [key + b"\n" for key in map(bytes.strip, self.data.split(b"\n")) if key]

    @cached_property
    def index(self) -> Lines:
        return Lines(self.keys)

    @cached_property
    def exact(self) -> Lines:
        return Lines(self.lines)

    @cached_property
    def syntax(self) -> Syntax | None:
        base, edits = self._edited_from or (None, ())
        return base.python.edited(edits).if_valid() if base and base.python else self.language.read(self.data)

    @property
    def python(self) -> PythonFile | None:
        """Its syntax tree, if it is Python and parses."""
        return self.syntax if isinstance(self.syntax, PythonFile) else None

    @cached_property
    def long_keys(self) -> frozenset[bytes]:
        return frozenset(key for key in self.keys if len(key) > Thresholds.shortest_kinship_line)

    @cached_property
    def import_words(self) -> set[bytes]:
        return words_of(b"".join(key for key in self.keys if is_import(key)))

    def edited(self, edits: Sequence[Edit]) -> Code:
        return Code(self.path, splice(self.lines, edits), (self, edits))

    def key(self, at: int) -> bytes:
        return self.keys[at] if 0 <= at < len(self.keys) else b""

    def row(self, at: int) -> int:
        return self.rows[at] if at < len(self.rows) else len(self.lines)

    def indent(self, at: int) -> bytes:
        return indent_of(self.lines[self.rows[at]]) if 0 <= at < len(self.rows) else b""

    def find(self, block: list[bytes], most: int | None = None) -> list[int]:
        return self.index.find(block, most or len(self.keys) + 1)

    def places_of(self, key: bytes, scope: Keys) -> list[int]:
        return [at for at in self.index.positions.get(key, ()) if self.enclosure(at).scope == scope]

    def place(self, start_row: int, end_row: int) -> Place:
        return Place(self, bisect_left(self.rows, start_row), bisect_left(self.rows, end_row))

    def holder(self, row: int) -> str | None:
        """What a row stands in, such as "a call to `load`". None if the file's language cannot be read."""
        return self.syntax.describe_holder(row) if self.syntax else None

    def continues_statement(self, row: int) -> bool:
        """Whether a row goes on with a statement from the row above. Never, if the file's language cannot be read."""
        return bool(0 < row < len(self.lines) and self.syntax and self.syntax.continues_statement(row))

    def enclosure(self, at: int) -> Enclosure:
        """The definitions and blocks around a key."""
        if at >= len(self.rows):
            return Enclosure()
        if at not in self._enclosures and self.python:
            self._enclosures[at] = self.python.enclosure(self.rows[at])
        elif at not in self._enclosures:
            found = self.language.enclosures([self.lines[row] for row in self.rows])
            self._enclosures = dict(enumerate(found))
        return self._enclosures[at]


_in_use: WeakValueDictionary[tuple[str, bytes], Code] = WeakValueDictionary()


@lru_cache(maxsize=256)
def code_of(path: str, data: bytes) -> Code:
    """Codes are compared by identity, so one that is still in use is given again even once it has left the cache."""
    return _in_use.get((path, data)) or _in_use.setdefault((path, data), Code(path, data))


class Place(NamedTuple):
    """The keys from `start` up to `end`; where the two are equal, the gap above `start`."""

    code: Code
    start: int
    end: int
    intact: bool = True
    """False where only the surroundings are those that were looked for."""

    @property
    def is_gap(self) -> bool:
        return self.start == self.end

    @property
    def text(self) -> list[bytes]:
        """What identifies it: its own lines, or a gap's two neighbours."""
        if self.is_gap:
            return [self.code.key(self.start - 1), self.code.key(self.start)]
        return self.code.keys[self.start : self.end]

    @property
    def scope(self) -> Keys:
        return self._enclosure.scope

    @property
    def scope_name(self) -> str:
        return to_text(b".".join(self.scope))

    @property
    def openers(self) -> Keys:
        return self._enclosure.openers

    @property
    def line(self) -> int:
        """As an editor counts."""
        return self.code.row(self.start) + 1

    @property
    def _enclosure(self) -> Enclosure:
        at = self.start
        if self.is_gap and at and (at == len(self.code.keys) or self.code.indent(at - 1) > self.code.indent(at)):
            at -= 1
        return self.code.enclosure(at)

    def changed(self) -> Place:
        """The same place, marked as not having the text that was looked for."""
        return self._replace(intact=False)

    def above(self, count: int) -> list[bytes]:
        """Nearest first."""
        return self.code.keys[max(self.start - count, 0) : self.start][::-1]

    def below(self, count: int) -> list[bytes]:
        return self.code.keys[self.end : self.end + count]

    def __str__(self) -> str:
        return f"{self.code.path}:{self.line}" + (f" (in {self.scope_name})" if self.scope else "")
