"""Find where members that we add go among upstream's, unless upstream has taken away what they stood beside."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.languages.python import nodes
from patchseries.languages.python.effects import effects_of, local_variables, shared_variable
from patchseries.languages.python.identity import by_position
from patchseries.languages.python.nodes import expression, identifiers, shape
from patchseries.model.patch.values import to_text
from patchseries.rebase.syntax.steps import Gap

if TYPE_CHECKING:
    from tree_sitter import Node


def is_declaration(node: Node) -> bool:
    """Whether it is a definition, import or field outside any function, whose neighbours say nothing about it."""
    scope, kind = nodes.scope_of(node).type, expression(nodes.undecorated(node)).type
    is_field = scope == "class_definition" and kind == "assignment"
    return is_field or (scope != "function_definition" and kind in (*nodes.DEFINITIONS, *nodes.IMPORTS))


def adds_code(ours: Sequence[Node], gap: Gap) -> bool:
    """Whether these are statements that run in turn, and not only declarations or items of a list."""
    return gap.base.type in nodes.BLOCKS and not all(map(is_declaration, ours))


def position_among_fresh(ours: Sequence[Node], gap: Gap) -> int:
    """How many of upstream's new members go before ours."""
    if gap.base.type not in nodes.BLOCKS:
        return 0 if by_position(ours) and gap.base.type != "parameters" else len(gap.fresh)
    scope = nodes.scope_of(gap.theirs)
    if scope.type == "function_definition":
        return sum(nodes.is_docstring(expression(node)) for node in gap.fresh[:1]) if gap.gone_below else len(gap.fresh)
    rank = max(_rank(node, scope) for node in ours)
    position = max((i + 1 for i, node in enumerate(gap.fresh) if _rank(node, scope) <= rank), default=0)
    if scope.type == "module" and rank < _rank(gap.theirs, scope):
        # Code that runs at import may already call what we define.
        return next((i for i, node in enumerate(gap.fresh) if _rank(node, scope) > rank), position)
    return position


def _rank(node: Node, scope: Node) -> int:
    """The usual order of things: imports, then a module's definitions and its code, or a class's fields and methods."""
    if node.type in nodes.IMPORTS or nodes.is_docstring(expression(node)):
        return 0
    return 1 + ((nodes.undecorated(node).type in nodes.DEFINITIONS) == (scope.type == "class_definition"))


def lost_anchors(ours: Sequence[Node], gap: Gap) -> Iterator[str]:
    """Why the syntax cannot tell that an addition still belongs at its gap. The lines around it may yet tell."""
    if gap.base.type in nodes.IMPORTS or all(node.type in nodes.IMPORTS for node in ours):
        return
    is_entry = gap.base.type not in nodes.BLOCKS or any(
        is_declaration(x) and x.type == "expression_statement" for x in ours
    )
    if (gap.gone_above and gap.gone_below) or (is_entry and (gap.gone_above or gap.gone_below)):
        yield "upstream removed what stood beside its insertion"
    # An addition is usually written like its neighbours. If upstream has given that up, it needs a person too.
    used = {name for node in ours for name in _pattern_names(node)}
    for before, after in gap.neighbours:
        if dropped := used & (_pattern_names(before) - _pattern_names(after)):
            name = to_text(max(dropped, key=lambda name: (len(name), name)))
            yield f"upstream no longer uses `{name}` beside its insertion, which still does"
    if adds_code(ours, gap):
        yield from _changed_neighbours(ours, gap)


def _pattern_names(node: Node) -> set[bytes]:
    """The names in an item, a simple statement or a definition's decorators."""
    if node.type in nodes.COMPOUND:
        return {name for child in node.named_children if child.type == "decorator" for name in identifiers(child)}
    return set() if node.type in nodes.IMPORTS else identifiers(node)


def _changed_neighbours(ours: Sequence[Node], gap: Gap) -> Iterator[str]:
    """Our statements must not depend on a neighbour that upstream changed, nested or removed."""
    mine, gone = effects_of(ours), effects_of([*gap.gone_above, *gap.gone_below[:1]])
    if effects_of(gap.gone_above).leaves:
        yield "upstream removed or moved a check that ran before its insertion"
    name = shared_variable(local_variables(mine.reads | mine.writes, gap.base), gone.reads | gone.writes)
    if name := name or (variable_shared_with_fresh(ours, gap.fresh, gap) if rewrites_neighbour(ours, gap) else ""):
        yield f"upstream rewrote the statement beside its insertion, and both use `{name}`"
    for pair, is_adjacent in ((gap.above, not gap.gone_above), (gap.below, not gap.gone_below)):
        if not pair or not is_adjacent or shape(pair[0]) == shape(pair[1]):
            continue
        before, after = effects_of(pair[:1]), effects_of(pair[1:])
        written = before.writes ^ after.writes if pair[0].type in nodes.COMPOUND else before.writes | after.writes
        name = shared_variable(written, mine.reads | mine.writes)
        if name := name or shared_variable(mine.writes, before.reads ^ after.reads):
            yield f"upstream changed the statement beside its insertion, and both use `{name}`"


def rewrites_neighbour(ours: Sequence[Node], gap: Gap) -> bool:
    """Whether upstream's new statements only take the place of old ones that ours had to do with."""
    gone = [*gap.gone_above, *gap.gone_below]
    mine, before = effects_of(ours), effects_of(gone)
    return len(gap.fresh) <= len(gone) and bool(shared_variable(mine.reads | mine.writes, before.reads | before.writes))


def variable_shared_with_fresh(ours: Sequence[Node], fresh: Sequence[Node], gap: Gap) -> str:
    """A variable that one side's new statements use, and the other's write or may change in place."""
    mine, theirs = effects_of(ours), effects_of(fresh)
    return (
        shared_variable(mine.writes | mine.mutates, theirs.reads | theirs.writes)
        or shared_variable(theirs.writes | theirs.mutates, mine.reads)
        or shared_variable(local_variables(mine.receivers, gap.base), theirs.receivers)
    )
