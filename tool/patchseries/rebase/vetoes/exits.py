"""A `return`, `break` or `continue` must not come to skip other code: neither one of ours, nor upstream's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.languages.lines import exit_keyword, is_ended_by_break, key_of
from patchseries.languages.python import nodes
from patchseries.languages.python.parsed import PythonFile
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Place
from patchseries.rebase.decision import Decision, Proposal, Stop
from patchseries.rebase.edits import joined
from patchseries.rebase.syntax.pairing import similarity
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds

if TYPE_CHECKING:
    from tree_sitter import Node

_EXIT = re.compile(rb"\b(?:return|break|continue)\b")
_LOOPS = ("for_statement", "while_statement")
_LEFT_BY = {"return": ("function_definition",), "break": _LOOPS, "continue": _LOOPS}


def exit_leaves_other_code(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """A `return`, `break` or `continue` that we add must still leave the same loop or function."""
    edit, old, new = task.edit, task.origin.code, proposal.places[0].code
    if len(_EXIT.findall(b"".join(edit.lines))) <= len(_EXIT.findall(b"".join(old.lines[edit.start : edit.end]))):
        return
    if not (proposal.landings and old.python and new.python):
        return
    made = joined(new, sorted(landing.edit for landing in proposal.landings))
    for before, after in zip(_exits(old.python, edit), _exits(new.python, made), strict=False):
        if before and after and before[0].type in _LOOPS and not _is_same_loop(before, after):
            yield Stop("its `break` or `continue` would now belong to another loop")
        if before and after and before[0].type not in _LOOPS and not _ends_alike(before[0], after[0]):
            yield Stop("its `return` would now leave another function, and skip other code")


def new_exit_between(first: Decision, second: Decision) -> Place | None:
    """Where upstream now leaves after one edit has run and before another, which may be there to undo it."""
    above, below = first.landings[0].place, second.landings[-1].place
    if (above.code, above.scope) != (below.code, below.scope) or not (now := _exits_between(above, below)):
        return None
    before = [place.text for place in _exits_between(first.origin, second.origin)]
    if len(now) <= len(before) or b"finally:\n" in (*below.openers, *map(key_of, second.edit.lines)):
        return None
    return next((place for place in now if place.text not in before), now[0])


def _exits_between(above: Place, below: Place) -> list[Place]:
    """The lines from one place to another that leave a function or a loop which holds both."""
    code, found = above.code, []
    for at in range(above.start, below.end):
        if word := exit_keyword(code.keys[at]):
            place = Place(code, at, at + 1)
            loops = set() if word == b"return" else set(filter(is_ended_by_break, place.openers))
            is_text = code.python and code.python.string_around(place.line - 1)
            if place.scope == below.scope and loops <= {*above.openers} & {*below.openers} and not is_text:
                found.append(place)
    return found


def _exits(file: PythonFile, edit: Edit) -> Iterator[list[Node]]:
    """For each exit among the edit's lines: the loops or functions around it, innermost first."""
    edited = file.edited([edit])
    start = edited.offsets[edit.start]
    for found in _EXIT.finditer(edited.data, start, start + sum(map(len, edit.lines))):
        word, *around = edited.nodes_at(found.start())
        if word.type in _LEFT_BY:
            yield [node for node in around if node.type in _LEFT_BY[word.type]]


def _is_same_loop(before: list[Node], after: list[Node]) -> bool:
    """Upstream may reword a loop's head. One that also changed how many loops there are has put in another."""
    return len(before) == len(after) or nodes.head(before[0]) == nodes.head(after[0])


def _ends_alike(before: Node, after: Node) -> bool:
    """Whether two functions are one, or the second took over the end of the first and not just a part of it."""
    if nodes.field_text(before, "name") == nodes.field_text(after, "name"):
        return True
    old, new = (nodes.members(nodes.body(function) or function)[-1] for function in (before, after))
    return nodes.shape(old) == nodes.shape(new) or similarity(old, new) >= Thresholds.similar_statement
