"""What running a Python statement reads and writes, as far as its text shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from patchseries.languages.python import nodes
from patchseries.languages.python.identity import name_of, names_bound_by

if TYPE_CHECKING:
    from tree_sitter import Node

_TARGET_FIELDS = {
    **dict.fromkeys(("assignment", "augmented_assignment", "for_statement"), "left"),
    "named_expression": "name",
    "as_pattern": "alias",
}
_EXITS = (b"exit", b"_exit", b"abort")
_LOG_METHODS = (b"debug", b"info", b"warning", b"error", b"exception", b"critical")
_CONSUMING_METHODS = (b"pop", b"popleft", b"popitem", b"setdefault", b"read", b"readline", b"recv", b"send", b"next")

Variable = tuple[bytes, ...]
"""A name and its attributes, such as `self.cache.size`."""


class Effects(NamedTuple):
    reads: set[Variable]
    writes: set[Variable]
    mutates: set[Variable]
    """What a call may change in place: the receiver and arguments of one that is run for its effect."""
    receivers: set[Variable]
    """The objects whose methods it calls."""
    leaves: bool
    """Whether it may return, raise, yield, break or continue out of its block."""


def effects_of(statements: Iterable[Node]) -> Effects:
    """A function's body does not run where it is defined, so it does not count."""
    reads: set[Variable] = set()
    writes: set[Variable] = set()
    mutates: set[Variable] = set()
    receivers: set[Variable] = set()
    leaves = False
    waiting = [(statement, False) for statement in statements]
    while waiting:
        node, in_loop = waiting.pop()
        kind, children = node.type, node.named_children
        if variable := _variable(node):
            reads.add(variable)
            continue
        if kind in (*nodes.DEFINITIONS, *nodes.IMPORTS):
            writes |= {(name,) for name in names_bound_by(node)}
            children = _evaluated_at_definition(node)
        elif kind in _TARGET_FIELDS and (target := node.child_by_field_name(_TARGET_FIELDS[kind])):
            writes.update(_targets(target))
        elif kind == "delete_statement":
            writes.update(_targets(children[0]))
        elif kind == "call":
            receiver = _receiver(node)
            reads.update(receiver)
            receivers.update(receiver)
            leaves |= nodes.callee_name(node) in _EXITS
            mutates.update(_mutated(node, receiver))
        elif kind in ("attribute", "keyword_argument"):
            children = children[:1] if kind == "attribute" else children[1:]
        leaves |= kind in ("return_statement", "raise_statement", "yield")
        leaves |= kind in ("break_statement", "continue_statement") and not in_loop
        is_loop = kind in ("for_statement", "while_statement")
        waiting += [(child, in_loop or (is_loop and child.type == "block")) for child in children]
    return Effects(reads, writes, mutates, receivers, leaves)


def shared_variable(ours: set[Variable], theirs: set[Variable]) -> str:
    """A variable that is in both, or is an attribute of one in the other; else nothing."""
    shared = (max(a, b) for a in ours for b in theirs if a[: len(b)] == b[: len(a)])
    return b".".join(min(shared, default=())).decode(errors="replace")


def local_variables(variables: set[Variable], node: Node) -> set[Variable]:
    """Those that are data of the function around `node`, rather than modules, builtins or other functions."""
    scope = nodes.scope_of(node)
    parameters = scope.child_by_field_name("parameters")
    known = {name_of(x).lstrip(b"*") for x in nodes.members(parameters)} if parameters else set()
    known |= {variable[0] for variable in effects_of(nodes.members(nodes.body(scope) or scope)).writes}
    imports = (x for x in nodes.statements_in(scope) if x.type in nodes.IMPORTS)
    known -= {name_of(item) for statement in imports for item in nodes.members(statement)}
    return {variable for variable in variables if variable[0] in known}


def _variable(node: Node) -> Variable:
    attributes = []
    while node.type == "attribute":
        attributes.append(nodes.field_text(node, "attribute"))
        node = node.named_children[0]
    return (nodes.text_of(node), *attributes[::-1]) if node.type == "identifier" else ()


def _targets(node: Node) -> Iterator[Variable]:
    """The variables that storing into `node` changes: `a[i].b` changes `a`."""
    if variable := _variable(node):
        yield variable
    elif node.type in ("subscript", "attribute", "call"):
        yield from _targets(node.named_children[0])
    elif node.type in (*nodes.SEQUENCES, "as_pattern_target", "list_splat_pattern", "parenthesized_expression"):
        for child in node.named_children:
            yield from _targets(child)


def _receiver(call: Node) -> list[Variable]:
    callee = call.named_children[0]
    found = _targets(callee.named_children[0]) if callee.type == "attribute" else ()
    return [(b"self",) if variable == (b"super",) else variable for variable in found]


def _mutated(call: Node, receiver: list[Variable]) -> Iterator[Variable]:
    name, outer = nodes.callee_name(call), call.parent
    outer = outer.parent if outer and outer.type == "await" else outer
    is_statement = outer is not None and outer.type == "expression_statement"
    if receiver and name.removesuffix(b"_once") in _LOG_METHODS:
        return
    if is_statement or name in _CONSUMING_METHODS or (name.endswith(b"_") and not name.endswith(b"__")):
        yield from receiver
    for argument in nodes.members(call.named_children[-1]):
        is_keyword = argument.type == "keyword_argument"
        if is_statement or name == b"next" or (is_keyword and nodes.field_text(argument, "name") == b"out"):
            yield from _targets(argument.named_children[-1] if is_keyword else argument)


def _evaluated_at_definition(node: Node) -> list[Node]:
    if node.type == "class_definition":
        return [child for child in node.named_children if child.type == "argument_list"]
    parameters = node.child_by_field_name("parameters")
    defaults = (each.child_by_field_name("value") for each in parameters.named_children) if parameters else ()
    return [default for default in defaults if default]
