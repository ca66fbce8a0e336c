"""Place an edit by matching lines: in its own file, in one that was named for it, or anywhere in the new release."""

from __future__ import annotations

from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Code, Place, is_telling
from patchseries.rebase.decision import Landing, Proposal, Stop
from patchseries.rebase.fit import Misfit, blank_run, fit
from patchseries.rebase.search.candidates import (
    equal_runs,
    is_other_branch,
    kinship,
    other_holder,
    places_like,
    support,
)
from patchseries.rebase.search.locate import Found, is_among_imports, locate_anywhere, locate_at_home, locate_in
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds


def exact_match(task: Task) -> Proposal | None:
    """Its hunk matches once in the old file and once in the new, in the same definition and branch."""
    origin, edit, home = task.origin, task.edit, task.home
    if not home or task.exact_shift is None:
        return None
    moved = Edit(edit.start + task.exact_shift, edit.end + task.exact_shift, edit.lines)
    place = home.place(moved.start, moved.end)
    if home is origin.code:
        return Proposal((Landing(place, moved),), evidence=("upstream did not change its file",))
    # A hunk at one end of a file has no context there, and matches although upstream added at that end too.
    if (place.text, place.scope) != (origin.text, origin.scope) or is_other_branch(origin, place):
        return None
    return Proposal((Landing(place, moved),))


def named_line(task: Task) -> Proposal | None:
    """At the line that the user chose."""
    if not (task.home and task.redirect and task.redirect.new_line):
        return None
    named = [place for place in places_like(task.origin, task.home) if place.line == task.redirect.new_line]
    return _made_at(task, named[0]) if named and named[0].intact else Proposal(stop=task.doubt(*named[:1]))


def lines_in_its_file(task: Task) -> Proposal | None:
    """In its own definition, or anywhere in a file that the user named."""
    if not task.home or task.trace:
        return None
    if task.redirect:
        return _in_file(task, task.home)
    return _weighed(task, locate_at_home(task.origin, task.home), locate_at_home(task.result, task.home), is_wide=False)


def lines_in_any_file(task: Task) -> Proposal | None:
    """In every file that upstream changed or added, unless its lines were found already and that was refused."""
    known = task.decision
    if known.is_located or any(each.veto and not each.is_by_syntax for each in task.trace):
        return None
    proposal = _weighed(task, locate_anywhere(task.origin, task.trees), locate_anywhere(task.result, task.trees))
    if known.doubts and not (proposal.upstream_at or _is_news(task, proposal)):
        return Proposal(stop=Stop("it found no place beyond those"), evidence=proposal.evidence)
    return proposal


def lines_with_the_other_edits(task: Task) -> Proposal | None:
    if not (code := file_to_follow(task)):
        return None
    proposal = _in_file(task, code)
    if proposal.stop:  # the places that were in doubt before still are
        return proposal._replace(stop=Stop(f"in {code.path}, {proposal.stop.reason}"))
    return proposal


def file_to_follow(task: Task) -> Code | None:
    """An edit that fits several files, or whose file is gone, goes to the one where all the file's other edits went."""
    origin, known, files = task.origin, task.decision, task.files_of_the_others
    if len(files) != 1 or known.is_located:
        return None
    (code,) = files
    fits_it = any(place.code is code and place.intact for place in known.doubts)
    is_among_several = fits_it and len({place.code for place in known.doubts}) > 1
    is_gone = not task.trees.new.get(origin.code.path)
    is_heir = is_gone and (is_among_imports(origin) or kinship(origin.code, code) >= Thresholds.related_file)
    return code if is_among_several or is_heir else None


def _in_file(task: Task, code: Code) -> Proposal:
    return _weighed(task, locate_in(task.origin, code), locate_in(task.result, code))


def _is_news(task: Task, proposal: Proposal) -> bool:
    """Whether a wide search has more to say than that at home. It must not overrule a doubt in the same definition."""
    found, path = proposal.stop.places if proposal.stop else proposal.places, task.origin.code.path
    if {(x.code, x.scope) for x in found} <= {(x.code, x.scope) for x in task.decision.doubts}:
        return False
    return not proposal.stop or any(x.intact if x.code.path == path else _is_new_home(x, task.trees) for x in found)


def _is_new_home(place: Place, trees: Trees) -> bool:
    """False if the old release had a definition of that name in that file, which therefore took nothing over."""
    old = code_at(trees.old, place.code.path)
    return not (place.scope and old and old.python and old.python.definition(place.scope))


def _weighed(task: Task, before: Found, after: Found, *, is_wide: bool = True) -> Proposal:
    """`before` is the search for the lines as they were, `after` for the lines as we made them."""
    evidence = (*before.evidence, *[f"the lines as it makes them stand at {after.place}"] * bool(after.place))
    done = after.place if after.place and _is_done_at(task, after.place) else None
    return _old_or_done(task, before, done, is_wide)._replace(evidence=evidence)


def _old_or_done(task: Task, before: Found, done: Place | None, is_wide: bool) -> Proposal:
    old = before.place
    if not done:
        return _made_at(task, old) if old else Proposal(stop=task.doubt(*before.doubts))
    if not old:
        # Removed lines may only have moved, and an unpatched copy may stand beside a fixed one.
        copies = [place for place in before.doubts if place.intact and not _touch(place, done)]
        if copies or (task.result.is_gap and not is_wide):
            return Proposal(stop=task.doubt(*copies, done.changed()))
        return Proposal(upstream_at=done)
    if _touch(old, done):
        return Proposal(upstream_at=done) if _is_longer_when_done(task, old, done) else _made_at(task, old)
    if support(task.result, done) >= Thresholds.changed_rival_elsewhere * support(task.origin, old):
        return Proposal(stop=task.doubt(old, done.changed()))
    return _made_at(task, old)


def _is_done_at(task: Task, place: Place) -> bool:
    """Whether the lines as we made them, found at `place`, are our change and not a coincidence."""
    origin, result = task.origin, task.result
    above, below = equal_runs(result, place, 1)
    if result.is_gap:
        return bool(above and below) and origin.text != result.text
    if other_holder(result, place):
        return False
    # Its depth is judged against a neighbour that stands, as upstream may have shifted the block.
    anchors = [-1] * above + [result.end - result.start] * below
    shifts = {
        len(place.code.indent(place.start + offset)) - len(result.code.indent(result.start + offset))
        for offset in (*range(result.end - result.start), *anchors[:1])
    }
    is_novel = any(is_telling(key) and key not in origin.code.index.positions for key in result.text)
    removed = set() if origin.is_gap else set(origin.text) - set(result.text)
    reach = len(origin.text) + 1
    still_there = removed.intersection(place.above(reach) + place.below(reach))
    still_there -= {*result.above(reach + 1), *result.below(reach + 1)}
    return len(shifts) == 1 and not still_there and (len(anchors) == 2 or is_novel)


def _is_longer_when_done(task: Task, old: Place, done: Place) -> bool:
    """Where the old lines and ours both fit one spot, because the one are among the other: whether ours do best."""
    origin, result = task.origin, task.result
    if origin.text != result.text:
        return done.end - done.start > old.end - old.start
    if origin.code.indent(origin.start) != result.code.indent(result.start):
        return True  # the edit only re-indents, and `done` has that depth beside its neighbours
    rows = done.code.rows
    return done.code.lines[rows[done.start] : rows[done.end - 1] + 1] == list(task.edit.lines)  # only white space


def _made_at(task: Task, place: Place) -> Proposal:
    origin, result = task.origin, task.result
    try:
        edit, reindented = fit(task.edit, origin, place, result)
    except Misfit as misfit:
        return Proposal(stop=Stop(str(misfit), places=(place.changed(),), is_located=True))
    if origin.is_gap and result.is_gap:  # it changes only how many lines are blank
        before, ours, theirs = (b - a for a, b in (blank_run(x.code, x.start) for x in (origin, result, place)))
        if before != ours == theirs:
            return Proposal(upstream_at=place)
    if list(edit.lines) == place.code.lines[edit.start : edit.end]:
        return Proposal(upstream_at=place)
    return Proposal((Landing(place, edit, reindented),))


def _touch(a: Place, b: Place) -> bool:
    return a.code.path == b.code.path and a.start <= b.end and b.start <= a.end
