"""Place an edit by merging syntax trees, where matching lines could not."""

from __future__ import annotations

from patchseries.rebase.code import Code
from patchseries.rebase.decision import Landing, Proposal, Stop
from patchseries.rebase.strategies.by_lines import file_to_follow
from patchseries.rebase.syntax.steps import Clash
from patchseries.rebase.task import Task


def syntax_in_its_file(task: Task) -> Proposal | None:
    return _merged(task, task.home) if task.home and not task.has_named_line else None


def syntax_where_lines_led(task: Task) -> Proposal | None:
    """In another file: where lines found the edit's place and failed, or else where the file's other edits went."""
    known = task.decision
    found = known.verdict.places or (known.doubts if known.is_located else ())
    target = found[0].code if found else file_to_follow(task)
    return _merged(task, target) if target and target is not task.home else None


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
