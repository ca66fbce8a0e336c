"""Edits that were each placed with certainty may still not go together."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, pairwise

from patchseries.core.patch.model import to_text
from patchseries.core.rebase.code import is_telling
from patchseries.core.rebase.edit_result import EditResult
from patchseries.core.syntax.indentation import assigned_names, used_names
from patchseries.core.syntax.lines import key_of


def coherent(results: list[EditResult]) -> list[EditResult]:
    """The results, with those stopped that clash with another."""
    troubles = dict.fromkeys(overlapping(results), "two of its changes now fall on the same lines")
    carried = {key_of(line) for result in results if result.landings for line in result.edit.lines}
    for index, result in enumerate(results):
        removed = [key for key in result.origin.text if is_telling(key)] if result.upstream_at else []
        if not result.edit.lines and not result.origin.is_gap and removed and carried.issuperset(removed):
            troubles[index] = "it moves lines that upstream removed"
    in_scope: dict[tuple[str, tuple[bytes, ...]], list[int]] = {}
    for index, result in enumerate(results):
        if result.landings and result.landings[0].place.code is not result.origin.code and result.origin.scope:
            in_scope.setdefault((result.origin.code.path, result.origin.scope), []).append(index)
    for group in in_scope.values():
        for first, second in combinations(group, 2) if _were_parted(*(results[index] for index in group)) else ():
            if _were_parted(results[first], results[second]) and (
                name := _shared_local(results[first], results[second])
            ):
                trouble = f"one change sets `{name}` and another uses it, but upstream has parted or reordered them"
                troubles |= dict.fromkeys((first, second), trouble)
    return [stopped(result, troubles[index]) if index in troubles else result for index, result in enumerate(results)]


def overlapping(results: Sequence[EditResult]) -> set[int]:
    """The indexes of the results that land on the same lines as another, or at the same point."""
    spans = sorted(
        (landing.place.code.path, landing.edit.start, landing.edit.end, index)
        for index, result in enumerate(results)
        for landing in result.landings
    )
    return {
        index
        for (path, start, end, first), (next_path, next_start, next_end, second) in pairwise(spans)
        if path == next_path and (next_start < end or (start, end) == (next_start, next_end))
        for index in (first, second)
    }


def stopped(result: EditResult, trouble: str) -> EditResult:
    """The result of an edit that has its place, and still needs a person."""
    places = [landing.place for landing in result.landings] or filter(None, [result.upstream_at])
    doubts = tuple(place.changed() for place in places)
    return result._replace(
        landings=(), upstream_at=None, withheld=result.landings, trouble=trouble, doubts=doubts, is_located=True
    )


def _were_parted(*results: EditResult) -> bool:
    """Whether they land in different definitions, or in another order."""
    homes = {frozenset((x.place.code.path, x.place.scope) for x in result.landings) for result in results}
    starts = [result.landings[0].edit.start for result in results]
    return len(homes) > 1 or starts != sorted(starts)


def _shared_local(first: EditResult, second: EditResult) -> str | None:
    """A variable that the first edit sets and the second uses."""
    used = assigned_names(b"".join(first.edit.lines)) & used_names(b"".join(second.edit.lines))
    return to_text(min(used)) if used else None
