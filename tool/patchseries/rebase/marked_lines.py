"""Show a change to a stretch of code as a diff: whole in a brief, and cut to a few lines in a move's report."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from patchseries.errors import counted
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import Edit, to_bytes, to_text

_LINES_SHOWN_A_SIDE = 6


def whole_change(old: Sequence[str], new: Sequence[str], context: int = 3) -> list[str]:
    """Without line numbers, which would count from the start of the stretch."""
    before, after = ([to_bytes(line) for line in side] for side in (old, new))
    return _marked(before, edits_between(before, after), context)


def short_change(old: Sequence[bytes], new: Sequence[bytes], focus: int) -> list[str]:
    """All from the first difference to the last, as one edit. Of many removed lines, those from the `focus`th on."""
    if not (edits := edits_between(old, new)):
        return []
    start, end = edits[0].start, edits[-1].end
    lines = _marked(old, [Edit(start, end, tuple(new[start : len(new) - (len(old) - end)]))], 1)
    runs = groupby(lines, key=lambda line: line[0])
    return [line for sign, run in runs for line in _cut(list(run), focus if sign == "-" else 0)]


def _marked(old: Sequence[bytes], edits: Sequence[Edit], context: int) -> list[str]:
    lines: list[bytes] = []
    done = 0
    for edit, limit in zip(edits, [*(x.start for x in edits[1:]), len(old)], strict=False):
        top, bottom = max(edit.start - context, done), min(edit.end + context, limit)
        lines += [b"@@"] * bool(lines and top > done)
        sides = old[top : edit.start], old[edit.start : edit.end], edit.lines, old[edit.end : bottom]
        lines += (sign + line for sign, side in zip((b" ", b"-", b"+", b" "), sides, strict=True) for line in side)
        done = bottom
    return list(map(to_text, lines))


def _cut(run: list[str], focus: int) -> list[str]:
    first = max(min(focus, len(run) - _LINES_SHOWN_A_SIDE), 0)
    first *= first > 1  # one line takes no more room than saying that it is left out
    last = min(first + _LINES_SHOWN_A_SIDE, len(run))
    last += last + 1 == len(run)
    above, below = (
        [f"{run[0][0]}... {counted(count, 'more line')}"] * bool(count) for count in (first, len(run) - last)
    )
    return [*above, *run[first:last], *below]
