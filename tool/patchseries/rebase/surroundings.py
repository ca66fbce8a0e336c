"""An edit's own lines may stand unchanged while upstream gave them another meaning through the lines around them."""

from __future__ import annotations

from patchseries.languages.lines import code_lines, key_of, without_comment
from patchseries.languages.python.calls import has_other_receiver
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Code, Place
from patchseries.rebase.fit import Misfit
from patchseries.rebase.nesting import require_same_nesting
from patchseries.rebase.thresholds import Thresholds


def require_same_meaning(edit: Edit, origin: Place, result: Place, place: Place) -> None:
    """Raises `Misfit` if the edit would do something else at `place` than at `origin`, where it gave `result`."""
    removed, added = _code_in(origin), _code_in(result)
    if changes_only_comments(edit, origin.code):
        if place.code.python and place.code.python.string_around(place.line - 1):
            require_same_holder(origin, place)
        return
    require_same_holder(origin, place)
    if set(map(key_of, added)).intersection(place.openers).difference(origin.openers):
        raise Misfit("upstream has put these lines in the same kind of block as it does")
    if len(added) > len(removed) > 0 and _has_new_neighbour(origin, place):
        raise Misfit("upstream added lines beside those that it rewrites")
    require_same_nesting(removed, added, origin, place)


def changes_only_comments(edit: Edit, old: Code) -> bool:
    before, after = (code_lines(lines) for lines in (old.lines[edit.start : edit.end], edit.lines))
    return list(map(without_comment, before)) == list(map(without_comment, after))


def require_same_holder(origin: Place, place: Place) -> None:
    """Lines that stood in a call to one function, in a string or in a block must not land in something else."""
    before, after = (each.code.holder(each.line - 1) for each in (origin, place))
    if before and after and before != after:
        raise Misfit(f"its place was in {before}, and is now in {after}")
    if origin.code.python and place.code.python:
        old, new = origin.code.python.holder(origin.line - 1).parent, place.code.python.holder(place.line - 1).parent
        if old and new and old.type == new.type == "call" and has_other_receiver(old, new):
            raise Misfit(f"its place was in {before}, and that is now called on another object")


def _code_in(place: Place) -> list[bytes]:
    """Its lines, without comments and without those that go on with a string."""
    code, python = place.code, place.code.python
    rows = code.rows[place.start : place.end]
    return code_lines(code.lines[row] for row in rows if not (python and python.string_around(row)))


def _has_new_neighbour(origin: Place, place: Place) -> bool:
    """Whether upstream put lines between the place and one of its old neighbours, or the end of the file."""
    reach = Thresholds.longest_run
    for old, new in ((origin.above(reach), place.above(reach)), (origin.below(reach), place.below(reach))):
        old, new = code_lines(old), code_lines(new)
        if old[:1] != new[:1] and (not old or old[0] in new):
            return True
    return False
