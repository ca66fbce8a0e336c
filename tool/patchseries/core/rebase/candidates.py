"""The places in a file that could be what became of a origin, and the evidence for each."""

from __future__ import annotations

from collections.abc import Callable
from difflib import SequenceMatcher
from functools import lru_cache

from patchseries.core.rebase.code import TELLING, Code, Place, weight, words_of

NEAR = 3
_WINDOW = 12
_LONGEST_RUN = 200
_MOST_PLACES = 30
_ALIKE = 0.6


def places_like(origin: Place, code: Code) -> list[Place]:
    """Where the origin's text stands, and, not intact, where its neighbours stand around something similar."""
    size = origin.end - origin.start
    starts = {at + length for at, length in _beside(origin.above(_LONGEST_RUN), code, -1)}
    starts |= {at - size for at, _ in _beside(origin.below(_LONGEST_RUN), code, +1)}
    text = origin.text
    if not all(text):  # a gap at one end of its file
        whole = [len(code.keys) if text[0] else 0]
    elif len(whole := [at + origin.is_gap for at in code.find(text, _MOST_PLACES + 1)]) > _MOST_PLACES:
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
        found = code.find(neighbours[:length][::direction], _MOST_PLACES + 1)
        is_telling = sum(map(weight, neighbours[:length])) >= TELLING or len(found) == 1
        if not found or (len(found) <= _MOST_PLACES and is_telling):
            return [(at, length) for at in found]
        length += 1 + length // 4
    return []


def may_hold(origin: Place, *, intact: bool) -> Callable[[bytes], bool]:
    """A quick test of a file's bytes: one that fails has no place worth weighing."""
    own = max(origin.text, key=weight)
    around = [
        key.strip() for key in sorted({*origin.above(6), *origin.below(6)}, key=lambda key: (weight(key), key))[-5:]
    ]
    is_telling, needle = weight(own) >= TELLING or len(around) < 2, own.strip()

    def test(data: bytes) -> bool:
        if needle in data:
            return is_telling or any(key in data for key in around)
        return not intact and sum(key in data for key in around) >= 2

    return test


def shared_context(origin: Place, place: Place, window: int = _WINDOW) -> float:
    """The weight of the neighbours that both have on the same side, the nearer the more."""
    total = 0.0
    for ours, theirs in (
        (origin.above(window), place.above(2 * window)),
        (origin.below(window), place.below(2 * window)),
    ):
        distances = {key: distance for distance, key in reversed(list(enumerate(theirs)))}
        for distance, key in enumerate(ours):
            if key in distances:
                total += weight(key) / (1 + max(distance, distances.pop(key)) / 4)
    return total


def equal_runs(origin: Place, place: Place, most: int = _LONGEST_RUN) -> tuple[int, int]:
    """How many neighbours in a row are equal, above and below. Two ends of a file are equal."""

    def run(ours: int, theirs: int, step: int) -> int:
        pairs = ((origin.code.key(ours + n * step), place.code.key(theirs + n * step)) for n in range(most))
        return next((n for n, (a, b) in enumerate(pairs) if a != b), most)

    return run(origin.start - 1, place.start - 1, -1), run(origin.end, place.end, 1)


def support(origin: Place, place: Place) -> float:
    """Context, and the names of the definitions around both."""
    ours, theirs = origin.scope, place.scope
    names = 0.0 if not ours else 2.0 if ours == theirs else 1.0 if ours[-1:] == theirs[-1:] else 0.0
    return shared_context(origin, place) + names


def likeness(origin: Place, place: Place) -> float:
    """All that is known, for deciding which of two similar old sites became `place`."""
    return (
        support(origin, place)
        + 2 * (origin.text == place.text)
        + 0.5 * (origin.openers == place.openers)
        + sum(run**0.5 for run in equal_runs(origin, place)) / 5
        + (5 if origin.code.path == place.code.path else 3 * kinship(origin.code, place.code))
    )


def rewordings(keys: set[bytes], old: Code, new: Code) -> list[Place]:
    """Lines that only `new` has, and that share most words with one of `keys`."""
    wanted = [words_of(key) for key in keys]
    fresh = ((at, words_of(key)) for at, key in enumerate(new.keys) if key not in old.index.positions)
    return [
        Place(new, at, at + 1, False) for at, words in fresh if any(len(x & words) > _ALIKE * len(x) for x in wanted)
    ]


def is_other_branch(origin: Place, place: Place) -> bool:
    """Whether `place` is in a sibling of the origin's block, rather than in that block reworded."""
    lost, gained = set(origin.openers) - set(place.openers), set(place.openers) - set(origin.openers)
    return bool(lost and gained) and (
        any(place.code.places_of(key, place.scope) for key in lost if weight(key) > 0.1)
        or any(origin.code.places_of(key, origin.scope) for key in gained if weight(key) > 0.1)
    )


@lru_cache(maxsize=128)
def kinship(old: Code, new: Code) -> float:
    """The share of their lines that two files have in common."""
    if old.keys == new.keys:
        return 1.0
    return 2 * len(old.telling_keys & new.telling_keys) / (len(old.telling_keys) + len(new.telling_keys) or 1)


@lru_cache(maxsize=4096)
def _are_alike(a: bytes, b: bytes) -> bool:
    return SequenceMatcher(None, a[:600], b[:600], autojunk=False).ratio() >= _ALIKE


def _is_same_gap(origin: Place, gap: Place) -> bool:
    """One neighbour stands, and the other does too, or was reworded or removed with nothing put between."""
    (old_above, old_below), (above, below) = origin.text, gap.text
    if old_above == above and old_below == below:
        return True
    if origin.openers[-1:] != gap.openers[-1:]:
        return False
    if old_above == above and above:
        return _gave_way(origin.below(NEAR + 1), gap.below(_WINDOW), origin.code, gap.code) or _both_end_a_definition(
            origin, gap
        )
    return old_below == below != b"" and _gave_way(origin.above(NEAR + 1), gap.above(_WINDOW), origin.code, gap.code)


def _gave_way(ours: list[bytes], theirs: list[bytes], old: Code, new: Code) -> bool:
    if not ours or not theirs or ours[0] in theirs[:NEAR]:
        return False
    if len(new.index.positions.get(ours[0], ())) >= len(old.index.positions[ours[0]]) and weight(ours[0]) >= TELLING:
        return False  # the neighbour lives on elsewhere, and the insertion may belong with it
    replaced_in_kind = ours[1:3] == theirs[1:3] != []
    removed = any(ours[skipped : skipped + 2] == theirs[:2] for skipped in range(1, NEAR))
    return replaced_in_kind or removed or _are_alike(ours[0], theirs[0])


def _both_end_a_definition(origin: Place, gap: Place) -> bool:
    return all(
        place.scope and Place(place.code, place.start, place.start + 1).scope != place.scope for place in (origin, gap)
    )
