"""Edits that were each placed with certainty may still not go together."""

from __future__ import annotations

import re
from itertools import combinations, pairwise

from patchseries.core.patch.model import to_text
from patchseries.core.rebase.follow import EditResult

_ASSIGNED = re.compile(rb"^\s*((?:\w+, *)*\w+) *(?::[^=\n]+)?[-+*/|&]?= ", re.MULTILINE)


def coherent(edit_results: list[EditResult]) -> list[EditResult]:
    """The edit_results, with those stopped that clash with another."""
    troubles: dict[int, str] = {}
    spans = sorted(
        (landing.place.code.path, landing.edit.start, landing.edit.end, index)
        for index, edit_result in enumerate(edit_results)
        for landing in edit_result.landings
    )
    for (path, start, end, first), (next_path, next_start, next_end, second) in pairwise(spans):
        if path == next_path and (next_start < end or (start, end) == (next_start, next_end)):
            troubles |= dict.fromkeys((first, second), "two of its changes now fall on the same lines")
    in_scope: dict[tuple[str, tuple[bytes, ...]], list[int]] = {}
    for index, edit_result in enumerate(edit_results):
        if edit_result.landings and edit_result.origin.scope:
            in_scope.setdefault((edit_result.origin.code.path, edit_result.origin.scope), []).append(index)
    for group in in_scope.values():
        for first, second in combinations(group, 2) if _were_parted(*(edit_results[index] for index in group)) else ():
            if _were_parted(edit_results[first], edit_results[second]) and (
                name := _shared_local(edit_results[first], edit_results[second])
            ):
                trouble = f"one change sets `{name}` and another uses it, but upstream has parted or reordered them"
                troubles |= dict.fromkeys((first, second), trouble)
    return [
        stopped(edit_result, troubles[index]) if index in troubles else edit_result
        for index, edit_result in enumerate(edit_results)
    ]


def stopped(edit_result: EditResult, trouble: str) -> EditResult:
    """The edit_result of an edit that has its place, and still needs a person."""
    doubts = tuple(landing.place._replace(intact=False) for landing in edit_result.landings)
    return edit_result._replace(landings=(), trouble=trouble, doubts=doubts, is_located=True)


def _were_parted(*edit_results: EditResult) -> bool:
    homes = {
        frozenset((x.place.code.path, x.place.scope) for x in edit_result.landings) for edit_result in edit_results
    }
    starts = [edit_result.landings[0].edit.start for edit_result in edit_results]
    return len(homes) > 1 or starts != sorted(starts)


def _shared_local(first: EditResult, second: EditResult) -> str | None:
    assigned = {name for names in _ASSIGNED.findall(b"".join(first.edit.lines)) for name in re.findall(rb"\w+", names)}
    used = assigned.intersection(re.findall(rb"(?<![\w.])\w+\b(?!=[^=])", b"".join(second.edit.lines)))
    return to_text(min(used)) if used else None
