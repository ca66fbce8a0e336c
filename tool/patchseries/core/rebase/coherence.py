"""Edits that were each placed with certainty may still not go together."""

from __future__ import annotations

import re
from itertools import combinations, pairwise

from patchseries.core.model import to_text
from patchseries.core.rebase.follow import Fate

_ASSIGNED = re.compile(rb"^\s*((?:\w+, *)*\w+) *(?::[^=\n]+)?[-+*/|&]?= ", re.MULTILINE)


def coherent(fates: list[Fate]) -> list[Fate]:
    """The fates, with those stopped that clash with another."""
    troubles: dict[int, str] = {}
    spans = sorted(
        (landing.place.code.path, landing.edit.start, landing.edit.end, index)
        for index, fate in enumerate(fates)
        for landing in fate.landings
    )
    for (path, start, end, first), (next_path, next_start, next_end, second) in pairwise(spans):
        if path == next_path and (next_start < end or (start, end) == (next_start, next_end)):
            troubles |= dict.fromkeys((first, second), "two of its changes now fall on the same lines")
    in_scope: dict[tuple[str, tuple[bytes, ...]], list[int]] = {}
    for index, fate in enumerate(fates):
        if fate.landings and fate.site.scope:
            in_scope.setdefault((fate.site.code.path, fate.site.scope), []).append(index)
    for group in in_scope.values():
        for first, second in combinations(group, 2) if _were_parted(*(fates[index] for index in group)) else ():
            if _were_parted(fates[first], fates[second]) and (name := _shared_local(fates[first], fates[second])):
                trouble = f"one change sets `{name}` and another uses it, but upstream has parted or reordered them"
                troubles |= dict.fromkeys((first, second), trouble)
    return [stopped(fate, troubles[index]) if index in troubles else fate for index, fate in enumerate(fates)]


def stopped(fate: Fate, trouble: str) -> Fate:
    """The fate of an edit that has its place, and still needs a person."""
    doubts = tuple(landing.place._replace(intact=False) for landing in fate.landings)
    return fate._replace(landings=(), trouble=trouble, doubts=doubts, is_located=True)


def _were_parted(*fates: Fate) -> bool:
    homes = {frozenset((x.place.code.path, x.place.scope) for x in fate.landings) for fate in fates}
    starts = [fate.landings[0].edit.start for fate in fates]
    return len(homes) > 1 or starts != sorted(starts)


def _shared_local(first: Fate, second: Fate) -> str | None:
    assigned = {name for names in _ASSIGNED.findall(b"".join(first.edit.lines)) for name in re.findall(rb"\w+", names)}
    used = assigned.intersection(re.findall(rb"(?<![\w.])\w+\b(?!=[^=])", b"".join(second.edit.lines)))
    return to_text(min(used)) if used else None
