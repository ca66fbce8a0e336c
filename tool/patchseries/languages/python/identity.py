"""The names by which the members of a block or a list are known."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from patchseries.languages.python import nodes
from patchseries.languages.python.nodes import field_text, members, squeezed

if TYPE_CHECKING:
    from tree_sitter import Node

_REGISTERS = re.compile(rb"register|^add_(argument|option|parser)$")


def name_of(node: Node) -> bytes:
    """What a definition, assignment, keyword argument, key, parameter or imported item is called; else nothing."""
    holder, inner = node.parent.type if node.parent else "", nodes.expression(nodes.undecorated(node))
    if inner.type in (*nodes.DEFINITIONS, "keyword_argument"):
        return field_text(inner, "name")
    if inner.type == "assignment":
        return field_text(inner, "left")
    if inner.type == "pair":
        return field_text(inner, "key").replace(b"'", b'"')
    if holder == "parameters":
        return squeezed(node).partition(b":")[0].partition(b"=")[0]
    if holder in nodes.IMPORTS:
        return field_text(node, "alias") or squeezed(node).replace(b"*", b"")
    if node.parent and is_unordered_sequence(node.parent):
        return squeezed(node).replace(b"'", b'"')
    return registered_key(node)


def names_bound_by(node: Node) -> set[bytes]:
    """`name_of`, and for an import statement the name of each of its items."""
    return {*map(name_of, members(node) if node.type in nodes.IMPORTS else [node])} - {b""}


def imported_items(node: Node) -> dict[bytes, tuple[bytes, bytes]]:
    """For an import statement: each name that it binds, with the module and the item that the name stands for."""
    items = members(node) if node.type in nodes.IMPORTS else []
    return {name_of(item): (field_text(node, "module_name"), squeezed(item)) for item in items}


def registered_key(statement: Node) -> bytes:
    """For a statement such as `parser.add_argument("--fast", ...)`: the callee and that first string."""
    call = nodes.expression(statement)
    arguments = call.child_by_field_name("arguments") if call.type == "call" and call != statement else None
    given = members(arguments) if arguments and arguments.type == "argument_list" else []
    if len(given) < 2 or given[0].type != "string" or not _REGISTERS.search(nodes.callee_name(call)):
        return b""
    if nodes.callee_name(call) == b"add_argument" and squeezed(given[0])[1:2] != b"-":
        return b""  # a positional argument, whose turn has meaning
    return field_text(call, "function") + b"(" + squeezed(given[0]).replace(b"'", b'"')


def is_unordered_sequence(node: Node) -> bool:
    """A set, or the value of `__all__`."""
    return node.type == "set" or (
        node.type in ("list", "tuple") and node.parent is not None and field_text(node.parent, "left") == b"__all__"
    )


def by_position(items: Iterable[Node]) -> list[Node]:
    """Those items of a list that are known by their position and not by a name."""
    ordered = (x for x in items if x.parent and x.parent.type in ("argument_list", "parameters", *nodes.SEQUENCES))
    unnamed = (x for x in ordered if x.type not in ("keyword_argument", "dictionary_splat"))
    return [x for x in unnamed if x.parent and not is_unordered_sequence(x.parent)]


def identity_of(node: Node) -> bytes:
    """What stays the same when a member is edited: its name, the module of an import, or the head of a block."""
    if node.type == "import_from_statement":
        return b"from " + field_text(node, "module_name")
    if node.type in (*nodes.BRANCHING, "case_clause"):
        return nodes.head(node)
    if nodes.is_docstring(nodes.expression(node)):
        return b'"""'
    if node.type == "return_statement":
        return b"return"
    return name_of(node)
