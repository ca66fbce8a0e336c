"""Vetoes for members that both sides add to one block or list, where their names or their order could matter."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.languages.python import nodes
from patchseries.languages.python.calls import most_positional_arguments
from patchseries.languages.python.effects import effects_of, local_variables, shared_variable
from patchseries.languages.python.identity import by_position, imported_items, name_of, names_bound_by, registered_key
from patchseries.languages.python.nodes import expression, field_text, identifiers, members, shape, text_of
from patchseries.model.patch.values import to_text
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.syntax.insertion import adds_code, lost_anchors, rewrites_neighbour, variable_shared_with_fresh
from patchseries.rebase.syntax.pairing import similarity
from patchseries.rebase.syntax.steps import Gap, Merge
from patchseries.rebase.task import Task
from patchseries.rebase.vetoes.same_fix import SAME_CHANGE
from patchseries.rebase.vetoes.syntax_veto import Objection, syntax_veto

if TYPE_CHECKING:
    from tree_sitter import Node

_SPLATS = ("dictionary_splat", "list_splat")
_CALLED_THROUGH_OBJECT = (b"__call__", b"forward")
"""Methods whose callers cannot be found by name: calling a torch module runs its `forward`."""
_ORDERED_BASES = (b"NamedTuple", b"array_like")


@syntax_veto
def same_name_added(task: Task, merge: Merge) -> Iterator[Objection]:
    """Upstream's new members must not repeat one of ours, or give one of our names another meaning."""
    for ours, theirs in merge.both_new:
        same_imports = {name for name, _ in imported_items(ours).items() & imported_items(theirs).items()}
        if names := (names_bound_by(ours) & names_bound_by(theirs)) - same_imports:
            yield Objection(f"upstream also adds `{to_text(min(names))}`, in its own way", theirs, "upstream-fixed")
        if all(nodes.is_docstring(expression(node)) for node in (ours, theirs)):
            yield Objection("upstream also adds a docstring", theirs)
        if ours.type == theirs.type and similarity(ours, theirs) == 1 and shape(ours) == shape(theirs):
            yield Objection("upstream adds the same code, but not at that point", theirs, "upstream-fixed")


@syntax_veto
def same_number_taken(task: Task, merge: Merge) -> Iterator[Objection]:
    """Where constants or entries count up, each side has taken the next free number. Enum members must differ too."""
    for ours, gap in merge.added:
        last = _number(gap.above[0]) if gap.above else None
        if last is not None and all(last + 1 in map(_number, side) for side in (ours, gap.fresh)):
            yield Objection(f"both sides add an entry with the number {last + 1}", gap.nearest)
        bases = field_text(gap.theirs.parent, "superclasses") if gap.theirs.parent else b""
        if (b"Enum" in bases or b"Flag" in bases) and (own := _values(ours)):
            new = _values(members(gap.theirs)) - _values(members(gap.base))
            is_automatic = {b"auto(" in value for value in own | new}
            if len(is_automatic) > 1 or any(b"auto(" not in value for value in own & new):
                yield Objection("both sides give enum members values, and those may be equal", gap.nearest)


def _number(member: Node) -> int | None:
    """The value of an entry such as `"name": 3` or `NAME = 3`."""
    node = expression(member)
    is_constant = node.type == "assignment" and name_of(member).isupper()
    value = field_text(node, "right") if is_constant else field_text(node, "value") if node.type == "pair" else b""
    return int(value) if value.isdigit() else None


def _values(statements: Sequence[Node]) -> set[bytes]:
    return {field_text(expression(node), "right").replace(b"'", b'"') for node in statements} - {b""}


@syntax_veto
def same_feature_added(task: Task, merge: Merge) -> Iterator[Objection]:
    """Two additions that bring in the same long name are most likely two versions of one change."""
    for ours, gap in (step for step in merge.added if adds_code(*step)):
        mine, theirs = ({name for node in side for name in identifiers(node)} for side in (ours, gap.fresh))
        if new := [name for name in mine & theirs if b"_" in name.strip(b"_") and name not in task.origin.code.data]:
            yield Objection(f"{SAME_CHANGE}: it too adds `{to_text(min(new))}`", gap.nearest, "upstream-fixed")


@syntax_veto
def result_above_changed(task: Task, merge: Merge) -> Iterator[Objection]:
    """If we go on with the result of the statement above, upstream must still put it there, and not do our work."""
    for ours, gap in (step for step in merge.added if adds_code(*step)):
        if gap.gone_above:
            old, new = gap.gone_above[-1], list(gap.fresh)
        elif gap.above and shape(gap.above[0]) != shape(gap.above[1]):
            old, new = gap.above[0], [gap.above[1], *gap.fresh]
        else:
            continue
        if not new or old.type in nodes.COMPOUND or not gap.neighbours:
            continue
        mine, before, after = effects_of(ours), effects_of([old]), effects_of(new)
        if name := shared_variable(before.writes - after.writes, mine.reads):
            yield Objection(f"upstream no longer sets `{name}` above its insertion, which uses it", gap.nearest)
        shared = (mine.reads & after.reads) - before.reads - {(b"self",)}
        if mine.writes & before.writes and (inputs := local_variables(shared, new[0])):
            name = to_text(b".".join(min(inputs)))
            yield Objection(f"{SAME_CHANGE}: it too brings in `{name}`", new[0], "upstream-fixed")


@syntax_veto
def order_of_items_matters(task: Task, merge: Merge) -> Iterator[Objection]:
    for ours, gap in merge.added:
        if gap.base.type in (*nodes.BLOCKS, "parameters"):
            continue
        before, after = (len(by_position(members(side))) for side in (gap.base, gap.theirs))
        if by_position(ours) and (by_position(gap.fresh) or before != after):
            yield Objection("both sides changed a list in which position has meaning", gap.nearest)
        if gap.fresh and any(node.type in _SPLATS for node in (*ours, *gap.fresh)):
            yield Objection("both sides add here, and one unpacks names that cannot be seen", gap.nearest)


@syntax_veto
def order_of_parameters_matters(task: Task, merge: Merge) -> Iterator[Objection]:
    """New parameters may stand in any order after a `*`, and else only if no caller reaches them by position."""
    for ours, gap in merge.added:
        our_list, function = ours[0].parent, gap.theirs.parent
        if gap.base.type != "parameters" or not our_list or not function:
            continue
        if any(name_of(x)[:1] in b"*/" for x in (*ours, *gap.fresh)):
            yield Objection("both sides changed which parameters may be passed by position", gap.nearest)
        end = gap.fresh[-1].end_byte if gap.fresh else gap.above[1].end_byte if gap.above else 0
        mine = [name_of(x) for x in members(our_list) if x.start_byte < ours[0].start_byte]
        theirs = [name_of(x) for x in members(gap.theirs) if x.end_byte <= end]
        if mine == theirs or all(any(name[:1] == b"*" for name in side) for side in (mine, theirs)):
            continue
        name, owner = field_text(function, "name"), nodes.scope_of(function)
        name = field_text(owner, "name") if name == b"__init__" else name
        free = min(len(mine), len(theirs)) - (owner.type == "class_definition")
        is_required = any(not field_text(x, "value") for x in ours)
        if is_required or name in _CALLED_THROUGH_OBJECT or _is_called_with_more(task, name, free):
            yield Objection("both sides add parameters, and callers may pass them by position", gap.nearest)


def _is_called_with_more(task: Task, name: bytes, positions: int) -> bool:
    return most_positional_arguments(name, task.trees.python_containing) > positions


@syntax_veto
def order_of_fields_matters(task: Task, merge: Merge) -> Iterator[Objection]:
    for ours, gap in merge.added:
        owner = nodes.scope_of(gap.theirs)
        mine, theirs = _fields(ours), _fields(gap.fresh)
        if owner.type != "class_definition" or not mine or not theirs:
            continue
        header = text_of(owner.parent if owner.parent and owner.parent.type == "decorated_definition" else owner)
        header = b"".join(header[: len(header) - len(text_of(gap.theirs))].split())
        if b"kw_only=True" in header or not (field_text(owner, "superclasses") or header.startswith(b"@")):
            continue
        if field_text(theirs[-1], "right") and not field_text(mine[0], "right") and b"dataclass" in header:
            yield Objection("both sides add fields, and ours has no default while upstream's has", gap.nearest)
        above = _fields(members(gap.theirs)).index(theirs[0])
        if any(x in header for x in _ORDERED_BASES) or _is_called_with_more(task, field_text(owner, "name"), above):
            yield Objection("both sides add fields, and the class is filled by position", gap.nearest)


def _fields(statements: Sequence[Node]) -> list[Node]:
    return [node for node in map(expression, statements) if node.type == "assignment" and field_text(node, "type")]


@syntax_veto
def order_of_statements_matters(task: Task, merge: Merge) -> Iterator[Objection]:
    """Neither side's new statements may use what the other's write, or leave the block."""
    for ours, gap in merge.added:
        if gap.base.type not in nodes.BLOCKS or not gap.fresh:
            continue
        if ours[0].type == "case_clause":
            yield Objection("both sides add a case here, and the first that matches wins", gap.nearest)
        fresh, mine = _running_with(ours, gap), effects_of(ours)
        runs_program = any(b"__main__" in nodes.head(node) for node in fresh if node.type == "if_statement")
        if fresh and (mine.leaves or effects_of(fresh).leaves or (runs_program and adds_code(ours, gap))):
            reason = "upstream added statements at the same point, and one side's may leave the block"
            yield Objection(reason, gap.nearest)
        sets_up = mine.mutates or any(len(variable) > 1 for variable in mine.writes)
        if sets_up and any(node.type in nodes.IMPORTS for node in gap.fresh):
            reason = "upstream added an import at the same point, and it may matter which runs first"
            yield Objection(reason, gap.nearest)
        name = variable_shared_with_fresh(ours, fresh, gap)
        if name and not (adds_code(ours, gap) and rewrites_neighbour(ours, gap)):
            yield Objection(f"upstream added statements at the same point, and both sides use `{name}`", gap.nearest)


def anchor_lost(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Where no lines say that an addition belongs here, upstream must have kept what it stood beside."""
    for ours, gap in task.merge_at(proposal).added if proposal.is_by_syntax else ():
        for reason in lost_anchors(ours, gap):
            yield task.stop_in(proposal.places[0].code, gap.nearest.start_byte, reason)


def _running_with(ours: Sequence[Node], gap: Gap) -> list[Node]:
    """Upstream's new statements but for imports. A run of calls such as add_argument("--name", ...) is only a table."""

    def table_of(node: Node) -> bytes:
        return registered_key(node).partition(b"(")[0]

    tables = {table_of(old) for old, _ in gap.neighbours} - {b""}
    is_entry = tables.issuperset(map(table_of, ours))
    return [x for x in gap.fresh if x.type not in nodes.IMPORTS and not (is_entry and table_of(x) in tables)]
