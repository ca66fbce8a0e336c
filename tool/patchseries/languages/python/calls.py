"""How classes and functions are called: on which object, and with how many arguments by position."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from patchseries.languages.python import nodes
from patchseries.languages.python.identity import by_position
from patchseries.languages.python.parsed import PythonFile

if TYPE_CHECKING:
    from tree_sitter import Node

Search = Callable[[bytes], Iterable[bytes]]
"""Gives the content of each Python file that contains some text."""


def most_positional_arguments(name: bytes, search: Search) -> int:
    """The most arguments that any call passes by position to `name` or to a class derived from it."""
    most, names = 0, [name]
    for wanted in names:
        may_use = re.compile(rb"%b\s*\(|class %b|class \w+\([^:]*%b" % ((re.escape(wanted),) * 3))  # spares parsing
        for file in map(PythonFile, filter(may_use.search, search(wanted))):
            at = -1
            while (at := file.data.find(wanted, at + 1)) >= 0:
                word, *around = file.nodes_at(at)
                user = next((node for node in around if node.type != "attribute"), word)
                if nodes.text_of(word) != wanted:
                    continue
                if user.type == "call" and nodes.callee_name(user) == wanted:
                    most = max(most, _positional_count(user))
                elif user.type == "class_definition":
                    calls = (node for node in nodes.descendants(user) if node.type == "call")
                    most = max([most, *(_positional_count(x) for x in calls if nodes.callee_name(x) == b"cls")])
                elif user.type == "argument_list" and user.parent and user.parent.type == "class_definition":
                    names += {nodes.field_text(user.parent, "name")}.difference(names)
    return most


def has_other_receiver(old: Node, new: Node) -> bool:
    """Whether two versions of a call go to different objects, and not to one that was renamed."""
    before, after = _receiver_name(old), _receiver_name(new)
    if not before or not after or before == after:
        return False
    return any(
        re.search(rb"\b%b\." % re.escape(name), nodes.text_of(nodes.root_of(call)))
        for name, call in ((before, new), (after, old))
    )


def _receiver_name(call: Node) -> bytes:
    """`reader` for `self.reader.load(...)`; nothing for a function, or for a method of `self` or of a result."""
    owner = call.named_children[0].child_by_field_name("object")
    if not owner or owner.type not in ("identifier", "attribute") or nodes.text_of(owner) == b"self":
        return b""
    return nodes.field_text(owner, "attribute") or nodes.text_of(owner)


def _positional_count(call: Node) -> int:
    """Unpacking a sequence may fill any number. A wrapper that hands on its own `*args` fills none by itself."""
    parameters = nodes.scope_of(call).child_by_field_name("parameters")
    handed_on = set(map(nodes.squeezed, nodes.members(parameters))) if parameters else set()
    arguments = by_position(nodes.members(call.named_children[-1]))
    if any(x.type == "list_splat" and nodes.squeezed(x) not in handed_on for x in arguments):
        return sys.maxsize
    return len(arguments)
