"""Where a patch's changed lines stand in the code, and what differs about that between two revisions of the patch."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from patchseries.languages.lines import Keys
from patchseries.languages.python.language import PYTHON
from patchseries.model.patch.align import align
from patchseries.model.patch.match import Lines, place_hunks, splice
from patchseries.model.patch.values import Edit, File, Patch, split_lines, to_text
from patchseries.rebase.code import Code, code_of
from patchseries.rebase.marked_lines import whole_change

Read = Callable[[str], File | None]


class ChangedLine(NamedTuple):
    """A non-blank line that a patch adds or removes."""

    text: bytes
    """Its sign, then the line without the white space around it."""
    base: Code
    """The file before the patch; only the hunk's old text, if the file could not be had."""
    start: int
    end: int
    """The keys of `base` that it stands in place of."""
    scope: Keys
    line: int
    """In the patched file if it is added, and else in `base`."""


@dataclass(frozen=True)
class EditPosition:
    """Where an edit stands in its file."""

    path: str
    function: str
    """The dotted name of the function or class; empty at the top level."""
    line: int


@dataclass(frozen=True)
class Relocation:
    """Changed lines that are the same in both revisions, and stand elsewhere among the lines that both share."""

    old: EditPosition
    new: EditPosition
    lines: list[str]


@dataclass(frozen=True)
class UpstreamChange:
    """What upstream did to a function that a patch edits."""

    patch: str
    path: str
    function: str
    diff: list[str]


def changed_lines(patch: Patch, read: Read | None) -> list[ChangedLine]:
    """`read` gives the files that the patch applies to. Without it, each hunk's context has to stand for its file."""
    found: list[ChangedLine] = []
    for diff in patch.diffs:
        path = diff.paths[-1]
        if read is None:
            for hunk in diff.hunks:
                lines = _lines_of(code_of(path, b"".join(hunk.old)), hunk.edits(0))
                found += [line._replace(scope=(), line=line.line + hunk.start) for line in lines]
            continue
        data = file.data if diff.old_path and (file := read(diff.old_path)) else b""
        places = place_hunks(Lines(split_lines(data)), diff.hunks)[0]
        edits = sorted(edit for index, at in places.items() for edit in diff.hunks[index].edits(at))
        found += _lines_of(code_of(path, data), edits)
    return found


def _lines_of(base: Code, edits: Sequence[Edit]) -> Iterator[ChangedLine]:
    patched = code_of(base.path, splice(base.lines, edits))
    growth = 0
    for edit in edits:
        start, end = bisect_left(base.rows, edit.start), bisect_left(base.rows, edit.end)
        for at in range(start, end):
            yield ChangedLine(b"-" + base.keys[at], base, at, at, base.enclosure(at).scope, base.rows[at] + 1)
        top = edit.start + growth
        for at in range(bisect_left(patched.rows, top), bisect_left(patched.rows, top + len(edit.lines))):
            scope = patched.enclosure(at).scope
            yield ChangedLine(b"+" + patched.keys[at], base, start, end, scope, patched.rows[at] + 1)
        growth += len(edit.lines) - (edit.end - edit.start)


def relocations(old: list[ChangedLine], new: list[ChangedLine]) -> list[Relocation]:
    """The lines that both revisions change, at different places.

    Those that went from one function to one function share an entry.
    """
    paths_now = {line.base.path for line in new}
    unpaired: dict[bytes, list[ChangedLine]] = {}
    for line in old:
        unpaired.setdefault(line.text, []).append(line)

    def stayed(was: ChangedLine, now: ChangedLine) -> bool:
        may_be_renamed = was.base.path not in paths_now and was.scope == now.scope
        return (was.base.path == now.base.path or may_be_renamed) and _is_same_place(was, now)

    def take(now: ChangedLine, fits: Callable[[ChangedLine, ChangedLine], bool]) -> ChangedLine | None:
        candidates = unpaired.get(now.text, [])
        index = next((index for index, was in enumerate(candidates) if fits(was, now)), None)
        return None if index is None else candidates.pop(index)

    groups: dict[object, Relocation] = {}
    for now in [now for now in new if not take(now, stayed)]:
        if was := take(now, lambda was, now: was.scope == now.scope) or take(now, lambda was, now: True):
            key = was.base.path, was.scope, now.base.path, now.scope
            group = groups.setdefault(key, Relocation(_position(was), _position(now), []))
            group.lines.append(to_text(now.text).rstrip())
    # Between edits that were rewritten, brackets alone are paired by chance.
    is_rewritten = sorted(line.text for line in old) != sorted(line.text for line in new)
    return [group for group in groups.values() if not is_rewritten or any(map(str.isalnum, "".join(group.lines)))]


def _position(line: ChangedLine) -> EditPosition:
    return EditPosition(line.base.path, to_text(b".".join(line.scope)), line.line)


def _is_same_place(was: ChangedLine, now: ChangedLine) -> bool:
    """Whether the same shared lines come before both. Within one function, only that function's lines count."""
    scope = was.scope if was.scope == now.scope else ()
    while scope and not (_keys_in(was.base, scope) and _keys_in(now.base, scope)):
        scope = scope[:-1]  # the patch itself adds this definition
    old_shared, new_shared = _shared_keys(was.base, now.base, scope)
    if not old_shared:
        return not was.base.keys and not now.base.keys
    old_first, old_last, new_first, new_last = (
        bisect_left(shared, at) for shared, x in ((old_shared, was), (new_shared, now)) for at in (x.start, x.end)
    )
    return old_first <= new_last and new_first <= old_last


@lru_cache(maxsize=256)
def _shared_keys(old: Code, new: Code, scope: Keys) -> tuple[list[int], list[int]]:
    """The numbers, in each file, of the keys that both have in this scope."""
    in_old, in_new = _keys_in(old, scope), _keys_in(new, scope)
    pairs = align([old.keys[at] for at in in_old], [new.keys[at] for at in in_new])
    return [in_old[i] for i, _ in pairs], [in_new[j] for _, j in pairs]


@lru_cache(maxsize=256)
def _keys_in(code: Code, scope: Keys) -> list[int]:
    """The keys of a class or function, with the line that opens it; all keys for the empty scope."""
    if not scope:
        return list(range(len(code.keys)))

    def is_inside(at: int) -> bool:
        return code.enclosure(at).scope[: len(scope)] == scope

    # Asking for every line's scope is slow, so the search starts from the lines that have the name.
    found: dict[int, None] = {}
    for at in (at for at, key in enumerate(code.keys) if scope[-1] in key and at not in found):
        end = at + 1
        while end < len(code.keys) and is_inside(end):
            end += 1
        if end > at + 1 or is_inside(at):
            found |= dict.fromkeys(range(at, end))
    return list(found)


def upstream_changes(
    patch: str, old: list[ChangedLine], new: list[ChangedLine], read_old: Read, read_new: Read
) -> Iterator[UpstreamChange]:
    """For each function that the patch now edits, how the new release differs there from the old."""
    for path, scope in dict.fromkeys((line.base.path, line.scope) for line in new if line.scope):
        texts = {line.text for line in new if (line.base.path, line.scope) == (path, scope)}
        origins = dict.fromkeys((line.base.path, line.scope) for line in old if line.text in texts and line.scope)
        # The function that held the same edit, which may have had another file or name.
        old_path, old_scope = (path, scope) if (path, scope) in origins or len(origins) != 1 else next(iter(origins))
        before, after = _function(read_old, old_path, old_scope), _function(read_new, path, scope)
        if before and after and (diff := whole_change(before, after, context=1)):
            yield UpstreamChange(patch, path, to_text(b".".join(scope)), ["..." if x[0] == "@" else x for x in diff])


def _function(read: Read, path: str, scope: Keys) -> list[str]:
    """The non-blank lines of a function, less the indentation of its first. Nothing for a class."""
    code = code_of(path, file.data if (file := read(path)) else b"")
    keys = _keys_in(code, scope)
    if not keys or code.keys[keys[0]].startswith((b"class ", b"struct ", b"namespace ")):
        return []
    while code.language is PYTHON and code.key(keys[0] - 1).startswith(b"@"):
        keys = [keys[0] - 1, *keys]
    return [to_text(code.lines[code.rows[at]].removeprefix(code.indent(keys[0]))).rstrip() for at in keys]
