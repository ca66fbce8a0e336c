"""Pair up the lines of two versions of a file, in close to linear time."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence

from patchseries.model.patch.values import Edit

_MOST_SEARCHED_EDITS = 1000
_WINDOW = 8
_FARTHEST_SLIDE = 20

Pairs = list[tuple[int, int]]


def align(old: Sequence[bytes], new: Sequence[bytes]) -> Pairs:
    """Rising pairs of indexes of equal lines. Lines that stand once on each side are paired first."""
    pairs: Pairs = []
    regions = [(0, len(old), 0, len(new))]
    while regions:
        top, bottom, left, right = regions.pop()
        while top < bottom and left < right and old[top] == new[left]:
            pairs.append((top, left))
            top, left = top + 1, left + 1
        while top < bottom and left < right and old[bottom - 1] == new[right - 1]:
            bottom, right = bottom - 1, right - 1
            pairs.append((bottom, right))
        a, b = old[top:bottom], new[left:right]
        if set(a).isdisjoint(b):
            continue
        anchors = _unique_pairs(a, b) or _unique_pairs(_windows(a), _windows(b))
        found = [(top + i, left + j) for i, j in anchors or _best_pairs(a, b)]
        pairs += found
        if anchors:
            for i, j in [*found, (bottom, right)]:
                if top < i and left < j:
                    regions.append((top, i, left, j))
                top, left = i + 1, j + 1
    return sorted(pairs)


def edits_between(old: Sequence[bytes], new: Sequence[bytes]) -> list[Edit]:
    """The edits that turn `old` into `new`."""
    edits = []
    top = left = 0
    for i, j in [*align(old, new), (len(old), len(new))]:
        if top < i or left < j:
            edits.append(Edit(top, i, tuple(new[left:j])))
        top, left = i + 1, j + 1
    return edits


def slid(old: Sequence[bytes], edits: list[Edit]) -> list[Edit]:
    """The same edits, with each pure insertion or deletion moved to where it reads as whole blocks."""
    done: list[Edit] = []
    for index, edit in enumerate(edits):
        top = done[-1].end + 1 if done else 0
        bottom = edits[index + 1].start - 1 if index + 1 < len(edits) else len(old)
        is_pure = edit.start == edit.end or not edit.lines
        done.append(min(_slides(old, edit, top, bottom), key=lambda x: _awkwardness(old, x)) if is_pure else edit)
    return done


def _slides(old: Sequence[bytes], edit: Edit, top: int, bottom: int) -> list[Edit]:
    """The edit at each place between `top` and `bottom` where it gives the same file."""
    places = [edit]
    start, end, lines = edit
    while start > max(top, edit.start - _FARTHEST_SLIDE) and old[start - 1] == (lines[-1] if lines else old[end - 1]):
        start, end, lines = start - 1, end - 1, lines[-1:] + lines[:-1]
        places.append(Edit(start, end, lines))
    start, end, lines = edit
    while end < min(bottom, edit.end + _FARTHEST_SLIDE) and old[end] == (lines[0] if lines else old[start]):
        start, end, lines = start + 1, end + 1, lines[1:] + lines[:1]
        places.append(Edit(start, end, lines))
    return places


def _awkwardness(old: Sequence[bytes], edit: Edit) -> tuple[int, bool, int]:
    """A sort key for an edit's places. The best begins with little indentation and ends with a blank line."""
    lines = edit.lines or old[edit.start : edit.end]
    first = next((line for line in lines if line.strip()), b"")
    is_closer = first.lstrip()[:1] in (b")", b"]", b"}")
    return len(first) - len(first.lstrip()) + is_closer, bool(lines[-1].strip()), -edit.start


def _windows(lines: Sequence[bytes]) -> list[tuple[bytes, ...]]:
    """Each run of `_WINDOW` lines. Where every line repeats, a run may still be unique."""
    return list(zip(*(lines[shift:] for shift in range(_WINDOW)), strict=False))


def _unique_pairs(a: Sequence[Hashable], b: Sequence[Hashable]) -> Pairs:
    """The longest rising chain of items that stand once in each."""
    in_a, in_b = Counter(a), Counter(b)
    place_in_b = {item: j for j, item in enumerate(b) if in_b[item] == 1 == in_a[item]}
    pairs = [(i, place_in_b[item]) for i, item in enumerate(a) if item in place_in_b]
    ends: list[int] = []
    lengths = []
    for _, j in pairs:
        length = bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    chain: Pairs = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _best_pairs(a: Sequence[bytes], b: Sequence[bytes]) -> Pairs:
    """Pair lines where none is unique. Of equally short diffs, prefer the one that changes lines in place."""
    in_place = [(i, i) for i, line in enumerate(a) if line == b[i]] if len(a) == len(b) else []
    return max(in_place, _shortest_script(a, b), key=len)


def _shortest_script(a: Sequence[bytes], b: Sequence[bytes]) -> Pairs:
    """Myers' search. Past its bound nothing is paired: the diff is longer, and still right."""
    rounds: list[dict[int, int]] = [{1: 0}]
    for cost in range(_MOST_SEARCHED_EDITS):
        reach: dict[int, int] = {}
        for diagonal in range(-cost, cost + 1, 2):
            x = _step_onto(rounds[-1], diagonal)[1]
            while x < len(a) and 0 <= x - diagonal < len(b) and a[x] == b[x - diagonal]:
                x += 1
            reach[diagonal] = x
            if x >= len(a) and x - diagonal >= len(b):
                return _trace_back(rounds, diagonal, x)
        rounds.append(reach)
    return []


def _step_onto(reach: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The neighbouring diagonal that leads furthest onto this one, and where it lands."""
    by_insertion, by_deletion = reach.get(diagonal + 1, -1), reach.get(diagonal - 1, -2) + 1
    return (diagonal + 1, by_insertion) if by_insertion >= by_deletion else (diagonal - 1, by_deletion)


def _trace_back(rounds: list[dict[int, int]], diagonal: int, x: int) -> Pairs:
    pairs: Pairs = []
    for reach in reversed(rounds):
        previous, start = _step_onto(reach, diagonal)
        pairs += [(i, i - diagonal) for i in range(start, x)]
        diagonal, x = previous, reach[previous]
    return pairs
