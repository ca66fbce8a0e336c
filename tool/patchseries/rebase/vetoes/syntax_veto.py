"""Make a veto of a function that judges the steps of a merge by syntax."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import TYPE_CHECKING, NamedTuple

from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.syntax.steps import Merge
from patchseries.rebase.task import Task

if TYPE_CHECKING:
    from tree_sitter import Node


class Objection(NamedTuple):
    reason: str
    at: Node
    """In the new file."""
    code: ReasonCode = "upstream-changed"


def syntax_veto(judge: Callable[[Task, Merge], Iterable[Objection]]) -> Callable[[Task, Proposal], Iterator[Stop]]:
    """It strikes a proposal that was made by lines too, since that would join the same nodes."""

    @wraps(judge)
    def veto(task: Task, proposal: Proposal) -> Iterator[Stop]:
        if not is_nested_anew(task, proposal):
            for reason, node, code in judge(task, task.merge_at(proposal)):
                yield task.stop_in(proposal.places[0].code, node.start_byte, reason, code)

    return veto


def is_nested_anew(task: Task, proposal: Proposal) -> bool:
    """Whether lines found a place at another depth. A merge by syntax keeps to one, and so did not get as far."""
    return not proposal.is_by_syntax and len(proposal.places[0].openers) != len(task.origin.openers)
