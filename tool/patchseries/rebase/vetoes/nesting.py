"""Check by indentation that an edit's lines, and upstream's beside them, stay in the blocks where they belong."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from patchseries.languages.lines import continues_statement, indent_of, is_comment, is_directive, leaves_block
from patchseries.rebase.code import Place

_RENESTED = "upstream changed how these lines are nested"


class _Line(NamedTuple):
    key: bytes
    depth: int


def nesting_faults(removed: list[bytes], added: list[bytes], origin: Place, place: Place) -> Iterator[str]:
    """Why these lines of code cannot be exchanged at `place` as they were at `origin`."""
    anchor = -1 if origin.is_gap and origin.start else 0
    own = len(origin.code.indent(origin.start + anchor))
    shift = len(place.code.indent(place.start + anchor)) - own
    old_next, new_next = _next_code(origin), _next_code(place)
    shallowest = min([own, *(len(indent_of(line)) for line in removed)])
    if (old_next.key, old_next.depth + shift) == (new_next.key, new_next.depth):
        shallowest = min(shallowest, old_next.depth)
    else:
        is_clause = continues_statement(new_next.key)
        reach = new_next.depth - shift + is_clause
        is_inside = is_clause or new_next.depth - shift > old_next.depth
        if is_inside and _heads(removed, reach) != _heads(added, reach):
            yield "upstream added lines below, which would belong to another block"
    if not origin.is_gap and shift and any(len(indent_of(line)) < shallowest for line in added):
        yield _RENESTED
    if not added and _is_whole_body(place) and not _is_whole_body(origin):
        yield "upstream has put the lines that it removes in a block of their own"
    yield from _faults_above([line for line in added if not is_directive(line)], origin, place, shift)


def _faults_above(added: list[bytes], origin: Place, place: Place, shift: int) -> Iterator[str]:
    """Each of our lines that follows a statement of upstream's, or stands in its block, must still do so."""
    depths = [len(indent_of(line)) for line in added]
    old, new = _statements_above(origin), _statements_above(place)
    new_depths = {line.key: line.depth for line in new}
    for line, depth, least in zip(added, depths, accumulate(depths, min), strict=True):
        if depth > least:
            continue  # it stands in a block of ours
        before, after = (
            next((x.key for x in lines if x.depth == wanted), b"")
            for lines, wanted in ((old, depth), (new, depth + shift))
        )
        parent = next((x.key for x in old if x.depth < depth), b"")
        has_sibling_moved = before != after and before in new_depths
        has_left_parent = new_depths.get(parent, -1) >= depth + shift
        is_stray_clause = continues_statement(line.lstrip()) and before.split()[:1] != after.split()[:1]
        if has_sibling_moved or has_left_parent or is_stray_clause:
            yield _RENESTED
        if origin.is_gap and leaves_block(after) and not leaves_block(before):
            yield "upstream now leaves the block just above its insertion"


def _statements_above(place: Place) -> list[_Line]:
    """The first line of the code above a place, and of each block around that, from the deepest to the shallowest."""
    code = place.code
    found: list[_Line] = []
    deepest = sys.maxsize
    for at in range(place.start - 1, -1, -1):
        key, depth = code.keys[at], len(code.indent(at))
        if depth > deepest or is_comment(key) or is_directive(key):
            continue
        if code.python and code.python.string_around(code.row(at)):
            continue
        if key.startswith((b")", b"]", b"}", b"{")):
            deepest = depth  # its statement began further up
            continue
        found.append(_Line(key, depth))
        if (deepest := depth - 1) < 0:
            break
    return found


def _next_code(place: Place) -> _Line:
    """The first line of code below a place."""
    code = place.code
    at = next((at for at in range(place.end, len(code.keys)) if not is_comment(code.keys[at])), len(code.keys))
    return _Line(code.key(at), len(code.indent(at)))


def _is_whole_body(place: Place) -> bool:
    """Whether its lines are all that stands in their block."""
    depth = len(place.code.indent(place.start))
    return all(line.depth < depth for line in (*_statements_above(place)[:1], _next_code(place)))


def _heads(lines: list[bytes], depth: int) -> list[tuple[bytes, bytes]]:
    """The indentation and first word of each line that is shallower than `depth`, and so may hold a line there."""
    return [(indent_of(line), line.split()[0]) for line in lines if len(indent_of(line)) < depth]
