"""A Python file as the patches leave it, beside upstream's version: which lines are ours, and their syntax tree."""

from __future__ import annotations

import ast
import keyword
import re
import threading
import warnings
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from patchseries.core.patch.align import edits_between
from patchseries.core.syntax.outline import outline

_PARSING = threading.Lock()  # neither the warning filters nor Python 3.11's parser are safe in threads
_NEVER_GLOBAL = frozenset(word.encode() for word in (*keyword.kwlist, "self", "cls"))


class Change(NamedTuple):
    """A run of lines that the patches removed, and the run in its place. Both count from 1, and may be empty."""

    removed: range
    added: range


def parse(data: bytes) -> ast.Module | SyntaxError:
    try:
        with _PARSING, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(data)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:  # a null byte, or nesting beyond the parser's limit
        return SyntaxError(str(error))


@lru_cache(maxsize=16)
def whole_module(data: bytes) -> ast.Module | None:
    module = parse(data)
    return module if isinstance(module, ast.Module) else None


def words(data: bytes) -> set[bytes]:
    return set(re.findall(rb"[A-Za-z_\x80-\xff][\w\x80-\xff]*", data))


class EditedFile:
    """Make one with `edited_file`, so that series which patch a file alike share the work."""

    def __init__(self, upstream: bytes, patched: bytes) -> None:
        self.upstream, self.patched = upstream, patched
        self.upstream_lines, self.lines = upstream.splitlines(True), patched.splitlines(True)
        self.changes: list[Change] = []
        shift = 1
        for start, end, lines in edits_between(self.upstream_lines, self.lines):
            self.changes.append(Change(range(start + 1, end + 1), range(start + shift, start + shift + len(lines))))
            shift += len(lines) - (end - start)
        self.added_lines = {number for change in self.changes for number in change.added}

    def touches(self, first: int, last: int) -> bool:
        """Whether the patches added one of these lines, or removed a line between them."""
        return any(change.added.start <= last and first < change.added.stop for change in self.changes)

    def added_text(self, change: Change) -> bytes:
        return b"".join(self.lines[number - 1] for number in change.added)

    def removed_text(self, change: Change) -> bytes:
        return b"".join(self.upstream_lines[number - 1] for number in change.removed)

    @cached_property
    def module(self) -> ast.Module | None:
        """The patched file, less the bodies of functions that the patches cannot affect. None if it does not parse."""
        return self._outline(self.patched, self.lines, [change.added for change in self.changes])

    @cached_property
    def upstream_module(self) -> ast.Module | None:
        """Upstream's file, cut down in the same way."""
        return self._outline(self.upstream, self.upstream_lines, [change.removed for change in self.changes])

    def _outline(self, data: bytes, lines: list[bytes], changed: list[range]) -> ast.Module | None:
        offsets = [0, 0, *accumulate(map(len, lines))]
        spans = [(offsets[run.start], offsets[run.stop]) for run in changed]

        def keeps(start: int, end: int) -> bool:
            return (
                any(first <= end and start <= last for first, last in spans)
                or b"global " in data[start:end]
                or any(word in data[start:end] for word in self._lost_globals)
            )

        module = parse(outline(data, keeps))
        return module if isinstance(module, ast.Module) else whole_module(data)

    @cached_property
    def _lost_globals(self) -> set[bytes]:
        """Words that the patches may have unbound for the whole file, so that any function which uses one is affected.

        Removing `import *` gives the empty word, which every function holds.
        """
        lost = {
            word
            for change in self.changes
            for name in re.findall(rb"(?m)^\s*del\s(.*)", self.added_text(change))
            for word in words(name)
        }
        if any(change.removed for change in self.changes):
            outside_functions = outline(self.upstream, lambda start, end: False).splitlines(True)
            for change in self.changes:
                kept = zip(change.removed, outside_functions[change.removed.start - 1 :], strict=False)
                text = b"".join(line for number, line in kept if line == self.upstream_lines[number - 1])
                lost |= words(text) | ({b""} if re.search(rb"import\s*\*", text) else set())
                if b"global " in self.removed_text(change):
                    lost |= words(self.removed_text(change))
        return lost - _NEVER_GLOBAL


edited_file = lru_cache(maxsize=1024)(EditedFile)
