"""Decide which place an origin became, if one clearly did.

A place must be the best for the origin, and the origin the best for the place: old code that resembles
the origin (a twin) claims its own successor, and spoils one that it fits equally well.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from patchseries.languages.lines import is_import
from patchseries.model.tree import Patched
from patchseries.rebase.code import Code, Place, weight
from patchseries.rebase.search.candidates import (
    equal_runs,
    is_other_branch,
    kinship,
    likeness,
    may_hold,
    most_likeness,
    places_like,
    shared_context,
    support,
)
from patchseries.rebase.search.trees import LineTest, Trees, code_at
from patchseries.rebase.thresholds import Thresholds


class Found(NamedTuple):
    place: Place | None = None
    doubts: tuple[Place, ...] = ()
    """With no one place: those that a person might choose, or that upstream rewrote."""
    evidence: tuple[str, ...] = ()
    """A line about each candidate."""


class _Claim(NamedTuple):
    place: Place
    support: float
    contested: bool
    """Whether a twin fits it about as well, or it is in another branch."""


def locate_at_home(origin: Place, home: Code) -> Found:
    """Succeeds only within the same definition, so that no other file need be read."""
    claims = _claims(origin, [home], [origin.code])
    best = next((claim for claim in claims if claim.place.scope == origin.scope), None)
    if best is None:
        return Found()
    context = shared_context(origin, best.place)
    others = [claim for claim in claims if claim is not best]
    rivals = [
        claim
        for claim in others
        if (
            _is_rival(origin, best, claim)
            if claim.place.scope == origin.scope
            else shared_context(origin, claim.place) > context + Thresholds.clear_lead
        )
    ]
    is_alone = bool(origin.scope) and not others and _own_weight(origin) >= Thresholds.enough_alone
    is_unmoved = min(equal_runs(origin, best.place, 1)) == 1
    return _found(claims, best, rivals, context >= Thresholds.enough_at_home or is_alone or is_unmoved)


def locate_in(origin: Place, chosen: Code) -> Found:
    """Within a file that the user named."""
    claims = _claims(origin, [chosen], [origin.code])
    if not claims:
        return Found()
    best = claims[0]
    is_alone = len(claims) == 1 and _own_weight(origin) >= Thresholds.enough_alone
    rivals = [claim for claim in claims[1:] if _is_rival(origin, best, claim)]
    return _found(claims, best, rivals, best.support >= Thresholds.enough_at_home or is_alone)


def locate_anywhere(origin: Place, trees: Trees) -> Found:
    path, wanted = origin.code.path, may_hold(origin, intact=False)
    is_import_edit = is_among_imports(origin)

    def holding(tree: Patched, test: LineTest) -> list[Code]:
        """Many files share a few imports, so those lead only to a related file."""
        codes = trees.holding(tree, path, test)
        return [
            x
            for x in codes
            if not is_import_edit or x.path == path or kinship(origin.code, x) >= Thresholds.related_file
        ]

    codes = holding(trees.new, may_hold(origin, intact=not origin.is_gap))
    if not any(place.intact for code in codes for place in _candidates(origin, code, False)):
        return Found()
    codes = holding(trees.new, wanted)
    claims = _claims(origin, codes, [origin.code, *(x for x in holding(trees.old, wanted) if x.path != path)])
    if not claims:
        return Found()
    best = claims[0]
    rivals = [claim for claim in claims[1:] if _is_rival(origin, best, claim)]
    home = code_at(trees.new, path)
    if home and home is not best.place.code and kinship(home, best.place.code) >= Thresholds.copied_file:
        # The file was copied, for another model say, and only the copy kept these lines.
        return _found(claims, best, rivals, False)
    own = 0 if origin.is_gap else min(_own_weight(origin), 1)
    kin = Thresholds.enough_abroad * kinship(origin.code, best.place.code) ** 2
    return _found(claims, best, rivals, best.support + own + kin >= Thresholds.enough_abroad)


def is_among_imports(origin: Place) -> bool:
    """Whether the edit stands in or beside the imports at the top level of its file."""
    return not origin.scope and any(map(is_import, (*origin.text, *origin.openers[-1:])))


def new_copies(origin: Place, trees: Trees) -> list[Place]:
    """Where the origin's very text stands, among some of its neighbours, in files that had it less often."""
    copies = []
    for code in trees.holding(trees.new, origin.code.path, may_hold(origin, intact=True)):
        old = code_at(trees.old, code.path)
        had = len(old.find(origin.text)) - (old is origin.code) if old else 0
        if len(code.find(origin.text)) > had:
            copies += [place for place in places_like(origin, code) if place.text == origin.text]
    return [place for place in copies if support(origin, place) >= Thresholds.plausible_support]


def gained_lines(keys: set[bytes], old: Code, trees: Trees, only_in: Code | None = None) -> list[Place]:
    """Where these lines stand in files that had fewer of them; `old` stands in for the file of its path."""

    def has_any(lines: Collection[bytes]) -> bool:
        return any(key.strip() in lines for key in keys)

    if not keys:
        return []
    found = []
    for code in [only_in] if only_in else trees.holding(trees.new, old.path, has_any):
        before = old if code.path == old.path else code_at(trees.old, code.path)
        for key in sorted(keys):
            if len(now := code.find([key])) > len(before.find([key]) if before else ()):
                found.append(Place(code, now[0], now[0] + 1, False))
    return found


def _found(claims: list[_Claim], best: _Claim, rivals: list[_Claim], is_supported: bool) -> Found:
    is_chosen = is_supported and best.place.intact and not best.contested and not rivals

    def describe(claim: _Claim) -> str:
        facts = [f"support {claim.support:.1f}", "same lines" if claim.place.intact else "changed lines"]
        facts += ["similar old code fits it too, or it is another branch"] * claim.contested
        if claim is best:
            facts.append("chosen" if is_chosen else "the best" if is_supported else "the best, but too little evidence")
        else:
            facts.append("a rival" if claim in rivals else "clearly worse")
        return f"{claim.place}: {', '.join(facts)}"

    evidence = tuple(map(describe, claims))
    if is_chosen:
        return Found(best.place, (), evidence)
    return Found(None, tuple(claim.place for claim in (best, *rivals)), evidence)


def _own_weight(origin: Place) -> float:
    return sum(map(weight, origin.text))


def _claims(origin: Place, codes: Sequence[Code], old_codes: Sequence[Code]) -> list[_Claim]:
    """The places that no twin has a better right to, best first."""
    places = [place for code in codes for place in _candidates(origin, code, len(codes) == 1)]
    contexts = {place: shared_context(origin, place) for place in places}
    # Names in common could not lift a changed place in another file this far behind to a rival of the best.
    least = Thresholds.changed_rival_elsewhere * max(contexts.values(), default=0) - Thresholds.same_scope_bonus / 2
    places = [x for x in places if x.intact or x.code.path == origin.code.path or contexts[x] >= least]
    files = {origin.code.path, *(place.code.path for place in places)}
    old_places = [place for code in old_codes if places for place in _candidates(origin, code, code.path in files)]
    twins = [twin for twin in old_places if not (twin.code is origin.code and twin.start == origin.start)]
    now, before = (Counter(place.code.path for place in group if place.intact) for group in (places, old_places))
    stayed = {_surroundings(twin) for twin in twins if twin.code.path != origin.code.path}
    open_places = [place for place in places if _surroundings(place) not in stayed]
    ranked = sorted(((support(origin, place), place) for place in open_places), key=lambda pair: -pair[0])
    cutoff = ranked[Thresholds.most_weighed_places][0] if len(ranked) > Thresholds.most_weighed_places else -1.0

    @cache
    def best_likeness(twin: Place, code: Code) -> float:
        return max(likeness(twin, place) for place in places if place.code is code)

    claims = []
    for backing, place in ranked[: Thresholds.most_weighed_places]:
        ours = likeness(origin, place)
        contested, taken = backing <= cutoff or is_other_branch(origin, place), False
        for twin in twins:
            path = twin.code.path
            is_settled = now[path] >= before[path] and now[path] > 0
            lead = Thresholds.lead_over_settled_twin if is_settled else Thresholds.clear_lead
            is_heir = path == place.code.path or (not is_settled and twin.text == place.text)
            if (contested and not is_heir) or most_likeness(twin, place) <= ours - lead:
                continue
            theirs = likeness(twin, place)
            contested |= theirs > ours - lead
            may_take = is_heir and theirs > ours + Thresholds.lead_over_settled_twin
            if taken := may_take and theirs >= best_likeness(twin, place.code):
                break
        if not taken:
            claims.append(_Claim(place, backing, contested))
    whole = [x.place for x in claims if (x.place.text, x.place.openers[-1:]) == (origin.text, origin.openers[-1:])]
    # A similar line beside the origin's own is a new neighbour, not the origin rewritten.
    return [claim for claim in claims if claim.place.intact or not any(_are_close(claim.place, x) for x in whole)]


def _surroundings(place: Place) -> tuple[object, ...]:
    """Equal for a twin and a place if that twin has simply stayed where it was."""
    reach = 2 * Thresholds.near_lines
    return place.code.path, *place.above(reach), None, *place.text, None, *place.below(reach)


def _candidates(origin: Place, code: Code, are_all_wanted: bool) -> list[Place]:
    """`places_like`, less the strangers that a search of many files meets: weighing one costs parsing its file."""

    def is_stranger(place: Place) -> bool:
        has_own_lines = place.text == origin.text and _own_weight(origin) >= Thresholds.enough_alone
        is_near = has_own_lines or shared_context(origin, place) >= Thresholds.least_context_abroad
        return not is_near and not (place.intact and kinship(origin.code, code) >= Thresholds.copied_file)

    places = places_like(origin, code)
    return places if are_all_wanted or code.path == origin.code.path else [x for x in places if not is_stranger(x)]


def _are_close(a: Place, b: Place) -> bool:
    return (
        a.code is b.code
        and a.scope == b.scope
        and abs(a.start - b.start) <= 2 * Thresholds.near_lines + a.end - a.start
    )


def _is_rival(origin: Place, best: _Claim, other: _Claim) -> bool:
    """Whether `other` is good enough that choosing `best` would be a guess."""
    ours, theirs = best.place, other.place
    reach = Thresholds.near_lines
    share = other.support / best.support if best.support else 1.0
    near, their_near = shared_context(origin, ours, reach), shared_context(origin, theirs, reach)
    if ours.code is theirs.code and ours.scope == theirs.scope:
        if theirs.intact and theirs.openers == origin.openers != ours.openers:
            return True
        is_untouched = min(equal_runs(origin, ours, reach)) == reach > min(equal_runs(origin, theirs, reach))
        return not is_untouched and share >= (
            Thresholds.rival_in_scope if theirs.intact else Thresholds.changed_rival_in_scope
        )
    if not theirs.intact:
        return (
            share >= Thresholds.changed_rival_elsewhere
            and kinship(origin.code, ours.code) - kinship(origin.code, theirs.code) < Thresholds.copied_file
        )
    if (ours.above(reach), ours.below(reach)) == (theirs.above(reach), theirs.below(reach)):
        return True
    return share >= Thresholds.rival_elsewhere or their_near >= max(
        Thresholds.rival_near_context * near, Thresholds.enough_at_home
    )
