"""Place edits by merging syntax trees, where matching lines could not."""

from __future__ import annotations

from collections.abc import Sequence

from patchseries.model.patch.match import splice
from patchseries.model.patch.values import Edit, split_lines
from patchseries.rebase.code import Code, Place
from patchseries.rebase.edit_result import EditResult, Landing
from patchseries.rebase.edits import joined
from patchseries.rebase.locate import new_copies
from patchseries.rebase.repeats import repeats
from patchseries.rebase.structural.merge import merge_by_syntax
from patchseries.rebase.structural.stop import NeighbourChanged, Unmergeable
from patchseries.rebase.trees import Trees


def merged_by_syntax(attempts: Sequence[EditResult], target: Code, trees: Trees) -> EditResult:
    """One result for these edits of one file, merged together into `target`.

    Where that cannot be done, it is the first of `attempts`, with a better reason if there is one. An edit that the
    line matcher landed keeps that landing, unless the syntax shows a clash with something that upstream added.
    """
    first, old = attempts[0], attempts[0].origin.code
    if not old.python or not target.python:
        return first
    try:
        merged = merge_by_syntax(old.python, [each.edit for each in attempts], target.python, trees.python_containing)
    except RecursionError:  # an expression of many hundred terms
        return first
    except Unmergeable as stop:
        failed = first._replace(evidence=(*first.evidence, f"could not merge by syntax{stop.reason and ': '}{stop}"))
        # Where upstream nested the code anew, the merge did not get as far as the place that the lines found.
        is_nested_anew = any(len(x.place.openers) != len(first.origin.openers) for x in first.landings)
        if not stop.reason or is_nested_anew or (first.landings and isinstance(stop, NeighbourChanged)):
            return failed
        row = target.python.row_at(stop.offset)
        doubts = first.doubts or (target.place(row, row + 1).changed(),)
        return failed._replace(landings=(), trouble=stop.reason, code=stop.code, doubts=doubts, is_judged=True)
    if len(attempts) == 1 and merged.edits and _says_the_same(target, merged.edits, first.landings):
        return first
    edit = joined(old, [each.edit for each in attempts])
    landings = tuple(Landing(target.place(made.start, made.end), made) for made in merged.edits)
    already = [target.place(row, row + 1) for row in merged.upstream_rows]
    here = [landing.place for landing in landings] or already
    for rows in merged.displaced_rows:
        if copies := _copies_elsewhere(old.place(rows.start, rows.stop), here[0], trees):
            trouble = "upstream changed the code here, and has its old text elsewhere"
            doubts = (here[0].changed(), *(copy.changed() for copy in copies))
            return first._replace(
                landings=(), trouble=trouble, code="several-places", doubts=doubts, is_located=False, is_judged=True
            )
    if not already and (repeated := _repeats_at_other_depth(first, landings)):
        trouble = f"upstream also adds some of it, at {repeated[0]}"
        doubts = (here[0].changed(),)
        return first._replace(landings=(), trouble=trouble, code="upstream-fixed", doubts=doubts, is_located=True)
    notes = [*merged.notes, *(f"left out the part that upstream has at line {x.line}" for x in already if landings)]
    return EditResult(
        edit,
        old.place(edit.start, edit.end),
        landings,
        None if landings else already[0],
        redirects=first.redirects,
        notes=tuple(notes),
        evidence=(*first.evidence, "merged by syntax"),
    )


def _says_the_same(target: Code, edits: Sequence[Edit], landings: Sequence[Landing]) -> bool:
    """Whether both give one file, blank lines aside. The line matcher keeps those as the patch's author had them."""
    results = (splice(target.lines, each) for each in (edits, [landing.edit for landing in landings]))
    return len({tuple(line for line in split_lines(data) if not line.isspace()) for data in results}) == 1


def _repeats_at_other_depth(attempt: EditResult, landings: Sequence[Landing]) -> list[Place]:
    """The merge compares our statements with those of one block, and upstream may have put them in the next."""
    edit, origin = attempt.edit, attempt.origin
    if not origin.is_gap or len(landings) != 1 or not origin.scope:
        return []
    result = origin.code.edited([edit]).place(edit.start, edit.start + len(edit.lines))
    return [copy for copy in repeats(origin, result, landings[0].place) if copy.openers != result.openers]


def _copies_elsewhere(statement: Place, here: Place, trees: Trees) -> list[Place]:
    """Where a statement that upstream rewrote at `here` now stands as it was, in another definition."""
    return [x for x in new_copies(statement, trees) if (x.code, x.scope) != (here.code, here.scope)]
