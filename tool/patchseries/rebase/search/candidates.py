"""The places in a file that could be what became of an origin, and the evidence for each."""

from __future__ import annotations

from collections.abc import Collection
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import takewhile
from operator import eq

from patchseries.languages.lines import words_of
from patchseries.languages.python.calls import has_other_receiver
from patchseries.rebase.code import Code, Place, is_telling, weight
from patchseries.rebase.search.trees import LineTest
from patchseries.rebase.thresholds import Thresholds

_MOST_COMPARED_CHARACTERS = 240


@lru_cache(maxsize=512)
def places_like(origin: Place, code: Code) -> list[Place]:
    """Where the origin's text stands, and, not intact, where its neighbours stand around something similar."""
    size = origin.end - origin.start
    starts = {at + length for at, length in _beside(origin.above(Thresholds.longest_run), code, -1)}
    starts |= {at - size for at, _ in _beside(origin.below(Thresholds.longest_run), code, +1)}
    text = origin.text
    if not all(text):  # a gap at one end of its file
        whole = [len(code.keys) if text[0] else 0]
    elif (
        len(whole := [at + origin.is_gap for at in code.find(text, Thresholds.most_places + 1)])
        > Thresholds.most_places
    ):
        whole = [at for at in sorted(starts) if code.index.has(text, at - origin.is_gap)]
    if origin.is_gap:
        gaps = (Place(code, at, at) for at in sorted(starts.union(whole)))
        return [gap._replace(intact=_is_same_gap(origin, gap)) for gap in gaps]
    others = (Place(code, at, at + size, False) for at in sorted(starts.difference(whole)) if at >= 0)
    return [Place(code, at, at + size) for at in whole] + [
        place for place in others if _are_alike(b"".join(text), b"".join(place.text))
    ]


def _beside(neighbours: list[bytes], code: Code, direction: int) -> list[tuple[int, int]]:
    """Where one side's neighbours stand, and how many were needed: as few as single out some places."""
    length = 1
    while length <= len(neighbours):
        found = code.find(neighbours[:length][::direction], Thresholds.most_places + 1)
        says_enough = sum(map(weight, neighbours[:length])) >= Thresholds.telling_weight or len(found) == 1
        if not found or (len(found) <= Thresholds.most_places and says_enough):
            return [(at, length) for at in found]
        length += 1 + length // 4
    return []


def may_hold(origin: Place, *, intact: bool) -> LineTest:
    """A quick test of a file: one that has neither the origin's lines nor two of its neighbours has no candidate."""
    own, reach = max(origin.text, key=weight), 2 * Thresholds.near_lines
    neighbours = sorted({*origin.above(reach), *origin.below(reach)}, key=lambda key: (weight(key), key))
    around = {key.strip() for key in neighbours[1 - reach :]}
    says_enough, needle = is_telling(own) or len(around) < 2, own.strip()

    def test(lines: Collection[bytes]) -> bool:
        if needle in lines:
            return says_enough or not around.isdisjoint(lines)
        return not intact and len(around.intersection(lines)) >= 2

    return test


@lru_cache(maxsize=4096)
def shared_context(origin: Place, place: Place, window: int = 0) -> float:
    """The weight of the neighbours that both have on the same side, the nearer the more."""
    total, window = 0.0, window or Thresholds.context_lines
    for ours, theirs in (
        (origin.above(window), place.above(2 * window)),
        (origin.below(window), place.below(2 * window)),
    ):
        distances = {key: distance for distance, key in reversed(list(enumerate(theirs)))}
        for distance, key in enumerate(ours):
            if key in distances:
                total += weight(key) / (1 + max(distance, distances.pop(key)) / Thresholds.half_weight_distance)
    return total


def equal_runs(origin: Place, place: Place, most: int) -> tuple[int, int]:
    """How many neighbours in a row are equal, above and below. Two ends of a file are equal."""

    old, new = origin.code.keys, place.code.keys
    sides = (
        (old[max(origin.start - most, 0) : origin.start][::-1], new[max(place.start - most, 0) : place.start][::-1]),
        (old[origin.end : origin.end + most], new[place.end : place.end + most]),
    )
    above, below = (most if a == b else len(list(takewhile(bool, map(eq, a, b)))) for a, b in sides)
    return above, below


def support(origin: Place, place: Place) -> float:
    """The evidence that `place` is `origin`: their shared neighbours, and the names of the definitions around them."""
    ours, theirs = origin.scope, place.scope
    same_names = (ours == theirs) + (ours[-1:] == theirs[-1:]) if ours else 0
    return shared_context(origin, place) + Thresholds.same_scope_bonus * same_names / 2


def likeness(origin: Place, place: Place) -> float:
    """All that is known, for deciding which of two similar origins became `place`."""
    return support(origin, place) + _bonuses(origin, place)


def most_likeness(origin: Place, place: Place) -> float:
    """An upper bound of `likeness` for which neither file need be parsed."""
    return shared_context(origin, place) + Thresholds.same_scope_bonus + _bonuses(origin, place)


def _bonuses(origin: Place, place: Place) -> float:
    is_same_text, is_same_file = origin.text == place.text, origin.code.path == place.code.path
    return Thresholds.same_text_bonus * is_same_text + Thresholds.same_file_bonus * is_same_file


def rewordings(keys: set[bytes], old: Code, new: Code) -> list[Place]:
    """Lines that only `new` has, and that share most words with one of `keys` or are a telling part of one."""
    wanted = [words_of(key) for key in keys]
    fresh = ((at, words_of(key)) for at, key in enumerate(new.keys) if key not in old.index.positions)
    return [
        Place(new, at, at + 1, False)
        for at, words in fresh
        if any(
            len(x & words) > Thresholds.reworded_line * len(x) or (words < x and is_telling(new.keys[at]))
            for x in wanted
        )
    ]


def other_holder(origin: Place, place: Place) -> str:
    """How what holds the two places differs, if it does."""
    before, after = (each.code.holder(each.line - 1) for each in (origin, place))
    if before and after and before != after:
        return f"its place was in {before}, and is now in {after}"
    if origin.code.python and place.code.python:
        old, new = origin.code.python.holder(origin.line - 1).parent, place.code.python.holder(place.line - 1).parent
        if old and new and old.type == new.type == "call" and has_other_receiver(old, new):
            return f"its place was in {before}, and that is now called on another object"
    return ""


def is_other_branch(origin: Place, place: Place) -> bool:
    """Whether `place` is in a sibling of the origin's block, rather than in that block reworded."""
    lost, gained = set(origin.openers) - set(place.openers), set(place.openers) - set(origin.openers)
    return bool(lost and gained) and (
        any(place.code.places_of(key, place.scope) for key in lost if weight(key))
        or any(origin.code.places_of(key, origin.scope) for key in gained if weight(key))
    )


@lru_cache(maxsize=128)
def kinship(old: Code, new: Code) -> float:
    """The share of their lines that two files have in common."""
    if old.keys == new.keys:
        return 1.0
    return 2 * len(old.long_keys & new.long_keys) / (len(old.long_keys) + len(new.long_keys) or 1)


def _are_alike(a: bytes, b: bytes) -> bool:
    if (size := len(a) + len(b)) <= _MOST_COMPARED_CHARACTERS:
        most_shared = sum(min(a.count(character), b.count(character)) for character in set(a))
        if size and 2 * most_shared / size < Thresholds.reworded_line:  # which spares the slow comparison
            return False
    return _shared_share(a, b) >= Thresholds.reworded_line


@lru_cache(maxsize=4096)
def _shared_share(a: bytes, b: bytes) -> float:
    """How much two texts have in common: of their characters, or of their words where that would be slow."""
    if len(a) + len(b) <= _MOST_COMPARED_CHARACTERS:
        return SequenceMatcher(None, a, b, autojunk=False).ratio()
    ours, theirs = words_of(a), words_of(b)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def _is_same_gap(origin: Place, gap: Place) -> bool:
    """One neighbour stands, and the other does too, or was reworded or removed with nothing put between."""
    (old_above, old_below), (above, below) = origin.text, gap.text
    if old_above == above and old_below == below:
        return True
    if old_above == above != b"":
        lines = origin.below(Thresholds.near_lines + 1), gap.below(Thresholds.context_lines)
        fits = _neighbour_was_replaced(*lines, origin.code, gap.code)
    else:
        lines = origin.above(Thresholds.near_lines + 1), gap.above(Thresholds.context_lines)
        fits = old_below == below != b"" and _neighbour_was_replaced(*lines, origin.code, gap.code)
    return fits and origin.openers[-1:] == gap.openers[-1:]


def _neighbour_was_replaced(old_lines: list[bytes], new_lines: list[bytes], old: Code, new: Code) -> bool:
    """True if upstream reworded or deleted the line next to our insertion, and did not move it."""
    if not old_lines or not new_lines or old_lines[0] in new_lines[: Thresholds.near_lines]:
        return False
    neighbour = old_lines[0]
    if len(new.index.positions.get(neighbour, ())) >= len(old.index.positions[neighbour]) and is_telling(neighbour):
        return False  # the neighbour lives on elsewhere, and the insertion may belong with it
    replaced_in_kind = old_lines[1:3] == new_lines[1:3] != []
    removed = any(old_lines[skipped : skipped + 2] == new_lines[:2] for skipped in range(1, Thresholds.near_lines))
    return replaced_in_kind or removed or _are_alike(neighbour, new_lines[0])
