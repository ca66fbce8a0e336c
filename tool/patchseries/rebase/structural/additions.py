"""Decide where members that we add go among upstream's, and stop where their order could matter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from patchseries.languages.python import nodes
from patchseries.languages.python.calls import Search, most_positional_arguments
from patchseries.languages.python.effects import effects_of, local_variables, shared_variable
from patchseries.languages.python.identity import by_position, name_of, registered_key
from patchseries.languages.python.nodes import expression, field_text, identifiers, members, shape, text_of
from patchseries.rebase.structural.guards import require_different_inputs
from patchseries.rebase.structural.stop import NeighbourChanged, Unmergeable

if TYPE_CHECKING:
    from tree_sitter import Node

_SPLATS = ("dictionary_splat", "list_splat")
_CALLED_THROUGH_OBJECT = (b"__call__", b"forward")
"""Methods whose callers cannot be found by name: calling a torch module runs its `forward`."""
_ORDERED_BASES = (b"NamedTuple", b"array_like")


class Gap(NamedTuple):
    """The point where we add members, as upstream has left it."""

    base: Node
    theirs: Node
    """The block or list, in each release."""
    above: tuple[Node, Node] | None
    below: tuple[Node, Node] | None
    """The nearest member on that side that both releases have, in each of them."""
    gone_above: Sequence[Node]
    gone_below: Sequence[Node]
    """The members between those and our addition that upstream removed."""
    fresh: Sequence[Node]
    """What upstream has between `above` and `below`."""


def is_declaration(node: Node) -> bool:
    """Whether it is a definition, import or field outside any function, whose neighbours say nothing about it."""
    scope, kind = nodes.scope_of(node).type, expression(nodes.undecorated(node)).type
    is_field = scope == "class_definition" and kind == "assignment"
    return is_field or (scope != "function_definition" and kind in (*nodes.DEFINITIONS, *nodes.IMPORTS))


def position_among_fresh(ours: Sequence[Node], gap: Gap, search: Search) -> int:
    """How many of upstream's new members go before ours. Raises if any order might be wrong."""
    is_block = gap.base.type in nodes.BLOCKS
    _check_numbering(ours, gap)
    position = _among_statements(ours, gap, search) if is_block else _among_items(ours, gap, search)
    # These come last: they are the only stops that do not overrule a place which the line matcher found.
    _check_pattern(ours, gap)
    if is_block and not all(map(is_declaration, ours)):
        _check_old_neighbours(ours, gap)
    return position


def _check_numbering(ours: Sequence[Node], gap: Gap) -> None:
    """Where constants or entries count up, each side has taken the next free number."""
    last = _number(gap.above[0]) if gap.above else None
    if last is not None and all(last + 1 in map(_number, side) for side in (ours, gap.fresh)):
        raise _stop(f"both sides add an entry with the number {last + 1}", gap)


def _number(member: Node) -> int | None:
    """The value of an entry such as `"name": 3` or `NAME = 3`."""
    node = expression(member)
    is_constant = node.type == "assignment" and name_of(member).isupper()
    value = field_text(node, "right") if is_constant else field_text(node, "value") if node.type == "pair" else b""
    return int(value) if value.isdigit() else None


def _check_statement_above(ours: Sequence[Node], gap: Gap) -> None:
    """If we go on with the result of the statement above, upstream must still put it there, and not do our work."""
    if gap.gone_above:
        old, new = gap.gone_above[-1], list(gap.fresh)
    elif gap.above and shape(gap.above[0]) != shape(gap.above[1]):
        old, new = gap.above[0], [gap.above[1], *gap.fresh]
    else:
        return
    if not new or old.type in nodes.COMPOUND or not (gap.above or gap.below):
        return
    mine, before, after = effects_of(ours), effects_of([old]), effects_of(new)
    if name := shared_variable(before.writes - after.writes, mine.reads):
        raise _stop(f"upstream no longer sets `{name}` above its insertion, which uses it", gap)
    if mine.writes & before.writes:
        require_different_inputs([old], ours, new)


def _among_items(ours: Sequence[Node], gap: Gap, search: Search) -> int:
    if gap.base.type == "parameters":
        _check_parameters(ours, gap, search)
    elif by_position(ours) and (
        by_position(gap.fresh) or len(by_position(members(gap.base))) != len(by_position(members(gap.theirs)))
    ):
        raise _stop("both sides changed a list in which position has meaning", gap)
    elif gap.fresh and any(node.type in _SPLATS for node in (*ours, *gap.fresh)):
        raise _stop("both sides add here, and one unpacks names that cannot be seen", gap)
    return 0 if by_position(ours) and gap.base.type != "parameters" else len(gap.fresh)


def _check_pattern(ours: Sequence[Node], gap: Gap) -> None:
    """An addition is usually written like its neighbours. If upstream has given that up, it needs a person too."""
    if gap.base.type in nodes.IMPORTS or all(node.type in nodes.IMPORTS for node in ours):
        return
    is_entry = gap.base.type not in nodes.BLOCKS or any(
        is_declaration(x) and x.type == "expression_statement" for x in ours
    )
    if (gap.gone_above and gap.gone_below) or (is_entry and (gap.gone_above or gap.gone_below)):
        raise _stop("upstream removed what stood beside its insertion", gap, NeighbourChanged)
    used = {name for node in ours for name in _pattern_names(node)}
    for before, after in filter(None, (gap.above, gap.below)):
        if dropped := used & (_pattern_names(before) - _pattern_names(after)):
            name = max(dropped, key=lambda name: (len(name), name)).decode(errors="replace")
            raise _stop(
                f"upstream no longer uses `{name}` beside its insertion, which still does", gap, NeighbourChanged
            )


def _pattern_names(node: Node) -> set[bytes]:
    """The names in an item, a simple statement or a definition's decorators."""
    if node.type in nodes.COMPOUND:
        return {name for child in node.named_children if child.type == "decorator" for name in identifiers(child)}
    return set() if node.type in nodes.IMPORTS else identifiers(node)


def _stop(reason: str, gap: Gap, kind: type[Unmergeable] = Unmergeable) -> Unmergeable:
    nearest = [*gap.fresh, *(pair[1] for pair in (gap.below, gap.above) if pair), gap.theirs]
    return kind(reason, nearest[0].start_byte)


def _check_parameters(ours: Sequence[Node], gap: Gap, search: Search) -> None:
    """New parameters may stand in any order after a `*`, and else only if no caller reaches them by position."""

    def is_after_star(parameters: Node, offset: int) -> bool:
        stars = (x for x in members(parameters) if name_of(x)[:1] == b"*" and name_of(x)[:2] != b"**")
        return any(star.start_byte < offset for star in stars)

    anchor = gap.fresh[-1] if gap.fresh else gap.above[1] if gap.above else gap.theirs
    our_list, function = ours[0].parent, gap.theirs.parent
    if not our_list or not function or any(name_of(x)[:1] in b"*/" for x in (*ours, *gap.fresh)):
        raise _stop("both sides changed which parameters may be passed by position", gap)
    if is_after_star(our_list, ours[0].start_byte) and is_after_star(gap.theirs, anchor.end_byte):
        return
    before = [x for x in members(our_list) if x.start_byte < ours[0].start_byte]
    theirs_before = [x for x in members(gap.theirs) if x.end_byte <= anchor.end_byte and anchor != gap.theirs]
    if list(map(name_of, before)) == list(map(name_of, theirs_before)):
        return
    name, owner = field_text(function, "name"), nodes.scope_of(function)
    name = field_text(owner, "name") if name == b"__init__" else name
    free = min(len(before), len(theirs_before)) - (owner.type == "class_definition")
    is_required = any(not field_text(x, "value") for x in ours)
    if is_required or name in _CALLED_THROUGH_OBJECT or most_positional_arguments(name, search) > free:
        raise _stop("both sides add parameters, and callers may pass them by position", gap)


def _among_statements(ours: Sequence[Node], gap: Gap, search: Search) -> int:
    scope = nodes.scope_of(gap.theirs)
    if not all(map(is_declaration, ours)):
        _check_other_feature(ours, gap)
        _check_statement_above(ours, gap)
    if gap.fresh and ours[0].type == "case_clause":
        raise _stop("both sides add a case here, and the first that matches wins", gap)
    if scope.type == "function_definition":
        docstring = sum(nodes.is_docstring(expression(node)) for node in gap.fresh[:1])
        position = docstring if gap.gone_below else len(gap.fresh)
    else:
        rank = max(_rank(node, scope) for node in ours)
        position = max((i + 1 for i, node in enumerate(gap.fresh) if _rank(node, scope) <= rank), default=0)
        if scope.type == "module" and rank < _rank(gap.theirs, scope):
            # Code that runs at import may already call what we define.
            position = next((i for i, node in enumerate(gap.fresh) if _rank(node, scope) > rank), position)
    if scope.type == "class_definition":
        _check_fields(ours, gap, scope, search)
    _check_independent(ours, gap)
    if not gap.above and not gap.below:
        raise Unmergeable
    return position


def _rank(node: Node, scope: Node) -> int:
    """The usual order of things: imports, then a module's definitions and its code, or a class's fields and methods."""
    if node.type in nodes.IMPORTS or nodes.is_docstring(expression(node)):
        return 0
    return 1 + ((nodes.undecorated(node).type in nodes.DEFINITIONS) == (scope.type == "class_definition"))


def _check_independent(ours: Sequence[Node], gap: Gap) -> None:
    """Neither side's new statements may use what the other's write, or leave the block."""
    beside = [pair[0] for pair in (gap.above, gap.below) if pair]
    registry = {registered_key(node).partition(b"(")[0] for node in beside} - {b""}
    is_registration = all(registered_key(node).partition(b"(")[0] in registry for node in ours)
    fresh = [
        node
        for node in gap.fresh
        if node.type not in nodes.IMPORTS
        # A run of calls such as add_argument("--name", ...) is a table, and each string is a key.
        and not (is_registration and registered_key(node).partition(b"(")[0] in registry)
    ]
    mine, theirs = effects_of(ours), effects_of(fresh)
    runs_program = any(b"__main__" in nodes.head(node) for node in fresh if node.type == "if_statement")
    if fresh and (mine.leaves or theirs.leaves or (runs_program and not all(map(is_declaration, ours)))):
        raise _stop("upstream added statements at the same point, and one side's may leave the block", gap)
    sets_up = mine.mutates or any(len(variable) > 1 for variable in mine.writes)
    if sets_up and any(node.type in nodes.IMPORTS for node in gap.fresh):
        raise _stop("upstream added an import at the same point, and it may matter which runs first", gap)
    name = (
        shared_variable(mine.writes | mine.mutates, theirs.reads | theirs.writes)
        or shared_variable(theirs.writes | theirs.mutates, mine.reads)
        or shared_variable(local_variables(mine.receivers, gap.base), theirs.receivers)
    )
    gone = [*gap.gone_above, *gap.gone_below]
    before = effects_of(gone)
    is_rewritten = len(gap.fresh) <= len(gone) and shared_variable(
        mine.reads | mine.writes, before.reads | before.writes
    )
    if name and not is_rewritten:
        raise _stop(f"upstream added statements at the same point, and both sides use `{name}`", gap)
    if name:
        raise _stop(
            f"upstream rewrote the statement beside its insertion, and both use `{name}`", gap, NeighbourChanged
        )


def _check_other_feature(ours: Sequence[Node], gap: Gap) -> None:
    """Two additions that bring in the same long name are most likely two versions of one change."""
    old_file = nodes.root_of(gap.base)
    mine, theirs = ({name for node in side for name in identifiers(node)} for side in (ours, gap.fresh))
    if new := [name for name in mine & theirs if b"_" in name.strip(b"_") and name not in text_of(old_file)]:
        reason = f"upstream seems to have made the same change in its own way: it too adds `{min(new).decode()}`"
        raise Unmergeable(reason, gap.fresh[0].start_byte, "upstream-fixed")


def _check_old_neighbours(ours: Sequence[Node], gap: Gap) -> None:
    """Our statements must not depend on a neighbour that upstream changed, nested or removed."""
    mine = effects_of(ours)
    gone = effects_of([*gap.gone_above, *gap.gone_below[:1]])
    if effects_of(gap.gone_above).leaves:
        raise _stop("upstream removed or moved a check that ran before its insertion", gap, NeighbourChanged)
    if name := shared_variable(local_variables(mine.reads | mine.writes, gap.base), gone.reads | gone.writes):
        raise _stop(
            f"upstream rewrote the statement beside its insertion, and both use `{name}`", gap, NeighbourChanged
        )
    for pair, is_adjacent in ((gap.above, not gap.gone_above), (gap.below, not gap.gone_below)):
        if not pair or not is_adjacent or shape(pair[0]) == shape(pair[1]):
            continue
        before, after = effects_of(pair[:1]), effects_of(pair[1:])
        is_block = pair[0].type in nodes.COMPOUND
        written = before.writes ^ after.writes if is_block else before.writes | after.writes
        name = shared_variable(written, mine.reads | mine.writes)
        if name := name or shared_variable(mine.writes, before.reads ^ after.reads):
            raise _stop(
                f"upstream changed the statement beside its insertion, and both use `{name}`", gap, NeighbourChanged
            )


def _check_fields(ours: Sequence[Node], gap: Gap, owner: Node, search: Search) -> None:
    """Both sides' new fields or enum members may be kept only where neither their order nor their values clash."""
    mine, theirs = ([x for x in map(expression, side) if x.type == "assignment"] for side in (ours, gap.fresh))
    bases = field_text(owner, "superclasses")
    if mine and (b"Enum" in bases or b"Flag" in bases):
        own = {field_text(x, "right").replace(b"'", b'"') for x in mine}
        before, after = (
            {field_text(expression(x), "right").replace(b"'", b'"') for x in members(side)} for side in gap[:2]
        )
        is_automatic = {b"auto(" in value for value in own | (after - before) if value}
        if len(is_automatic) > 1 or any(b"auto(" not in value for value in own & (after - before)):
            raise _stop("both sides give enum members values, and those may be equal", gap)
    mine, theirs = ([x for x in side if field_text(x, "type")] for side in (mine, theirs))
    header = text_of(owner.parent if owner.parent and owner.parent.type == "decorated_definition" else owner)
    header = b"".join(header[: len(header) - len(text_of(gap.theirs))].split())
    if not mine or not theirs or b"kw_only=True" in header or not (bases or header.startswith(b"@")):
        return
    if field_text(theirs[-1], "right") and not field_text(mine[0], "right") and b"dataclass" in header:
        raise _stop("both sides add fields, and ours has no default while upstream's has", gap)
    above = [
        x for x in members(gap.theirs) if x.start_byte < theirs[0].start_byte and field_text(expression(x), "type")
    ]
    is_ordered = any(word in header for word in _ORDERED_BASES)
    if is_ordered or most_positional_arguments(field_text(owner, "name"), search) > len(above):
        raise _stop("both sides add fields, and the class is filled by position", gap)
