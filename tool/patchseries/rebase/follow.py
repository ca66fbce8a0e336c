"""Find what becomes of each edit to one file, trying the surest way first."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from patchseries.model.patch.diff import hunks_for
from patchseries.model.patch.match import Mismatch, place_hunk
from patchseries.model.patch.values import Edit
from patchseries.rebase.by_lines import LineMatcher
from patchseries.rebase.by_syntax import merged_by_syntax
from patchseries.rebase.candidates import equal_runs, kinship, support
from patchseries.rebase.code import Code, Place
from patchseries.rebase.coherence import overlapping
from patchseries.rebase.edit_result import EditResult
from patchseries.rebase.locate import is_among_imports
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.successors import successor_places
from patchseries.rebase.surroundings import changes_only_comments
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.trees import Trees, code_at


def follow(
    old: Code, edits: list[Edit], home: Code | None, trees: Trees, redirects: Sequence[Redirect]
) -> list[EditResult]:
    """`home` is the file where the edits are expected, if the new release has it.

    Each edit is tried by lines in its own definition, then by syntax in that file, then by lines in every changed
    file, and last in the file where the other edits went. A redirect overrules all of these.
    """
    matchers = list(_matchers(old, edits))
    shifts = _exact_shifts(old, edits, home) if home else {}
    results = [_at_home(each, home, shifts.get(each.edit), trees) if home else each.doubted() for each in matchers]
    redirects = [redirect for redirect in redirects if redirect.old == old.path]
    by_file = [redirect for redirect in redirects if not redirect.old_line]
    # Where only some of a file's code left it, a redirect is about that code, not about what stayed.
    is_about_all = all(x.is_settled for x in results) or any(redirect.new == old.path for redirect in by_file)
    for index, (matcher, result) in enumerate(zip(matchers, results, strict=True)):
        by_line = [redirect for redirect in redirects if redirect.old_line == matcher.origin.line]
        if told := _redirected(matcher, by_line or (by_file if is_about_all or not result.is_settled else []), trees):
            result = told
        elif not result.is_settled and not result.is_located:
            result = _anywhere(matcher, result, trees)
        elif not result.notes:
            result = matcher.stop_if_copied(trees, result)
        results[index] = matcher.stop_if_removed_lines_moved(trees, result)
    results = _following_the_others(matchers, results, trees)
    results = [_at_successor(result, by_file, trees) for result in results]
    return _merged_together(results, home, trees) if home else results


def _matchers(old: Code, edits: list[Edit]) -> Iterator[LineMatcher]:
    patched, growth = old.edited(edits), 0
    for edit in edits:
        result = patched.place(edit.start + growth, edit.start + growth + len(edit.lines))
        yield LineMatcher(edit, old.place(edit.start, edit.end), result)
        growth += len(edit.lines) - (edit.end - edit.start)


def _exact_shifts(old: Code, edits: list[Edit], home: Code) -> dict[Edit, int]:
    """How far each edit moved whose hunk, which matches once in the old file, matches once in the new."""
    if old.data == home.data:
        return dict.fromkeys(edits, 0)
    shifts: dict[Edit, int] = {}
    for hunk in hunks_for(old.lines, edits):
        try:
            shift = place_hunk(home.exact, hunk, only_once=True) - hunk.start
        except Mismatch:
            continue
        shifts |= dict.fromkeys(hunk.edits(hunk.start), shift)
    return shifts


def _at_home(matcher: LineMatcher, home: Code, shift: int | None, trees: Trees) -> EditResult:
    return _finished_by_syntax(matcher.at_home(home, shift), home, trees)


def _in_file(matcher: LineMatcher, code: Code, trees: Trees) -> EditResult:
    return _finished_by_syntax(matcher.in_file(code), code, trees)


def _finished_by_syntax(result: EditResult, code: Code, trees: Trees) -> EditResult:
    """Let the syntax decide where lines found no place, or only one whose neighbours are not the old ones."""
    origin = result.origin
    # A common line such as `@dataclass` beside an insertion may be the start of something that upstream put there.
    reach = Thresholds.near_lines if origin.is_gap else 1
    is_beside_others = any(min(equal_runs(origin, landing.place, reach)) < reach for landing in result.landings)
    is_doubtful = not result.is_settled or (is_beside_others and not changes_only_comments(result.edit, origin.code))
    return merged_by_syntax([result], code, trees) if is_doubtful else result


def _anywhere(matcher: LineMatcher, at_home: EditResult, trees: Trees) -> EditResult:
    result = matcher.anywhere(trees).after(at_home)
    known = {(place.code, place.scope) for place in at_home.doubts}
    found = [*(landing.place for landing in result.landings), *result.doubts]
    # A looser search must not overrule a reason to stop that was found in the same definition.
    may_overrule = result.upstream_at or (result.landings and not at_home.is_judged)
    if at_home.doubts and not may_overrule and known.issuperset((place.code, place.scope) for place in found):
        return at_home._replace(evidence=result.evidence)
    if (
        at_home.doubts
        and not result.is_settled
        and all(_was_there_before(x, trees) for x in found if x.code.path != at_home.origin.code.path)
        and not any(x.intact and x.code.path == at_home.origin.code.path for x in found)
    ):
        return at_home._replace(evidence=result.evidence)
    if not (result.landings or result.is_located) or found[0].code.path == matcher.origin.code.path:
        return result
    heirs = successor_places(matcher.origin, trees, Thresholds.copied_file)
    copies = [x for x in heirs if x.code is not found[0].code and x.scope[-1:] == matcher.origin.scope[-1:]]
    if result.landings and copies:
        return matcher.doubted(found[0], *copies).after(result)
    return _finished_by_syntax(result, found[0].code, trees)


def _was_there_before(place: Place, trees: Trees) -> bool:
    """Whether the old release had a definition of that name in that file, so that it took nothing over."""
    old = code_at(trees.old, place.code.path)
    return bool(place.scope and old and old.python and old.python.definition(place.scope))


def _redirected(matcher: LineMatcher, redirects: Sequence[Redirect], trees: Trees) -> EditResult | None:
    """The edit in each of the named places that it fits at all; None if there is no such place."""
    found: dict[Redirect, EditResult] = {}
    for redirect in redirects:
        if code := code_at(trees.new, redirect.new):
            result = matcher.at_line(code, redirect.new_line) if redirect.new_line else _in_file(matcher, code, trees)
            if result.is_settled or any(
                support(matcher.origin, x) >= Thresholds.plausible_support for x in result.doubts
            ):
                found[redirect] = result
    if not found:
        return None
    landed = [result for result in found.values() if result.landings] or list(found.values())
    settled = landed[0]._replace(landings=tuple(landing for result in landed for landing in result.landings))
    unsettled = [result for result in found.values() if not result.is_settled]
    if unsettled:  # every named place gets markers, so that none is left unpatched in silence
        doubts = [*(x for result in unsettled for x in result.doubts), *(x.place for x in settled.landings)]
        settled = unsettled[0]._replace(doubts=tuple(doubts))
    return settled._replace(redirects=tuple(found))


def _following_the_others(matchers: list[LineMatcher], results: list[EditResult], trees: Trees) -> list[EditResult]:
    """An edit that fits several files goes to the one where all of the file's settled edits went."""
    leaders = [result for result in results if result.landings and not is_among_imports(result.origin)]
    files = {landing.place.code for result in leaders for landing in result.landings}
    if len(files) != 1:
        return results
    (code,) = files

    def followed(matcher: LineMatcher, result: EditResult) -> EditResult:
        if result.is_settled or result.is_located or result.redirects:
            return result
        doubted = {place.code for place in result.doubts}
        is_gone = not trees.new.get(matcher.origin.code.path)
        is_renamed = is_gone and kinship(matcher.origin.code, code) >= Thresholds.related_file
        is_among_several = len(doubted) > 1 and any(x.code is code and x.intact for x in result.doubts)
        if not (is_among_several or is_renamed or (is_gone and is_among_imports(matcher.origin))):
            return result
        there = matcher.stop_if_removed_lines_moved(trees, _in_file(matcher, code, trees).after(result))
        evidence = (*there.evidence, f"followed the file's other edits to {code.path}")
        return there._replace(evidence=evidence) if there.is_settled else result

    return list(map(followed, matchers, results))


def _at_successor(result: EditResult, redirects: Sequence[Redirect], trees: Trees) -> EditResult:
    """For an edit that stops: add the files that may have taken its code over, or keep to the one that was named."""
    if result.is_settled or result.is_located or result.redirects:
        return result
    known = {place.code for place in result.doubts}
    doubts = (
        *result.doubts,
        *(x for x in successor_places(result.origin, trees, Thresholds.related_file) if x.code not in known),
    )
    named = tuple(redirect for redirect in redirects if any(x.code.path == redirect.new for x in doubts))
    if named:
        doubts = tuple(x for x in doubts if any(x.code.path == redirect.new for redirect in named))
    if doubts == result.doubts and not named:
        return result
    again = LineMatcher(result.edit, result.origin, result.origin).doubted(*doubts)
    return again._replace(redirects=named, evidence=result.evidence)


def _merged_together(results: list[EditResult], home: Code, trees: Trees) -> list[EditResult]:
    """Merge a definition's edits as one where they could not be merged one by one, as the two halves of a wrap."""
    done: list[EditResult] = []
    for _, run in groupby(results, lambda result: result.origin.scope):
        group = list(run)
        is_at_home = all(x.place.code is home for result in group for x in result.landings)
        is_open = not all(result.is_settled for result in group) or overlapping(group)
        if len(group) > 1 and is_open and is_at_home and not any(result.redirects for result in group):
            together = merged_by_syntax(group, home, trees)
            group = [together] if together.is_settled and together.edit != group[0].edit else group
        done += group
    return done
