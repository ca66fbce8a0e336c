"""Reasons not to merge two changes, although they touch different nodes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

from patchseries.core.rebase.structural.pairing import similarity
from patchseries.core.rebase.structural.stop import Unmergeable
from patchseries.core.rebase.thresholds import Thresholds
from patchseries.core.syntax import nodes
from patchseries.core.syntax.effects import effects_of, shared_variable
from patchseries.core.syntax.identity import by_position, imported_items, names_bound_by
from patchseries.core.syntax.nodes import shape, squeezed

if TYPE_CHECKING:
    from tree_sitter import Node


def require_same_operation(base: Node, ours: Node, theirs: Node) -> None:
    """Where both sides changed a call or an operation, neither may have changed what is called or the operators."""
    if base.type == "call" and len({nodes.callee_name(node) for node in (base, ours, theirs)}) > 1:
        raise Unmergeable(
            "one side changed which function is called, and the other changed the call", theirs.start_byte
        )
    if base.type in nodes.OPERATIONS and not _operators(base) == _operators(ours) == _operators(theirs):
        raise Unmergeable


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

    def is_copy(other: Node) -> bool:
        if was_rewritten:
            return similarity(base, other) >= Thresholds.copied_statement
        return squeezed(other) == squeezed(base) and bool(_neighbours(other) & _neighbours(base))

    before, after = (
        [x for x in nodes.statements_in(nodes.scope_of(node)) if x != node and x.type == base.type and is_copy(x)]
        for node in (base, theirs)
    )
    return after[0] if len(after) > len(before) else None


def _neighbours(statement: Node) -> set[tuple[int, bytes]]:
    beside = (statement.prev_named_sibling, statement.next_named_sibling)
    return {(side, squeezed(node)) for side, node in enumerate(beside) if node}


def require_safe_wrap(
    base: Sequence[Node], ours: Sequence[Node], theirs: Sequence[Node], inner: Sequence[Node], fresh: Sequence[Node]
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
    for edge in (theirs[0].prev_named_sibling, theirs[-1].next_named_sibling):
        while edge and edge.type == "comment":
            edge = edge.prev_named_sibling if edge.start_byte < at else edge.next_named_sibling
        if edge in fresh:
            raise Unmergeable("upstream added statements at the edge of those that it wraps", at)
