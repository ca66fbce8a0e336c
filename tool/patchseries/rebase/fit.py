"""Rewrite an edit for the place where it now belongs: its indentation, blank lines and line endings."""

from __future__ import annotations

from collections.abc import Iterator

from patchseries.languages.lines import (
    ends_in_decorator,
    has_string_across_lines,
    indent_of,
    is_directive,
)
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Code, Place


class Misfit(Exception):
    """The place is right, but the edit cannot be made there without judgement."""


def fit(edit: Edit, origin: Place, place: Place, result: Place | None = None) -> tuple[Edit, bool]:
    """The edit in `place`'s file, and whether it was re-indented. `result` is its lines in the patched old file."""
    start, end = _span_in_gap(edit, origin, place) if origin.is_gap else _span_of_block(edit, origin, place)
    shifts = {_shift(old, new) for old, new in _indent_pairs(edit, origin, place)} or {(b"", b"")}
    if len(shifts) > 1:
        raise Misfit("upstream changed how these lines are nested")
    removed, added = shifts.pop()
    lines = list(edit.lines)
    if removed or added:
        result = result or origin.code.edited([edit]).place(edit.start, edit.start + len(lines))
        lines = list(_reindented(edit.lines, _fixed_lines(edit, result), removed, added))
    return _with_endings(Edit(start, end, tuple(lines)), origin.code, place.code), bool(removed or added)


def blank_run(code: Code, at: int) -> tuple[int, int]:
    """The blank lines above the key `at`."""
    return code.rows[at - 1] + 1 if at else 0, code.rows[at] if at < len(code.rows) else len(code.lines)


def _span_of_block(edit: Edit, origin: Place, place: Place) -> tuple[int, int]:
    leading, trailing = (
        blank_run(origin.code, origin.start)[1] - edit.start,
        edit.end - blank_run(origin.code, origin.end)[0],
    )
    (top, first), (last, bottom) = blank_run(place.code, place.start), blank_run(place.code, place.end)
    return max(first - leading, top), min(last + trailing, bottom)


def _span_in_gap(edit: Edit, origin: Place, place: Place) -> tuple[int, int]:
    (old_top, old_bottom), (top, bottom) = blank_run(origin.code, origin.start), blank_run(place.code, place.start)
    hugs_below = edit.end == old_bottom and edit.start > old_top
    start = max(bottom - (old_bottom - edit.start), top) if hugs_below else min(top + edit.start - old_top, bottom)
    return start, min(start + edit.end - edit.start, bottom)


def _indent_pairs(edit: Edit, origin: Place, place: Place) -> list[tuple[bytes, bytes]]:
    """Old and new indentation of the lines that the edit takes its own from."""
    if not origin.is_gap:
        offsets = list(range(origin.end - origin.start))
        offsets = [x for x in offsets if not _has_fixed_indent(origin.code, origin.start + x)] or offsets
    elif not (depths := [len(indent_of(line)) for line in edit.lines if not line.isspace()]):
        return []
    else:
        if (
            ends_in_decorator(b"".join(edit.lines))
            and origin.text[1].partition(b"(")[0] != place.text[1].partition(b"(")[0]
        ):
            raise Misfit("upstream changed the definition that it decorates")
        offsets = [offset for offset in (-1, 0) if origin.code.key(origin.start + offset)]
        if len(offsets) == 2 and depths[0] > len(origin.code.indent(origin.start)):
            # It ends the block above. What follows may be anything that still closes that block.
            grown = len(place.code.indent(place.start - 1)) - len(origin.code.indent(origin.start - 1))
            offsets = [-1] if len(place.code.indent(place.start)) < depths[0] + grown else offsets
        elif origin.text[1] != place.text[1] and len(origin.code.indent(origin.start - 1)) > depths[0]:
            raise Misfit("upstream changed the line that it was inserted above")
    return [(origin.code.indent(origin.start + offset), place.code.indent(place.start + offset)) for offset in offsets]


def _shift(old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """What to take off the front of each line, and what to put there."""
    if new.endswith(old):
        return b"", new[: len(new) - len(old)]
    return (old[: len(old) - len(new)], b"") if old.endswith(new) else (old, new)


def _has_fixed_indent(code: Code, at: int) -> bool:
    return bool(code.python and code.python.has_fixed_indent(code.row(at)))


def _fixed_lines(edit: Edit, result: Place) -> set[int]:
    """The indexes of the added lines whose indentation must stay: inside a string it is content."""
    if not (python := result.code.python):
        if has_string_across_lines(b"".join(edit.lines)):
            raise Misfit("its added lines hold a string of several lines, and cannot be re-indented")
        return {index for index, line in enumerate(edit.lines) if is_directive(line)}
    indexes = [index for index, line in enumerate(edit.lines) if not line.isspace()]
    fixed = {x for at, x in enumerate(indexes, result.start) if python.has_fixed_indent(result.code.row(at))}
    if fixed.intersection(indexes[:1]):
        raise Misfit("upstream re-indented the string that it changes")
    return fixed


def _reindented(lines: tuple[bytes, ...], fixed: set[int], removed: bytes, added: bytes) -> Iterator[bytes]:
    for index, line in enumerate(lines):
        if line.isspace() or index in fixed:
            yield line
        elif not line.startswith(removed) or len(set(indent_of(added + line[len(removed) :]))) > 1:
            raise Misfit("its added lines cannot be re-indented to suit")
        else:
            yield added + line[len(removed) :]


def _with_endings(edit: Edit, old: Code, new: Code) -> Edit:
    def ending(code: Code) -> bytes:
        return b"\r\n" if code.lines and code.lines[0].endswith(b"\r\n") else b"\n"

    start, lines, newline = edit.start, list(edit.lines), ending(new)
    if ending(old) != newline:
        lines = [line.rstrip(b"\r\n") + newline if line.endswith(b"\n") else line for line in lines]
    if lines and not lines[-1].endswith(b"\n") and edit.end < len(new.lines):
        lines[-1] += newline
    if lines and start and not new.lines[start - 1].endswith(b"\n"):
        start, lines = start - 1, [new.lines[start - 1] + newline, *lines]
    return Edit(start, edit.end, tuple(lines))
