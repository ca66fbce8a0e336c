"""The edit_result of each edit to one file: carried to some place, upstream already, or in doubt."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.core.patch.diff import hunks_for
from patchseries.core.patch.match import Mismatch, place_hunk, splice
from patchseries.core.patch.model import Edit
from patchseries.core.rebase.candidates import equal_runs, is_other_branch, places_like, rewordings, support
from patchseries.core.rebase.code import IMPORT, TELLING, Code, Place, code_of, weight
from patchseries.core.rebase.fit import Misfit, blank_run, fit
from patchseries.core.rebase.locate import Verdict, gained_lines, locate_anywhere, locate_at_home, locate_in, new_copies
from patchseries.core.rebase.redirects import Redirect
from patchseries.core.rebase.trees import Trees, code_at

_NEARBY = 30
_COMMENTS = (b"# ", b"//")


class Landing(NamedTuple):
    place: Place
    edit: Edit
    reindented: bool = False


class EditResult(NamedTuple):
    edit: Edit
    origin: Place
    landings: tuple[Landing, ...] = ()
    upstream_at: Place | None = None
    trouble: str = ""
    doubts: tuple[Place, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    """Those that decided it."""
    is_located: bool = False
    """The place is known, and the trouble is with making the edit there."""

    @property
    def is_settled(self) -> bool:
        return bool(self.landings or self.upstream_at)


def follow(
    old: Code, edits: list[Edit], home: Code | None, trees: Trees, redirects: Sequence[Redirect]
) -> list[EditResult]:
    """`home` is the file where the edits are expected."""
    patched = code_of(old.path, splice(old.lines, edits))
    exact = _exact_shifts(old, edits, home) if home else {}
    pending, growth = [], 0
    for edit in edits:
        result = patched.place(edit.start + growth, edit.start + growth + len(edit.lines))
        pending.append(_Edit(edit, old.place(edit.start, edit.end), result))
        growth += len(edit.lines) - (edit.end - edit.start)
    edit_results = [each.at_home(home, exact.get(each.edit)) if home else each.doubted(Verdict()) for each in pending]
    redirects = [redirect for redirect in redirects if redirect.old == old.path]
    # Where only some of a file's code left it, a redirect is about that code, not about what stayed.
    all_stayed = all(edit_result.is_settled for edit_result in edit_results)
    keeps_home = any(redirect.new == old.path and not redirect.old_line for redirect in redirects)
    for index, each in enumerate(pending):
        by_line = [redirect for redirect in redirects if redirect.old_line == each.origin.line]
        by_file = [redirect for redirect in redirects if not redirect.old_line]
        is_open = all_stayed or keeps_home or not edit_results[index].is_settled
        if told := each.redirected(by_line or (by_file if is_open else []), trees):
            edit_results[index] = told
        elif not edit_results[index].is_settled and not edit_results[index].is_located:
            edit_results[index] = each.anywhere(trees, edit_results[index])
        else:
            edit_results[index] = each.unless_copied(trees, edit_results[index])
        edit_results[index] = each.unless_lingering(trees, edit_results[index])
    return edit_results


def _exact_shifts(old: Code, edits: list[Edit], home: Code) -> dict[Edit, int]:
    """How far each edit moved whose hunk, which matches once in the old file, matches once in the new."""
    if old.lines == home.lines:
        return dict.fromkeys(edits, 0)
    shifts: dict[Edit, int] = {}
    for hunk in hunks_for(old.lines, edits):
        try:
            shift = place_hunk(home.exact, hunk, only_once=True) - hunk.start
        except Mismatch:
            continue
        shifts |= dict.fromkeys(hunk.edits(hunk.start), shift)
    return shifts


class _Edit:
    def __init__(self, edit: Edit, origin: Place, result: Place) -> None:
        self.edit = edit
        self.origin = origin
        self.result = result
        """The added lines, in the old file once patched."""

    def at_home(self, home: Code, shift: int | None) -> EditResult:
        if shift is not None:
            moved = Edit(self.edit.start + shift, self.edit.end + shift, self.edit.lines)
            place = home.place(moved.start, moved.end)
            if place.scope == self.origin.scope and not is_other_branch(self.origin, place):
                return self._unless_repeated(Landing(place, moved))
        return self._weighed(locate_at_home(self.origin, home), locate_at_home(self.result, home))

    def anywhere(self, trees: Trees, at_home: EditResult) -> EditResult:
        before = locate_anywhere(self.origin, trees)
        edit_result = self._weighed(before, locate_anywhere(self.result, trees), is_everywhere=True)
        return edit_result if edit_result.is_settled or edit_result.doubts or not at_home.doubts else at_home

    def unless_copied(self, trees: Trees, at_home: EditResult) -> EditResult:
        """Where one of an insertion's neighbours was reworded, both may have gone elsewhere as they were."""
        near = [landing.place for landing in at_home.landings if landing.place.text != self.origin.text]
        copies = [place for place in new_copies(self.origin, trees) if support(self.origin, place) >= 1] if near else []
        return self.doubted(Verdict(None, (*near, *copies))) if copies else at_home

    def unless_lingering(self, trees: Trees, edit_result: EditResult) -> EditResult:
        """Lines that left their place may have been moved and reworded, rather than removed."""
        if not edit_result.upstream_at or self.origin.is_gap:
            return edit_result
        removed = {key for key in self.origin.text if weight(key) >= TELLING and not key.startswith(_COMMENTS)}
        result, home = self.result, edit_result.upstream_at.code
        if result.is_gap:
            elsewhere = gained_lines(removed, result.code, trees) + rewordings(removed, self.origin.code, home)
        else:
            elsewhere = gained_lines(removed - set(result.text), result.code, trees, only_in=home)
        return self.doubted(Verdict(None, tuple(elsewhere[:3]))) if elsewhere else edit_result

    def redirected(self, redirects: Sequence[Redirect], trees: Trees) -> EditResult | None:
        found: dict[Redirect, EditResult] = {}
        for redirect in redirects:
            if not (code := code_at(trees.new, redirect.new)):
                continue
            if redirect.new_line:
                named = [x for x in places_like(self.origin, code) if x.line == redirect.new_line and x.intact]
                edit_result = self._landed(named[0]) if named else self.doubted(Verdict())
            else:
                edit_result = self._weighed(
                    locate_in(self.origin, code), locate_in(self.result, code), is_everywhere=True
                )
            if edit_result.is_settled or any(support(self.origin, place) >= 1 for place in edit_result.doubts):
                found[redirect] = edit_result
        if not found:
            return None
        landings = tuple(landing for edit_result in found.values() for landing in edit_result.landings)
        unsettled = next((edit_result for edit_result in found.values() if not edit_result.is_settled), None)
        settled = EditResult(self.edit, self.origin, landings) if landings else next(iter(found.values()))
        return (unsettled or settled)._replace(redirects=tuple(found))

    def doubted(self, verdict: Verdict) -> EditResult:
        whole = [place for place in verdict.doubts if place.intact]
        subject = "the lines around its insertion" if self.origin.is_gap else "the lines that it changes"
        if not verdict.doubts:
            trouble = f"{subject} are gone or were rewritten"
        elif not whole:
            trouble = f"upstream changed {subject}"
        elif len(verdict.doubts) > 1:
            trouble = "the code now stands in several places"
        else:
            trouble = "one place matches, but too little says that it is the same code"
        return EditResult(self.edit, self.origin, trouble=trouble, doubts=verdict.doubts)

    def _stopped_at(self, place: Place, trouble: str) -> EditResult:
        return EditResult(
            self.edit, self.origin, trouble=trouble, doubts=(place._replace(intact=False),), is_located=True
        )

    def _weighed(self, before: Verdict, after: Verdict, *, is_everywhere: bool = False) -> EditResult:
        """`before` is the search for the lines as they were, `after` for the lines as we made them."""
        done = after.place if after.place and self._is_done_at(after.place) else None
        if done and not before.place:
            # Removed lines may only have moved, and an unpatched copy may stand beside a fixed one.
            copies = [place for place in before.doubts if place.intact and not _touch(place, done)]
            if not copies and (is_everywhere or not self.result.is_gap):
                return EditResult(self.edit, self.origin, upstream_at=done)
            return self.doubted(Verdict(None, (*copies, done._replace(intact=False))))
        if not before.place:
            return self.doubted(before)
        if done and _touch(before.place, done):
            if self._is_longer_when_done(before.place, done):
                return EditResult(self.edit, self.origin, upstream_at=done)
        elif done and support(self.result, done) >= support(self.origin, before.place) / 2:
            return self.doubted(Verdict(None, (before.place, done._replace(intact=False))))
        return self._landed(before.place)

    def _is_done_at(self, place: Place) -> bool:
        result = self.result
        above, below = equal_runs(result, place, 1)
        if result.is_gap:
            return bool(above and below) and self.origin.text != result.text
        # Its depth is judged against a neighbour that stands, as upstream may have shifted the block.
        anchors = [-1] * above + [result.end - result.start] * below
        shifts = {
            len(place.code.indent(place.start + offset)) - len(result.code.indent(result.start + offset))
            for offset in (*range(result.end - result.start), *anchors[:1])
        }
        is_novel = any(weight(key) >= TELLING and key not in self.origin.code.index.positions for key in result.text)
        removed = set() if self.origin.is_gap else set(self.origin.text) - set(result.text)
        reach = len(self.origin.text) + 1
        lingering = removed.intersection(place.above(reach) + place.below(reach))
        lingering -= {*result.above(reach + 1), *result.below(reach + 1)}
        return len(shifts) == 1 and not lingering and (len(anchors) == 2 or is_novel)

    def _is_longer_when_done(self, before: Place, done: Place) -> bool:
        """Both readings fit one spot where the one's lines are among the other's."""
        if self.origin.text != self.result.text:
            return done.end - done.start > before.end - before.start
        if self.origin.code.indent(self.origin.start) != self.result.code.indent(self.result.start):
            return True  # the edit only re-indents, and `done` has that depth beside its neighbours
        rows = done.code.rows
        theirs = done.code.lines[rows[done.start] : rows[done.end - 1] + 1]
        return theirs == list(self.edit.lines)  # the edit changes white space alone

    def _landed(self, place: Place) -> EditResult:
        try:
            edit, reindented = fit(self.edit, self.origin, place)
        except Misfit as misfit:
            return self._stopped_at(place, str(misfit))
        if self.origin.is_gap and self.result.is_gap:
            sizes = [b - a for a, b in (blank_run(x.code, x.start) for x in (self.origin, self.result, place))]
            if sizes[0] != sizes[1] == sizes[2]:
                return EditResult(self.edit, self.origin, upstream_at=place)
        if list(edit.lines) == place.code.lines[edit.start : edit.end]:
            return EditResult(self.edit, self.origin, upstream_at=place)
        return self._unless_repeated(Landing(place, edit, reindented))

    def _unless_repeated(self, landing: Landing) -> EditResult:
        """Upstream may have added the same lines, or some of them, a little further off."""
        origin, place = self.origin, landing.place
        added = (
            [] if self.result.is_gap else [key for key in self.result.text if origin.is_gap or key not in origin.text]
        )
        scope = place.scope if self.result.scope == origin.scope else self.result.scope
        repeated = {
            key: now
            for key in added
            if (weight(key) >= TELLING or IMPORT.match(key)) and not key.startswith(_COMMENTS)
            if len(now := place.code.places_of(key, scope)) > len(origin.code.places_of(key, self.result.scope))
        }
        copies = [Place(place.code, at, at + 1, False) for now in repeated.values() for at in now]
        copies = [copy for copy in copies if copy.openers[-1:] == self.result.openers[-1:]]
        if copies and origin.is_gap and all(IMPORT.match(key) and key in repeated for key in added):
            return EditResult(self.edit, origin, upstream_at=copies[0])
        is_whole = len(repeated) == len(set(added))
        if near := [copy for copy in copies if is_whole or abs(copy.start - place.start) <= _NEARBY]:
            return self._stopped_at(place, f"upstream has a line that it adds, at {near[0]}")
        return EditResult(self.edit, origin, (landing,))


def _touch(a: Place, b: Place) -> bool:
    return a.code.path == b.code.path and a.start <= b.end and b.start <= a.end
