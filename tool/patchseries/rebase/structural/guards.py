"""Reasons not to merge two changes, although they touch different nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING

from patchseries.languages.lines import names_in
from patchseries.languages.python import nodes
from patchseries.languages.python.calls import has_other_receiver
from patchseries.languages.python.effects import effects_of, local_variables, shared_variable
from patchseries.languages.python.identity import by_position, imported_items, names_bound_by
from patchseries.languages.python.nodes import Role, shape, squeezed
from patchseries.rebase.structural.pairing import similarity
from patchseries.rebase.structural.stop import Unmergeable
from patchseries.rebase.thresholds import Thresholds

if TYPE_CHECKING:
    from tree_sitter import Node


def require_same_operation(base: Node, ours: Node, theirs: Node) -> None:
    """Where both sides changed a call or an operation, neither may have changed what is called or the operators."""
    if (
        base.type == "call"
        and not nodes.is_raised(base)
        and any(nodes.callee_name(x) != nodes.callee_name(base) or has_other_receiver(base, x) for x in (ours, theirs))
    ):
        raise Unmergeable(
            "one side changed which function is called, and the other changed the call", theirs.start_byte
        )
    if base.type in nodes.OPERATIONS and not _operators(base) == _operators(ours) == _operators(theirs):
        raise Unmergeable("both sides changed the same expression", theirs.start_byte)
    if base.type == "assignment":
        (targets, source), *sides = map(_assigned, (base, ours, theirs))
        if any(one[0] != targets and other[1] != source for one, other in (sides, sides[::-1])):
            reason = "one side changed how many values are unpacked, and the other where they come from"
            raise Unmergeable(reason, theirs.start_byte)


def _assigned(assignment: Node) -> tuple[int, bytes | str]:
    """How many values it unpacks, and the function or the kind of expression that gives them."""
    target, value = assignment.named_children[0], nodes.unparenthesized(assignment.named_children[-1])
    value = nodes.members(value)[0] if value.type == "await" else value
    count = len(nodes.members(target)) if target.type in nodes.SEQUENCES else 0
    return count, nodes.callee_name(value) if value.type == "call" else value.type


def require_different_inputs(base: Sequence[Node], ours: Sequence[Node], theirs: Sequence[Node]) -> None:
    """Two changes that bring one variable into one computation are most likely one fix, which would be made twice."""
    shared = (effects_of(ours).reads & effects_of(theirs).reads) - effects_of(base).reads - {(b"self",)}
    if shared and (inputs := local_variables(shared, theirs[0])):
        name = b".".join(min(inputs)).decode(errors="replace")
        reason = f"upstream seems to have made the same change in its own way: it too brings in `{name}`"
        raise Unmergeable(reason, theirs[0].start_byte, "upstream-fixed")


def require_no_replaced_name(base: Node, ours: Node, theirs: Node) -> None:
    """We must not use a name once more in a statement from which upstream has taken it."""
    before, mine = (
        Counter(nodes.text_of(x) for x in nodes.descendants(node) if x.type == "identifier") for node in (base, ours)
    )
    if dropped := (before.keys() & (mine - before).keys()) - nodes.identifiers(theirs):
        reason = f"upstream no longer uses `{min(dropped).decode(errors='replace')}` here, and the change does"
        raise Unmergeable(reason, theirs.start_byte)


def require_same_slot(role: Role, base: Mapping[Role, Node], theirs: Mapping[Role, Node]) -> None:
    """Parts that only their order tells apart, such as decorators, must be as many as before and in that order."""
    alike = [[part for key, part in side.items() if key[0] == role[0]] for side in (base, theirs)]
    if len(alike[0]) == len(alike[1]) == 1:  # such as a class's whole body, whose shape is slow to take
        return
    before, after = (list(map(shape, parts)) for parts in alike)
    index = role[1]
    is_reordered = (
        len(before) == len(after)
        and before[index] != after[index]
        and (before[index] in after or after[index] in before)
    )
    if len(before) != len(after) or is_reordered:
        raise Unmergeable


def require_same_branches(base: Node, theirs: Node) -> None:
    """Upstream must not have moved a branch's statements to another branch, as it does when it turns a test round."""
    before, after = _branches(base), _branches(theirs)
    for index, block in enumerate(before if len(before) == len(after) else ()):
        scores = [(squeezed(block) == squeezed(other), similarity(block, other)) for other in after]
        if max(scores) > max(scores[index], (False, Thresholds.similar_statement)):
            raise Unmergeable("upstream exchanged the branches of the statement that it changes", theirs.start_byte)


def _branches(statement: Node) -> list[Node]:
    clauses = [child for child in statement.named_children if child.type in nodes.CLAUSES]
    return [block for block in map(nodes.body, [statement, *clauses]) if block] if clauses else []


def require_same_index(base: Node, theirs: Node) -> None:
    """A number or constant says nothing of its role, so only one at the same position in its list is the same item."""
    if not by_position([base]) or base.type == "string" or nodes.identifiers(base):
        return
    if len({nodes.members(item.parent).index(item) for item in (base, theirs) if item.parent}) > 1:
        raise Unmergeable("both sides changed a list in which position has meaning", theirs.start_byte)


def _operators(node: Node) -> list[object]:
    node = nodes.unparenthesized(node)
    if node.type not in nodes.OPERATIONS:
        return []
    return [(role, [] if part.type == "subscript" else _operators(part)) for role, part in nodes.parts(node).items()]


def require_no_clash(ours: Sequence[Node], fresh: Sequence[Node]) -> None:
    """Upstream's new members must not repeat one of ours, or give one of our names another meaning."""
    for node, other in product(ours, fresh):
        same_imports = {name for name, _ in imported_items(node).items() & imported_items(other).items()}
        if names := (names_bound_by(node) & names_bound_by(other)) - same_imports:
            name = min(names).decode(errors="replace")
            raise Unmergeable(f"upstream also adds `{name}`, in its own way", other.start_byte, "upstream-fixed")
        if all(nodes.is_docstring(nodes.expression(x)) for x in (node, other)):
            raise Unmergeable("upstream also adds a docstring", other.start_byte)
        if node.type == other.type and similarity(node, other) == 1 and shape(node) == shape(other):
            raise Unmergeable("upstream adds the same code, but not at that point", other.start_byte, "upstream-fixed")


def require_same_positions(base: Sequence[Node], ours: Sequence[Node], theirs: Sequence[Node]) -> None:
    """If we change how many items a list has by position, upstream must not have changed that too."""
    old, new = base[0].parent, theirs[0].parent
    counts = {len(by_position(nodes.members(holder))) for holder in (old, new) if holder}
    if len(by_position(base)) != len(by_position(ours)) and len(counts) > 1:
        raise Unmergeable("both sides changed a list in which position has meaning", theirs[0].start_byte)


def require_no_copy(pairs: Sequence[tuple[Node, Node]], *, is_edited: bool) -> None:
    """Upstream must not have copied these statements within their function, or our change may belong in both copies.

    Each pair is a statement in the two releases: the one that we edit, or the neighbours of our insertion.
    """
    copies = [_new_copy(base, theirs, is_edited) for base, theirs in pairs]
    if copies[0] and all(copies):
        raise Unmergeable("upstream copied the code within its function", copies[0].start_byte, "several-places")


def _new_copy(base: Node, theirs: Node, is_edited: bool) -> Node | None:
    was_rewritten = is_edited and base.type not in nodes.COMPOUND and shape(base) != shape(theirs)
    is_distinctive = is_edited and len(names_in(nodes.text_of(base))) >= Thresholds.distinctive_statement

    def is_copy(other: Node) -> bool:
        if was_rewritten:
            return similarity(base, other) >= Thresholds.copied_statement
        return squeezed(other) == squeezed(base) and (is_distinctive or bool(_neighbours(other) & _neighbours(base)))

    before, after = (
        [x for x in nodes.statements_in(nodes.scope_of(node)) if x != node and x.type == base.type and is_copy(x)]
        for node in (base, theirs)
    )
    return after[0] if len(after) > len(before) else None


def _neighbours(statement: Node) -> set[tuple[int, bytes]]:
    beside = (statement.prev_named_sibling, statement.next_named_sibling)
    return {(side, squeezed(node)) for side, node in enumerate(beside) if node}


def require_safe_wrap(
    base: Sequence[Node], ours: Sequence[Node], theirs: Sequence[Node], inner: Sequence[Node]
) -> None:
    """We put `base` in a block, as `inner`. What upstream changed in those statements must be able to go with them."""
    before, after, at = effects_of(base), effects_of(theirs), theirs[0].start_byte
    if after.leaves and not before.leaves:
        raise Unmergeable("upstream added a way out of the statements that it wraps", at)
    scope = nodes.scope_of(theirs[0])
    later = [x for x in nodes.statements_in(scope) if x.start_byte >= theirs[-1].end_byte]
    wrapper = effects_of(ours)
    name = shared_variable(after.writes - before.writes, effects_of(later).reads | (wrapper.reads - before.reads))
    if name := name or shared_variable(wrapper.writes - before.writes, after.reads - before.reads):
        raise Unmergeable(f"upstream's change to the statements that it wraps shares `{name}` with code outside", at)
    own = {each.id for node in inner for each in nodes.descendants(node)}
    others = [x for node in ours for x in nodes.descendants(node) if x.id not in own and x.type == base[0].type]
    changed = [old for old in base if shape(old) not in map(shape, theirs)]
    if any(similarity(old, x) >= Thresholds.similar_statement for old in changed for x in others if x not in ours):
        raise Unmergeable("it copies a statement that upstream changed", at)


def require_settled_edges(
    base: Sequence[Node], ours: Sequence[Node], theirs: Sequence[Node], fresh: Sequence[Node]
) -> None:
    """We replace `base` by more than it was. What upstream added right beside it must not care about the difference."""
    holder, at = theirs[0].parent, theirs[0].start_byte
    row = nodes.members(holder) if holder else []
    first, last = row.index(theirs[0]), row.index(theirs[-1])
    beside = [node for node in (*row[max(first - 1, 0) : first], *row[last + 1 : last + 2]) if node in fresh]
    is_wrap = any(node.type in nodes.BRANCHING for node in ours)
    if not holder or not beside or not (is_wrap or len(ours) > len(base)):
        return
    if by_position(ours) or (holder.type == "block" and nodes.scope_of(theirs[0]).type == "class_definition"):
        raise Unmergeable("upstream added at the edge of what it rewrites, where order has meaning", at)
    # All that we wrap counts as ours, since upstream's statement may belong inside with it.
    before, mine, new = effects_of([] if is_wrap else base), effects_of(ours), effects_of(beside)
    name = shared_variable((mine.writes | mine.mutates) - before.writes - before.mutates, new.reads | new.writes)
    if name or mine.leaves > before.leaves or shared_variable(new.writes | new.mutates, mine.reads - before.reads):
        raise Unmergeable("upstream added code that depends on what it rewrites", at)
