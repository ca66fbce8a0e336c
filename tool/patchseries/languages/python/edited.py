"""A Python file as the patches leave it, beside upstream's version: which lines are ours, and their syntax tree."""

from __future__ import annotations

import ast
import re
import threading
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import NamedTuple

from patchseries.languages.python.names import global_names, imports
from patchseries.languages.python.outline import Keeps, code_only, outline, typed_outline
from patchseries.languages.python.type_only import type_only_names
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import to_bytes

_PARSING = threading.Lock()  # neither the warning filters nor Python 3.11's parser are safe in threads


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


def compile_error(module: ast.Module) -> SyntaxError | None:
    try:
        with _PARSING, warnings.catch_warnings(), suppress(RecursionError):
            warnings.simplefilter("ignore")
            compile(module, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    return None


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

    def touches(self, lines: range) -> bool:
        """Whether the patches added one of these lines, or removed a line between them."""
        return any(change.added.start < lines.stop and lines.start < change.added.stop for change in self.changes)

    def added_text(self, change: Change) -> bytes:
        return b"".join(self.lines[number - 1] for number in change.added)

    def removed_text(self, change: Change) -> bytes:
        return b"".join(self.upstream_lines[number - 1] for number in change.removed)

    def has_added(self, text: bytes) -> bool:
        return any(text in self.lines[number - 1] for number in self.added_lines)

    @cached_property
    def module(self) -> ast.Module | None:
        """The patched file, less the definitions that the patches cannot affect. None if that does not parse."""
        return parse_outline(self.patched, self._affected(self._lost_globals))

    @cached_property
    def upstream_module(self) -> ast.Module | None:
        """Upstream's file, less the definitions that the patches leave alone."""
        return parse_outline(
            self.upstream, _keeping(self.upstream, self.upstream_lines, [x.removed for x in self.changes])
        )

    def for_type_checker(self, names: Iterable[bytes]) -> bytes:
        """The patched text, without the bodies of functions that no patch touches and that use none of `names`."""
        return typed_outline(self.patched, self._affected(names))

    def _affected(self, names: Iterable[bytes]) -> Keeps:
        return _keeping(self.patched, self.lines, [change.added for change in self.changes], names)

    @cached_property
    def _lost_globals(self) -> set[bytes]:
        """Names that the patches unbind for the whole file. For `import *` it is the empty name, which all text has."""
        deleted = (x for change in self.changes for x in re.findall(rb"(?m)^\s*del\s(.*)", self.added_text(change)))
        lost = words(b" ".join(deleted)) - {b"self"}
        if not any(change.removed for change in self.changes):
            return lost
        old, new = self.upstream_module, parse_outline(self.patched, self._affected(()))
        if not old or not new:
            return lost
        if _stars(old) > _stars(new):
            return {b""}
        unbound = (global_names(old) - global_names(new)) | (type_only_names(new) - type_only_names(old))
        return lost | set(map(to_bytes, unbound))


def mentioning(data: bytes, names: Iterable[bytes]) -> Keeps:
    """Keep the definitions that mention one of these names."""
    return _keeping(data, [], [], names)


def _keeping(data: bytes, lines: list[bytes], runs: list[range], names: Iterable[bytes] = ()) -> Keeps:
    """Keep what has one of the runs of lines in it or right after it, declares a global, or mentions a name."""
    offsets = [0, 0, *accumulate(map(len, lines))]
    spans = [(offsets[run.start], offsets[run.stop]) for run in runs]
    wanted = [name for name in (b"global ", *names) if name in data]
    code = code_only(data)

    def keeps(start: int, end: int) -> bool:
        return any(first <= end and start < last for first, last in spans) or any(
            (code if name == b"global " else data).find(name, start, end) >= 0 for name in wanted
        )

    return keeps


def parse_outline(data: bytes, keeps: Keeps) -> ast.Module | None:
    return whole_module(outline(data, keeps)) or whole_module(data)


def _stars(module: ast.Module) -> int:
    return sum(found.name == "*" for found in imports(module, ""))


edited_file = lru_cache(maxsize=1024)(EditedFile)
