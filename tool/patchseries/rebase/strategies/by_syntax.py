"""Place an edit by merging syntax trees, where matching lines could not."""

from __future__ import annotations

from patchseries.rebase.code import Code
from patchseries.rebase.decision import Landing, Proposal, Stop
from patchseries.rebase.syntax.steps import Clash
from patchseries.rebase.task import Task


def syntax_in_its_file(task: Task) -> Proposal | None:
    return _merged(task, task.home) if task.home and not task.has_named_line else None


def syntax_where_lines_led(task: Task) -> Proposal | None:
    """In the file where the strategy before this one found the edit's place, and failed."""
    if not task.trace or not (stop := task.trace[-1].stop) or task.trace[-1].notes:
        return None
    found = task.trace[-1].places or (stop.places if stop.is_located else ())
    return _merged(task, found[0].code) if found and found[0].code is not task.home else None


def _merged(task: Task, target: Code) -> Proposal | None:
    if not (task.origin.code.python and target.python):
        return None
    merge = task.merged_into(target)
    if isinstance(merge.failure, Clash):
        return Proposal(stop=task.stop_in(target, merge.failure.offset, str(merge.failure)))
    if merge.failure:
        return Proposal(stop=Stop(str(merge.failure)))
    landings = tuple(Landing(target.place(edit.start, edit.end), edit) for edit in merge.edits)
    already = [target.place(row, row + 1) for row in merge.upstream_rows]
    notes = (*merge.notes, *(f"left out the part that upstream has at line {place.line}" for place in already))
    return Proposal(landings, already[0] if already else None, notes=notes)
