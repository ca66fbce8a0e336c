"""Decide which place a origin became, if one clearly did.

A place must be the best for the origin, and the origin the best for the place: old code that resembles
the origin (a twin) claims its own successor, and spoils one that it fits equally well.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from patchseries.core.rebase.candidates import (
    NEAR,
    equal_runs,
    is_other_branch,
    kinship,
    likeness,
    may_hold,
    places_like,
    shared_context,
    support,
)
from patchseries.core.rebase.code import Code, Place, weight
from patchseries.core.rebase.trees import Trees, code_at

# In units of one telling neighbour. benchmarks/rebase.py measures what they carry and misplace.
_ENOUGH_AT_HOME = 0.7
_ENOUGH_ABROAD = 2.0
_ENOUGH_ALONE = 0.4
_CLEAR_LEAD = 1.0
_LEAD_OVER_SETTLED_TWIN = 0.2
_MOST_WEIGHED = 40
_COPIED = 0.5


class Verdict(NamedTuple):
    place: Place | None = None
    doubts: tuple[Place, ...] = ()
    """With no one place: those that a person might choose, or that upstream rewrote."""


class _Claim(NamedTuple):
    place: Place
    support: float
    contested: bool


def locate_at_home(origin: Place, home: Code) -> Verdict:
    """Succeeds only within the same definition, so that no other file need be read."""
    claims = _claims(origin, [home], [origin.code])
    best = next((claim for claim in claims if claim.place.scope == origin.scope), None)
    if best is None:
        return Verdict()
    context = shared_context(origin, best.place)
    others = [claim for claim in claims if claim is not best]
    rivals = [
        claim
        for claim in others
        if (
            _is_rival(origin, best, claim)
            if claim.place.scope == origin.scope
            else shared_context(origin, claim.place) > context + _CLEAR_LEAD
        )
    ]
    is_alone = bool(origin.scope) and not others and _own_weight(origin) >= _ENOUGH_ALONE
    is_unmoved = min(equal_runs(origin, best.place, 1)) == 1
    return _verdict(best, rivals, context >= _ENOUGH_AT_HOME or is_alone or is_unmoved)


def locate_in(origin: Place, chosen: Code) -> Verdict:
    """Within a file that the user named."""
    claims = _claims(origin, [chosen], [origin.code])
    if not claims:
        return Verdict()
    best = claims[0]
    is_alone = len(claims) == 1 and _own_weight(origin) >= _ENOUGH_ALONE
    rivals = [claim for claim in claims[1:] if _is_rival(origin, best, claim)]
    return _verdict(best, rivals, best.support >= _ENOUGH_AT_HOME or is_alone)


def locate_anywhere(origin: Place, trees: Trees) -> Verdict:
    path, wanted = origin.code.path, may_hold(origin, intact=False)
    codes = trees.holding(trees.new, path, may_hold(origin, intact=not origin.is_gap))
    if not any(place.intact for code in codes for place in places_like(origin, code)):
        return Verdict()
    codes = trees.holding(trees.new, path, wanted)
    claims = _claims(
        origin, codes, [origin.code, *(x for x in trees.holding(trees.old, path, wanted) if x.path != path)]
    )
    if not claims:
        return Verdict()
    best = claims[0]
    rivals = [claim for claim in claims[1:] if _is_rival(origin, best, claim)]
    home = code_at(trees.new, path)
    if home and home is not best.place.code and kinship(home, best.place.code) >= _COPIED:
        # The file was copied, for another model say, and only the copy kept these lines.
        return _verdict(best, rivals, False)
    own = 0 if origin.is_gap else min(_own_weight(origin), 1)
    if best.support + own + 2 * kinship(origin.code, best.place.code) ** 2 >= _ENOUGH_ABROAD:
        return _verdict(best, rivals, True)
    # With little context to go by, only text that both trees hold exactly once is followed.
    whole = [claim for claim in claims if claim.place.text == origin.text]
    if len(whole) == 1 and _own_weight(origin) >= _ENOUGH_ALONE and _is_unique(origin, trees):
        return _verdict(whole[0], [x for x in claims if x is not whole[0] and x.support >= _ENOUGH_ABROAD], True)
    return _verdict(best, rivals, False)


def new_copies(origin: Place, trees: Trees) -> list[Place]:
    """Where the origin's very text stands in files that did not have it."""
    codes = trees.holding(trees.new, origin.code.path, may_hold(origin, intact=True))
    fresh = (code for code in codes if not ((old := code_at(trees.old, code.path)) and old.find(origin.text)))
    return [place for code in fresh for place in places_like(origin, code) if place.text == origin.text]


def gained_lines(keys: set[bytes], old: Code, trees: Trees, only_in: Code | None = None) -> list[Place]:
    """Where these lines stand in files that had fewer of them; `old` stands in for the file of its path."""

    def has_any(data: bytes) -> bool:
        return any(key.strip() in data for key in keys)

    if not keys:
        return []
    found = []
    for code in [only_in] if only_in else trees.holding(trees.new, old.path, has_any):
        before = old if code.path == old.path else code_at(trees.old, code.path)
        for key in sorted(keys):
            if len(now := code.find([key])) > len(before.find([key]) if before else ()):
                found.append(Place(code, now[0], now[0] + 1, False))
    return found


def _verdict(best: _Claim, rivals: list[_Claim], is_supported: bool) -> Verdict:
    if is_supported and best.place.intact and not best.contested and not rivals:
        return Verdict(best.place)
    return Verdict(None, tuple(claim.place for claim in (best, *rivals)))


def _own_weight(origin: Place) -> float:
    return sum(map(weight, origin.text))


def _is_unique(origin: Place, trees: Trees) -> bool:
    # What did not change is in the new tree too, so the old one's differing files are enough.
    longest = max(origin.text, key=len).strip()
    others = [
        x
        for x in trees.holding(trees.old, origin.code.path, lambda data: longest in data)
        if x.path != origin.code.path
    ]
    return sum(len(code.find(origin.text)) for code in (origin.code, *others)) == 1 == trees.count_in_new(origin.text)


def _claims(origin: Place, codes: Sequence[Code], old_codes: Sequence[Code]) -> list[_Claim]:
    """The places that no twin has a better right to, best first."""
    places = [place for code in codes for place in places_like(origin, code)]
    old_places = [place for code in old_codes for place in places_like(origin, code)]
    twins = [twin for twin in old_places if not (twin.code is origin.code and twin.start == origin.start)]
    now, before = (Counter(place.code.path for place in group if place.intact) for group in (places, old_places))
    ranked = sorted(((support(origin, place), place) for place in places), key=lambda pair: -pair[0])
    cutoff = ranked[_MOST_WEIGHED][0] if len(ranked) > _MOST_WEIGHED else -1.0

    @cache
    def best_likeness(twin: Place, code: Code) -> float:
        return max(likeness(twin, place) for place in places if place.code is code)

    claims = []
    for backing, place in ranked[:_MOST_WEIGHED]:
        ours = likeness(origin, place)
        contested, taken = backing <= cutoff or is_other_branch(origin, place), False
        for twin in twins:
            path = twin.code.path
            is_settled = now[path] >= before[path] and now[path] > 0
            lead = _LEAD_OVER_SETTLED_TWIN if is_settled else _CLEAR_LEAD
            theirs = likeness(twin, place)
            contested |= theirs > ours - lead
            is_heir = path == place.code.path or (not is_settled and twin.text == place.text)
            may_take = is_heir and theirs > ours + _LEAD_OVER_SETTLED_TWIN
            if taken := may_take and theirs >= best_likeness(twin, place.code):
                break
        if not taken:
            claims.append(_Claim(place, backing, contested))
    whole = [claim.place for claim in claims if claim.place.text == origin.text]
    # A similar line beside the origin's own is a new neighbour, not the origin rewritten.
    return [claim for claim in claims if claim.place.intact or not any(_are_close(claim.place, x) for x in whole)]


def _are_close(a: Place, b: Place) -> bool:
    return a.code is b.code and a.scope == b.scope and abs(a.start - b.start) <= 2 * NEAR + a.end - a.start


def _is_rival(origin: Place, best: _Claim, other: _Claim) -> bool:
    """Whether `other` is good enough that choosing `best` would be a guess."""
    ours, theirs = best.place, other.place
    share = other.support / best.support if best.support else 1.0
    near, their_near = shared_context(origin, ours, NEAR), shared_context(origin, theirs, NEAR)
    if ours.code is theirs.code and ours.scope == theirs.scope:
        if theirs.intact and theirs.openers == origin.openers != ours.openers:
            return True
        is_untouched = min(equal_runs(origin, ours, NEAR)) == NEAR > min(equal_runs(origin, theirs, NEAR))
        return not is_untouched and share >= (0.6 if theirs.intact else 0.9)
    if not theirs.intact:
        return share >= 0.5 and kinship(origin.code, ours.code) - kinship(origin.code, theirs.code) < _COPIED
    if (ours.above(NEAR), ours.below(NEAR)) == (theirs.above(NEAR), theirs.below(NEAR)):
        return True
    if their_near < near and kinship(origin.code, ours.code) >= 0.6 and kinship(origin.code, theirs.code) < 0.05:
        return False  # the file was renamed, and a stranger shares a few common lines with it
    return share >= 0.35 or their_near >= max(0.6 * near, _ENOUGH_AT_HOME)
