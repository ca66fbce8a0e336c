"""Describe an edit that stopped: the kind of conflict, what upstream did there, and the answers on offer."""

from __future__ import annotations

from collections import Counter

from patchseries.languages.lines import is_comment, names_in
from patchseries.model.patch.values import to_text
from patchseries.rebase.code import Place, is_telling
from patchseries.rebase.conflict import Conflict, Location, ReasonCode
from patchseries.rebase.decision import Decision, Stop
from patchseries.rebase.marked_lines import short_change
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.search.candidates import kinship, places_like, support
from patchseries.rebase.search.locate import is_among_imports
from patchseries.rebase.search.successors import counterpart, package_of
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.rebase.thresholds import Thresholds

MOST_MARKED_PLACES = 5


def conflict_of(result: Decision, stop: Stop, trees: Trees) -> Conflict:
    """The report's entry for an edit that stopped."""
    origin = result.origin
    home = code_at(trees.new, origin.code.path)
    elsewhere = result.doubts[0].code if result.doubts and all(x.code is not home for x in result.doubts) else None
    compared = elsewhere or home
    before, after = counterpart(origin, compared) if compared else (origin, None)
    code, reason = _kind(result, stop, before, after, trees)
    return Conflict(
        origin.code.path,
        origin.line,
        reason,
        tuple(f"{x}{'' if x.intact or result.is_located else ', changed'}" for x in result.doubts),
        tuple(dict.fromkeys(map(str, _redirects_to_offer(result)))),
        code=code,
        locations=tuple(Location(x.code.path, x.line, x.scope_name, not x.intact) for x in result.doubts),
        upstream_change=_upstream_change(origin, before, after) if after and code != "several-places" else (),
    )


def _kind(result: Decision, stop: Stop, before: Place, after: Place | None, trees: Trees) -> tuple[ReasonCode, str]:
    """The reason code and its words. `before` and `after` are the stretch around the edit in each release."""
    path = result.origin.code.path
    if not result.redirects and not result.is_located and (package := package_of(path, trees)):
        return "became-package", f"the module has become the package {package}/"
    if stop.code != "upstream-changed":
        return stop.code, stop.reason
    if after is None or (not trees.new.get(path) and not result.redirects and not result.is_located):
        return "file-gone", "the file is gone" + (", and the code has changed where it went" * bool(result.doubts))
    if words := _words_of_the_same_fix(result, before, after):
        return "upstream-fixed", f"upstream seems to have made the same fix in its own way: it too adds {words}"
    kept = set(names_in(b"".join(after.code.keys[after.start : after.end])))
    own = set(names_in(b"".join(result.origin.text)))
    is_replaced = after.scope == result.origin.scope and any(map(is_telling, after.code.keys[after.start : after.end]))
    if not result.doubts and not is_replaced and len(own & kept) < Thresholds.reworded_line * len(own):
        return "code-gone", "the code that it changes is gone"
    return "upstream-changed", stop.reason


def _words_of_the_same_fix(result: Decision, before: Place, after: Place) -> str:
    """Names that both we and upstream bring to this place, if they are much of what we bring."""

    def names(lines: list[bytes]) -> Counter[bytes]:
        return Counter(name for line in lines if not is_comment(line.strip()) for name in names_in(line))

    def around(place: Place) -> list[bytes]:
        reach = Thresholds.context_lines
        return place.code.keys[max(place.start - reach, 0) : place.end + reach]

    edit, old = result.edit, names(around(before))
    ours = set(names(list(edit.lines)) - names(result.origin.code.lines[edit.start : edit.end]))
    shared = ours.intersection(
        names(after.code.keys[after.start : after.end]) - names(before.code.keys[before.start : before.end])
    )
    novel = sorted(shared - old.keys(), key=lambda name: (-len(name), name))
    if not novel or len(novel) < Thresholds.same_fix_words * len(ours - old.keys()):
        return ""
    return ", ".join(f"`{to_text(name)}`" for name in novel[:2])


def likely_places(result: Decision) -> list[Place]:
    """The places of a stopped edit that get markers and a --move.

    Where the code stands intact in its own function or in a successor of its file, a look-alike in another function
    of an unrelated file is only listed in the report. So are all but the best of many places that have only
    the file's boilerplate in common, such as `)` above `parser.add_argument(`.
    """
    origin = result.origin
    related = [
        place
        for place in result.doubts
        if place.code.path in (origin.code.path, *(redirect.new for redirect in result.redirects))
        or (origin.scope and place.scope[-1:] == origin.scope[-1:])
        or kinship(origin.code, place.code) >= Thresholds.related_file
    ]
    places = related if any(place.intact for place in related) else list(result.doubts)
    in_one_file = max(Counter(place.code for place in places).values(), default=0)
    if min(in_one_file, max(len(origin.code.find([key])) for key in origin.text)) > MOST_MARKED_PLACES:
        return [max(places, key=lambda place: (place.code.path == origin.code.path, support(origin, place)))]
    return places


def _redirects_to_offer(result: Decision) -> list[Redirect]:
    """The values of --move that would choose each place."""
    origin, places = result.origin, likely_places(result)
    paths = [place.code.path for place in places]
    answers, may_choose_file = [], not (result.redirects or result.is_located)
    for place in places:
        path, is_related = place.code.path, kinship(origin.code, place.code) >= Thresholds.related_file
        is_plausible = is_related or (
            not is_among_imports(origin) and support(origin, place) >= Thresholds.plausible_support
        )
        if path != origin.code.path and not is_related and support(origin, place) < Thresholds.plausible_support:
            continue
        if place.intact and (paths.count(path) > 1 or len(paths) == 1 or result.redirects or path == origin.code.path):
            answers.append(Redirect(origin.code.path, path, origin.line, place.line))
        elif path != origin.code.path and (
            place.intact or (is_plausible and may_choose_file and paths.count(path) == 1)
        ):
            answers.append(Redirect(origin.code.path, path))
        elif result.stop and result.stop.code == "several-places" and place in places_like(origin, place.code):
            answers += [Redirect(origin.code.path, path, origin.line, place.line)] * is_plausible
    return answers


def _upstream_change(origin: Place, before: Place, after: Place) -> tuple[str, ...]:
    """A few lines of diff from the old release to the new. Of a long stretch, those nearest the edit."""

    def lines(place: Place) -> list[bytes]:
        start, end = max(place.start - 1, 0), place.end + 1
        return [place.code.lines[row].rstrip() for row in place.code.rows[start:end]]

    return tuple(short_change(lines(before), lines(after), origin.start - before.start - 1))
