"""Place one edit by matching lines: at home, in a file that was named for it, or anywhere in the new release."""

from __future__ import annotations

from patchseries.languages.lines import is_comment, is_directive, is_import
from patchseries.model.patch.values import Edit
from patchseries.rebase.candidates import equal_runs, is_other_branch, places_like, rewordings, support
from patchseries.rebase.code import Code, Place, is_telling
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.edit_result import EditResult, Landing
from patchseries.rebase.exits import require_same_exits
from patchseries.rebase.fit import Misfit, blank_run, fit
from patchseries.rebase.locate import (
    Verdict,
    gained_lines,
    is_among_imports,
    locate_anywhere,
    locate_at_home,
    locate_in,
    new_copies,
)
from patchseries.rebase.repeats import repeats
from patchseries.rebase.surroundings import changes_only_comments, require_same_holder, require_same_meaning
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.trees import Trees

_MOST_PLACES_SHOWN = 3


class LineMatcher:
    """`origin` is the edit's place in the old file, and `result` its added lines in that file once patched."""

    def __init__(self, edit: Edit, origin: Place, result: Place) -> None:
        self.edit, self.origin, self.result = edit, origin, result

    def at_home(self, home: Code, shift: int | None) -> EditResult:
        """Look in the edit's own definition. `shift` is how far its hunk moved, if that matches exactly and once."""
        if shift is not None:
            moved = Edit(self.edit.start + shift, self.edit.end + shift, self.edit.lines)
            place = home.place(moved.start, moved.end)
            if home is self.origin.code:
                return EditResult(self.edit, self.origin, (Landing(place, moved),), evidence=("its file is unchanged",))
            # A hunk at one end of a file has no context there, and matches although upstream added at that end too.
            if (place.text, place.scope) == (self.origin.text, self.origin.scope) and not is_other_branch(
                self.origin, place
            ):
                checked = self._checked(Landing(place, moved))
                return checked._replace(evidence=(f"its hunk matches exactly, and only at {place}",))
        searches = locate_at_home(self.origin, home), locate_at_home(self.result, home)
        return self._weighed("in its own definition", *searches)

    def in_file(self, code: Code) -> EditResult:
        searches = locate_in(self.origin, code), locate_in(self.result, code)
        return self._weighed(f"in {code.path}", *searches, is_everywhere=True)

    def at_line(self, code: Code, line: int) -> EditResult:
        """Make the edit at the place that the user chose."""
        named = [place for place in places_like(self.origin, code) if place.line == line]
        if named and named[0].intact:
            return self._landed(named[0])
        return self.doubted(*named[:1])

    def anywhere(self, trees: Trees) -> EditResult:
        searches = locate_anywhere(self.origin, trees), locate_anywhere(self.result, trees)
        return self._weighed("in every changed file", *searches, is_everywhere=True)

    def stop_if_copied(self, trees: Trees, at_home: EditResult) -> EditResult:
        """Where one of an insertion's neighbours was reworded, both may have gone elsewhere as they were."""
        if is_among_imports(self.origin) and not changes_only_comments(self.edit, self.origin.code):
            return at_home  # an import belongs to its file, whichever other files have the same ones
        near = [landing.place for landing in at_home.landings if landing.place.text != self.origin.text]
        copies = [x for x in new_copies(self.origin, trees) if x.code is not near[0].code] if near else []
        return self.doubted(*near, *copies).after(at_home) if copies else at_home

    def stop_if_removed_lines_moved(self, trees: Trees, found: EditResult) -> EditResult:
        """Lines that we remove and that left their place may have been moved and reworded, not removed upstream."""
        if not found.upstream_at or self.origin.is_gap:
            return found
        removed = {key for key in self.origin.text if is_telling(key) and not is_comment(key)}
        result, home = self.result, found.upstream_at.code
        if result.is_gap:
            reworded = [x for x in rewordings(removed, self.origin.code, home) if not result.code.find(x.text)]
            elsewhere = gained_lines(removed, result.code, trees) + reworded
        else:
            elsewhere = gained_lines(removed - set(result.text), result.code, trees, only_in=home)
        return self.doubted(*elsewhere[:_MOST_PLACES_SHOWN]).after(found) if elsewhere else found

    def doubted(self, *doubts: Place) -> EditResult:
        """The result of an edit that has no one place."""
        subject = "the lines around its insertion" if self.origin.is_gap else "the lines that it changes"
        code: ReasonCode | None = None
        if not doubts:
            trouble = f"{subject} are gone or were rewritten"
        elif not any(place.intact for place in doubts):
            trouble = f"upstream changed {subject}"
        elif len(doubts) > 1:
            trouble, code = "the code now stands in several places", "several-places"
        else:
            trouble, code = "one place matches, but too little says that it is the same code", "uncertain-place"
        return EditResult(self.edit, self.origin, trouble=trouble, doubts=doubts, code=code)

    def _stopped_at(self, place: Place, trouble: str, code: ReasonCode | None = None) -> EditResult:
        doubts = (place.changed(),)
        return EditResult(self.edit, self.origin, trouble=trouble, doubts=doubts, is_located=True, code=code)

    def _weighed(self, where: str, before: Verdict, after: Verdict, *, is_everywhere: bool = False) -> EditResult:
        """`before` is the search for the lines as they were, `after` for the lines as we made them."""
        evidence = [f"looked for its lines {where}{'' if before.evidence else ': no candidate'}"]
        evidence += [f"  {line}" for line in before.evidence]
        evidence += [f"  the lines as it makes them stand at {after.place}"] if after.place else []
        return self._decided(before, after, is_everywhere)._replace(evidence=tuple(evidence))

    def _decided(self, before: Verdict, after: Verdict, is_everywhere: bool) -> EditResult:
        done = after.place if after.place and self._is_done_at(after.place) else None
        if done and not before.place:
            # Removed lines may only have moved, and an unpatched copy may stand beside a fixed one.
            copies = [place for place in before.doubts if place.intact and not _touch(place, done)]
            if not copies and (is_everywhere or not self.result.is_gap):
                return EditResult(self.edit, self.origin, upstream_at=done)
            return self.doubted(*copies, done.changed())
        if not before.place:
            return self.doubted(*before.doubts)
        if done and _touch(before.place, done):
            if self._is_longer_when_done(before.place, done):
                return EditResult(self.edit, self.origin, upstream_at=done)
        elif done and support(self.result, done) >= Thresholds.changed_rival_elsewhere * support(
            self.origin, before.place
        ):
            return self.doubted(before.place, done.changed())
        return self._landed(before.place)

    def _is_done_at(self, place: Place) -> bool:
        """Whether the lines as we made them, found at `place`, are our change and not a coincidence."""
        result = self.result
        above, below = equal_runs(result, place, 1)
        if result.is_gap:
            return bool(above and below) and self.origin.text != result.text
        try:
            require_same_holder(result, place)
        except Misfit:
            return False
        # Its depth is judged against a neighbour that stands, as upstream may have shifted the block.
        anchors = [-1] * above + [result.end - result.start] * below
        shifts = {
            len(place.code.indent(place.start + offset)) - len(result.code.indent(result.start + offset))
            for offset in (*range(result.end - result.start), *anchors[:1])
        }
        is_novel = any(is_telling(key) and key not in self.origin.code.index.positions for key in result.text)
        removed = set() if self.origin.is_gap else set(self.origin.text) - set(result.text)
        reach = len(self.origin.text) + 1
        still_there = removed.intersection(place.above(reach) + place.below(reach))
        still_there -= {*result.above(reach + 1), *result.below(reach + 1)}
        return len(shifts) == 1 and not still_there and (len(anchors) == 2 or is_novel)

    def _is_longer_when_done(self, before: Place, done: Place) -> bool:
        """Where the old lines and ours both fit one spot, because the one are among the other: whether ours do best."""
        if self.origin.text != self.result.text:
            return done.end - done.start > before.end - before.start
        if self.origin.code.indent(self.origin.start) != self.result.code.indent(self.result.start):
            return True  # the edit only re-indents, and `done` has that depth beside its neighbours
        rows = done.code.rows
        theirs = done.code.lines[rows[done.start] : rows[done.end - 1] + 1]
        return theirs == list(self.edit.lines)  # the edit changes white space alone

    def _landed(self, place: Place) -> EditResult:
        try:
            edit, reindented = fit(self.edit, self.origin, place, self.result)
        except Misfit as misfit:
            return self._stopped_at(place, str(misfit))
        if self.origin.is_gap and self.result.is_gap:
            sizes = [b - a for a, b in (blank_run(x.code, x.start) for x in (self.origin, self.result, place))]
            if sizes[0] != sizes[1] == sizes[2]:
                return EditResult(self.edit, self.origin, upstream_at=place)
        if list(edit.lines) == place.code.lines[edit.start : edit.end]:
            return EditResult(self.edit, self.origin, upstream_at=place)
        return self._checked(Landing(place, edit, reindented))

    def _checked(self, landing: Landing) -> EditResult:
        """Land, unless the place is of another kind, or upstream has added some of the same a little further off."""
        try:
            require_same_meaning(self.edit, self.origin, self.result, landing.place)
            require_same_exits(self.edit, self.origin, landing.edit, landing.place)
        except Misfit as misfit:
            return self._stopped_at(landing.place, str(misfit))
        if not (copies := repeats(self.origin, self.result, landing.place)):
            return EditResult(self.edit, self.origin, (landing,))
        theirs = {copy.text[0] for copy in copies}
        top, bottom = min(x.start for x in (landing.place, *copies)), max(x.start for x in (landing.place, *copies))
        is_conditional = any(is_directive(key) and not is_import(key) for key in landing.place.code.keys[top:bottom])
        if self.origin.is_gap and not is_conditional and all(is_import(x) and x in theirs for x in self.result.text):
            return EditResult(self.edit, self.origin, upstream_at=copies[0])
        return self._stopped_at(landing.place, f"upstream also adds some of it, at {copies[0]}", "upstream-fixed")


def _touch(a: Place, b: Place) -> bool:
    return a.code.path == b.code.path and a.start <= b.end and b.start <= a.end
