"""What the rebase needs to know of a programming language. `known.py` lists the ones there are."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from patchseries.languages.lines import Enclosure, indent_of, key_of

_NEVER_ENCLOSES = (b"#", b"//", b"/*", b"*", b")", b"]", b"{")


class Syntax(Protocol):
    """A file that has been read. Rows count from 0."""

    def describe_holder(self, row: int) -> str:
        """What a row stands in, such as "a call to `load`". Equal words mean the same kind of place."""

    def continues_statement(self, row: int) -> bool:
        """Whether a row goes on with the simple statement, or the head of a block, that an earlier row began."""


@dataclass(frozen=True)
class Language:
    suffixes: tuple[str, ...]
    comment: bytes
    """What begins a comment that ends with its line."""
    definition: re.Pattern[bytes]
    """Matches a line, without its indentation, that opens a class or function. The last group is the name."""
    deepest_definition: int | None
    """Where calls look like definitions: the indentation beyond which a match is a call."""
    code_of: Callable[[bytes], bytes]
    """Gives some whole statements without their comments and strings."""
    read: Callable[[bytes], Syntax | None]
    """Gives None for a file that it cannot read."""

    def defined_name(self, line: bytes) -> bytes:
        """The class or function that a line certainly opens, else nothing."""
        if self.deepest_definition is not None and (line[:1].isspace() or line.rstrip().endswith(b";")):
            return b""
        return self._name_in(line.lstrip()) if re.match(rb"\s*[A-Za-z_]", line) else b""

    def enclosures(self, lines: Sequence[bytes]) -> list[Enclosure]:
        """What stands around each of these non-blank lines, as far as their indentation shows."""
        found = []
        opened = [(-1, Enclosure())]
        for line in lines:
            key, depth = key_of(line), len(indent_of(line))
            if key.startswith(_NEVER_ENCLOSES):
                limit = depth + key.startswith((b")", b"]"))
                found.append(next(around for at, around in reversed(opened) if at < limit))
                continue
            while opened[-1][0] >= depth:
                opened.pop()
            found.append(opened[-1][1])
            scope, openers = found[-1]
            name = self._name_in(key) if self.deepest_definition is None or depth <= self.deepest_definition else b""
            opened.append((depth, Enclosure((*scope, name), openers) if name else Enclosure(scope, (*openers, key))))
        return found

    def _name_in(self, key: bytes) -> bytes:
        named = self.definition.match(key)
        return named[named.lastindex or 0] if named else b""
