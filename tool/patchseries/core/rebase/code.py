"""A file as the rebase sees it: its non-blank lines without their indentation, and what encloses each."""

from __future__ import annotations

import keyword
import re
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

from patchseries.core.patch.match import Lines
from patchseries.core.patch.model import split_lines

_WORD = re.compile(rb"\w+")
_PLAIN_WORDS = frozenset(word.encode() for word in (*keyword.kwlist, "self", "const", "void", "int", "auto"))
_PYTHON_SCOPE = re.compile(rb"(?:async )?(?:def|class) (\w+)")
_OTHER_SCOPE = re.compile(rb"(?:struct|class|namespace) (\w+)|(?!(?:if|else|for|while|switch)\b)[^=(]*?(\w+)\(")
_NEVER_ENCLOSES = (b"#", b"//", b"/*", b"*", b")", b"]", b"{")
TELLING = 0.3
"""The weight from which a line is worth looking for."""
IMPORT = re.compile(rb"import \S|from \S+ import |#include")

Keys = tuple[bytes, ...]


def key_of(line: bytes) -> bytes:
    return line.strip() + b"\n"


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def words_of(key: bytes) -> set[bytes]:
    return set(_WORD.findall(key))


@lru_cache(maxsize=1 << 16)
def weight(key: bytes) -> float:
    """How much it says that this line stands somewhere: `)` says little, a long call much."""
    letters = sum(len(word) for word in _WORD.findall(key) if word not in _PLAIN_WORDS)
    return max(0.1, min(1.0, letters / 20)) * (0.5 if IMPORT.match(key) else 1)


class Code:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.lines = split_lines(data)
        self.rows = [number for number, line in enumerate(self.lines) if not line.isspace()]
        """The line number of each key."""
        self.keys = [key_of(self.lines[number]) for number in self.rows]
        self.index = Lines(self.keys)
        self.exact = Lines(self.lines)

    def key(self, at: int) -> bytes:
        return self.keys[at] if 0 <= at < len(self.keys) else b""

    def indent(self, at: int) -> bytes:
        return indent_of(self.lines[self.rows[at]]) if 0 <= at < len(self.rows) else b""

    def find(self, block: list[bytes], most: int | None = None) -> list[int]:
        return self.index.find(block, most or len(self.keys) + 1)

    def places_of(self, key: bytes, scope: Keys) -> list[int]:
        return [at for at in self.index.positions.get(key, ()) if self.enclosing[at][0] == scope]

    def place(self, start_line: int, end_line: int) -> Place:
        return Place(self, bisect_left(self.rows, start_line), bisect_left(self.rows, end_line))

    @cached_property
    def telling_keys(self) -> frozenset[bytes]:
        return frozenset(key for key in self.keys if len(key) > 12)

    @cached_property
    def enclosing(self) -> list[tuple[Keys, Keys]]:
        """For each key: the names of the definitions around it, and the lines that open its other blocks."""
        is_python = self.path.endswith((".py", ".pyi"))
        found = []
        opened: list[tuple[int, Keys, Keys]] = [(-1, (), ())]
        for at, key in enumerate(self.keys):
            depth = len(self.indent(at))
            if key.startswith(_NEVER_ENCLOSES):
                limit = depth + key.startswith((b")", b"]"))
                found.append(next(block for block in reversed(opened) if block[0] < limit)[1:])
                continue
            while opened[-1][0] >= depth:
                opened.pop()
            _, names, openers = opened[-1]
            found.append(opened[-1][1:])
            named = _PYTHON_SCOPE.match(key) if is_python else _OTHER_SCOPE.match(key) if depth <= 2 else None
            opened.append(
                (depth, (*names, named[named.lastindex or 0]), openers) if named else (depth, names, (*openers, key))
            )
        return found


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
        return self._enclosing[0]

    @property
    def openers(self) -> Keys:
        return self._enclosing[1]

    @property
    def line(self) -> int:
        """As an editor counts."""
        return self.code.rows[self.start] + 1 if self.start < len(self.code.rows) else len(self.code.lines) + 1

    @property
    def _enclosing(self) -> tuple[Keys, Keys]:
        at = self.start
        if self.is_gap and at and (at == len(self.code.keys) or self.code.indent(at - 1) > self.code.indent(at)):
            at -= 1
        return self.code.enclosing[at] if at < len(self.code.keys) else ((), ())

    def above(self, count: int) -> list[bytes]:
        """Nearest first."""
        return self.code.keys[max(self.start - count, 0) : self.start][::-1]

    def below(self, count: int) -> list[bytes]:
        return self.code.keys[self.end : self.end + count]

    def __str__(self) -> str:
        inside = b".".join(self.scope).decode("ascii")
        return f"{self.code.path}:{self.line}" + (f" (in {inside})" if inside else "")
