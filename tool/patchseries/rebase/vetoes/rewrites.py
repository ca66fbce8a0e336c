"""Vetoes for code that we change and that upstream changed too, although in other nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.languages.python import nodes
from patchseries.languages.python.calls import has_other_receiver
from patchseries.languages.python.effects import effects_of, shared_variable
from patchseries.languages.python.identity import by_position
from patchseries.languages.python.nodes import shape, squeezed
from patchseries.model.patch.match import splice
from patchseries.model.patch.values import split_lines, to_text
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.syntax.insertion import lost_anchors
from patchseries.rebase.syntax.pairing import similarity
from patchseries.rebase.syntax.steps import Clash, Merge
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.vetoes.syntax_veto import Objection, is_nested_anew, syntax_veto

if TYPE_CHECKING:
    from tree_sitter import Node


def syntax_disagrees(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """The merge by syntax must find no clash, and if it has a result, that must be the same but for blank lines."""
    merge, code = task.merge_at(proposal), proposal.places[0].code
    if isinstance(merge.failure, Clash) and not is_nested_anew(task, proposal):
        yield task.stop_in(code, merge.failure.offset, str(merge.failure))
    is_anchored = not any(reason for step in merge.added for reason in lost_anchors(*step))
    if not merge.failure and (merge.edits or merge.upstream_rows) and is_anchored:
        files = (splice(code.lines, edits) for edits in (merge.edits, [each.edit for each in proposal.landings]))
        if len({tuple(line for line in split_lines(data) if not line.isspace()) for data in files}) > 1:
            yield Stop("its lines and its syntax lead to different results")


@syntax_veto
def operation_changed(task: Task, merge: Merge) -> Iterator[Objection]:
    """Where both sides changed a call or an operation, neither may have changed what is called or the operators."""
    for base, ours, theirs in merge.combined:
        is_call = base.type == "call" and not nodes.is_raised(base)
        if is_call and any(
            nodes.callee_name(x) != nodes.callee_name(base) or has_other_receiver(base, x) for x in (ours, theirs)
        ):
            yield Objection("one side changed which function is called, and the other changed the call", theirs)
        if base.type in nodes.OPERATIONS and not _operators(base) == _operators(ours) == _operators(theirs):
            yield Objection("both sides changed the same expression", theirs)
        if base.type == "assignment":
            (targets, source), *sides = map(_assigned, (base, ours, theirs))
            if any(one[0] != targets and other[1] != source for one, other in (sides, sides[::-1])):
                reason = "one side changed how many values are unpacked, and the other where they come from"
                yield Objection(reason, theirs)


def _operators(node: Node) -> list[object]:
    """The operators of an expression and how they nest. It may be too deep for recursion."""
    found: list[object] = []
    waiting = [node]
    while waiting:
        node = nodes.unparenthesized(waiting.pop())
        parts = nodes.parts(node) if node.type in nodes.OPERATIONS else {}
        operands = {role: part for role, part in parts.items() if _is_operation(part)}
        found.append((list(parts), list(operands)))
        waiting += operands.values()
    return found


def _is_operation(operand: Node) -> bool:
    return operand.type != "subscript" and nodes.unparenthesized(operand).type in nodes.OPERATIONS


def _assigned(assignment: Node) -> tuple[int, bytes | str]:
    """How many values it unpacks, and the function or the kind of expression that gives them."""
    target, value = assignment.named_children[0], nodes.unparenthesized(assignment.named_children[-1])
    value = nodes.members(value)[0] if value.type == "await" else value
    count = len(nodes.members(target)) if target.type in nodes.SEQUENCES else 0
    return count, nodes.callee_name(value) if value.type == "call" else value.type


@syntax_veto
def branches_exchanged(task: Task, merge: Merge) -> Iterator[Objection]:
    """Upstream must not have moved a branch's statements to another branch, as it does when it turns a test round."""
    for base, _, theirs in merge.combined:
        before, after = _branches(base), _branches(theirs)
        for index, block in enumerate(before if len(before) == len(after) else ()):
            scores = [(squeezed(block) == squeezed(other), similarity(block, other)) for other in after]
            if max(scores) > max(scores[index], (False, Thresholds.similar_statement)):
                yield Objection("upstream exchanged the branches of the statement that it changes", theirs)


def _branches(statement: Node) -> list[Node]:
    clauses = [child for child in statement.named_children if child.type in nodes.CLAUSES]
    return [block for block in map(nodes.body, [statement, *clauses]) if block] if clauses else []


@syntax_veto
def position_changed(task: Task, merge: Merge) -> Iterator[Objection]:
    """A number that we change must keep its index, and only one side may change how many items go by position."""
    reason = "both sides changed a list in which position has meaning"
    for base, _, theirs in merge.edited:
        is_number = by_position([base]) and base.type != "string" and not nodes.identifiers(base)
        if is_number and len({nodes.members(x.parent).index(x) for x in (base, theirs) if x.parent}) > 1:
            yield Objection(reason, theirs)
    for step in merge.replaced:
        counts = {len(by_position(nodes.members(x))) for x in (step.base[0].parent, step.theirs[0].parent) if x}
        if len(by_position(step.base)) != len(by_position(step.ours)) and len(counts) > 1:
            yield Objection(reason, step.theirs[0])


@syntax_veto
def name_given_up(task: Task, merge: Merge) -> Iterator[Objection]:
    """We must not use a name once more in a statement from which upstream has taken it."""
    for base, ours, theirs in merge.edited:
        if base.parent and base.parent.type in nodes.BLOCKS and base.type not in nodes.COMPOUND:
            before, mine = (
                Counter(nodes.text_of(x) for x in nodes.descendants(node) if x.type == "identifier")
                for node in (base, ours)
            )
            if dropped := (before.keys() & (mine - before).keys()) - nodes.identifiers(theirs):
                yield Objection(f"upstream no longer uses `{to_text(min(dropped))}` here, and the change does", theirs)


@syntax_veto
def unsafe_wrap(task: Task, merge: Merge) -> Iterator[Objection]:
    """What upstream changed in statements that we put in a block must be able to go with them."""
    for base, ours, theirs, _, inner in (step for step in merge.replaced if step.inner):
        before, after, wrapper = effects_of(base), effects_of(theirs), effects_of(ours)
        if after.leaves and not before.leaves:
            yield Objection("upstream added a way out of the statements that it wraps", theirs[0])
        statements = nodes.statements_in(nodes.scope_of(theirs[0]))
        later = effects_of(x for x in statements if x.start_byte >= theirs[-1].end_byte)
        name = shared_variable(after.writes - before.writes, later.reads | (wrapper.reads - before.reads))
        if name := name or shared_variable(wrapper.writes - before.writes, after.reads - before.reads):
            reason = f"upstream's change to the statements that it wraps shares `{name}` with code outside"
            yield Objection(reason, theirs[0])
        own = {each.id for node in inner for each in nodes.descendants(node)}
        others = [x for node in ours for x in nodes.descendants(node) if x.id not in own and x.type == base[0].type]
        changed = [old for old in base if shape(old) not in map(shape, theirs)]
        if any(similarity(old, x) >= Thresholds.similar_statement for old in changed for x in others if x not in ours):
            yield Objection("it copies a statement that upstream changed", theirs[0])


@syntax_veto
def added_at_the_edge(task: Task, merge: Merge) -> Iterator[Objection]:
    """Where we replace members by more, what upstream added right beside them must not care about the difference."""
    for base, ours, theirs, fresh, _ in merge.replaced:
        row = nodes.members(theirs[0].parent) if theirs[0].parent else []
        first, last = row.index(theirs[0]), row.index(theirs[-1])
        beside = [node for node in (*row[max(first - 1, 0) : first], *row[last + 1 : last + 2]) if node in fresh]
        is_wrap = any(node.type in nodes.BRANCHING for node in ours)
        if not beside or not (is_wrap or len(ours) > len(base)):
            continue
        is_in_block = theirs[0].parent and theirs[0].parent.type == "block"
        if by_position(ours) or (is_in_block and nodes.scope_of(theirs[0]).type == "class_definition"):
            yield Objection("upstream added at the edge of what it rewrites, where order has meaning", theirs[0])
        # All that we wrap counts as ours, since upstream's statement may belong inside with it.
        before, mine, new = effects_of([] if is_wrap else base), effects_of(ours), effects_of(beside)
        name = shared_variable((mine.writes | mine.mutates) - before.writes - before.mutates, new.reads | new.writes)
        if name or mine.leaves > before.leaves or shared_variable(new.writes | new.mutates, mine.reads - before.reads):
            yield Objection("upstream added code that depends on what it rewrites", theirs[0])
