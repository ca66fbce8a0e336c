"""Vetoes for an edit whose own lines stand unchanged, while the lines around them now give them another meaning."""

from __future__ import annotations

from collections.abc import Iterator

from patchseries.languages.lines import code_lines, key_of
from patchseries.rebase.code import Place
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.search.candidates import other_holder
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.vetoes.nesting import nesting_faults


def holder_changed(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Lines that stood in a call to one function, in a string or in a block must not land in something else."""
    for place in _copied_to(task, proposal):
        is_in_string = place.code.python and place.code.python.string_around(place.line - 1)
        if (is_in_string or not task.changes_only_comments) and (reason := other_holder(task.origin, place)):
            yield Stop(reason)


def wrapped_alike(task: Task, proposal: Proposal) -> Iterator[Stop]:
    for place in _copied_to(task, proposal):
        if set(map(key_of, _code_in(task.result))).intersection(place.openers).difference(task.origin.openers):
            yield Stop("upstream has put these lines in the same kind of block as it does")


def nesting_changed(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Our lines and upstream's beside them must stay in their blocks. A merge by syntax proves that by parsing."""
    if proposal.is_by_syntax or task.changes_only_comments:
        return
    removed, added = _code_in(task.origin), _code_in(task.result)
    for place in _copied_to(task, proposal):
        if len(added) > len(removed) > 0 and _has_new_neighbour(task.origin, place):
            yield Stop("upstream added lines beside those that it rewrites")
        yield from map(Stop, nesting_faults(removed, added, task.origin, place))


def _copied_to(task: Task, proposal: Proposal) -> list[Place]:
    """Where the edit lands line for line. Only there can the lines around the two places be compared."""
    added = [key_of(line) for line in task.edit.lines if line.strip()]
    return [
        place
        for place, edit, _ in proposal.landings
        if not proposal.is_by_syntax
        or (place.is_gap and task.origin.is_gap and added == [key_of(line) for line in edit.lines if line.strip()])
    ]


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
