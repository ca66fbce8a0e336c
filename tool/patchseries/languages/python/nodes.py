"""The kinds of node in a Python syntax tree, and how to take one apart and compare it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

BLOCKS = ("module", "block")
DEFINITIONS = ("function_definition", "class_definition")
IMPORTS = ("import_statement", "import_from_statement", "future_import_statement")
CLAUSES = ("elif_clause", "else_clause", "except_clause", "except_group_clause", "finally_clause")
BRANCHING = ("if_statement", "for_statement", "while_statement", "try_statement", "with_statement", "match_statement")
COMPOUND = (*DEFINITIONS, *BRANCHING, *CLAUSES, "case_clause", "decorated_definition")
TUPLES = ("tuple", "expression_list", "pattern_list", "tuple_pattern")
SEQUENCES = (*TUPLES, "list", "list_pattern", "with_clause")
COMMA_LISTS = ("argument_list", "parameters", "dictionary", "set", *SEQUENCES, *IMPORTS)
OPERATIONS = (
    *("binary_operator", "boolean_operator", "comparison_operator", "not_operator", "unary_operator"),
    *("conditional_expression", "augmented_assignment", "concatenated_string", "subscript", "slice"),
)
"""The operands of these get their meaning from the operator and from their position."""
_LAYOUT = ("comment", "line_continuation", "(", ")", ",", ";")

Role = tuple[str | bytes, int]
"""What a child is to its parent, and how many earlier children are the same."""
Shape = tuple[bytes | str | None, ...]


def text_of(node: Node) -> bytes:
    return node.text or b""


@lru_cache(maxsize=4096)
def squeezed(node: Node) -> bytes:
    """Its text without white space: a quick stand-in for `shape`, good for finding a node but not for deciding."""
    return b"".join(text_of(node).split())


def field_text(node: Node, field: str) -> bytes:
    child = node.child_by_field_name(field)
    return squeezed(child) if child else b""


def members(node: Node) -> list[Node]:
    """A block's statements, or the items of a list of any kind."""
    found = [child for child in node.named_children if child.type not in _LAYOUT]
    return found[1:] if node.type == "import_from_statement" else found


def parts(node: Node) -> dict[Role, Node]:
    """The children of a node that is no list, each under its role: a field's name, an operator or a clause's head."""
    found: dict[Role, Node] = {}
    for index, child in enumerate(node.children):
        if child.type not in _LAYOUT:
            role: str | bytes = (node.field_name_for_child(index) or "") if child.is_named else child.type
            role = head(child) if child.type in CLAUSES else role
            found[role, sum(other == role for other, _ in found)] = child
    return found


def body(node: Node) -> Node | None:
    return next((child for child in node.named_children if child.type == "block"), None)


def head(node: Node) -> bytes:
    """A compound statement's text up to its first colon, without white space or round brackets."""
    colon = next((child for child in node.children if child.type == ":"), node)
    return b"".join(text_of(node)[: colon.end_byte - node.start_byte].split()).translate(None, b"()")


def undecorated(node: Node) -> Node:
    return (node.type == "decorated_definition" and node.child_by_field_name("definition")) or node


def decorators(node: Node) -> list[Shape]:
    return [shape(child) for child in node.named_children if child.type == "decorator"]


def unparenthesized(node: Node) -> Node:
    while node.type == "parenthesized_expression":
        node = members(node)[0]
    return node


def expression(statement: Node) -> Node:
    """The call, assignment or other expression that makes up a statement; else the statement itself."""
    return members(statement)[0] if statement.type == "expression_statement" else statement


def callee_name(call: Node) -> bytes:
    """The last name of what is called: `load` for `self.reader.load(...)`."""
    callee = call.child_by_field_name("function")
    return (field_text(callee, "attribute") or squeezed(callee)) if callee else b""


def is_raised(call: Node) -> bool:
    """Whether it makes the exception of a `raise`, whose message means the same whatever its class."""
    return call.parent is not None and call.parent.type == "raise_statement"


def is_docstring(string: Node) -> bool:
    """Whether it is a statement by itself, so that nothing computes with its value."""
    parent = string.parent
    return string.type == "string" and bool(
        parent and parent.type == "expression_statement" and parent.child_count == 1
    )


def scope_of(node: Node) -> Node:
    """The function, class or module that holds a node."""
    while node.parent is not None:
        node = node.parent
        if node.type in DEFINITIONS:
            break
    return node


def root_of(node: Node) -> Node:
    while node.parent is not None:
        node = node.parent
    return node


def descendants(node: Node) -> Iterator[Node]:
    """The node and all named nodes below it."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.named_children[::-1]


def identifiers(node: Node) -> set[bytes]:
    return {text_of(each) for each in descendants(node) if each.type == "identifier"}


def statements_in(scope: Node) -> Iterator[Node]:
    """The statements of a scope at any depth, without those inside the definitions that it holds."""
    waiting = [scope]
    while waiting:
        node = waiting.pop()
        for child in node.named_children:
            if node.type in BLOCKS and child.type not in _LAYOUT:
                yield undecorated(child)
            if child.type in ("block", "case_clause", *BRANCHING, *CLAUSES):
                waiting.append(child)


def shape(node: Node, instead: Mapping[int, Shape] | None = None) -> Shape:
    """Its tokens and their nesting, without comments, line breaks, needless brackets or the choice of quotes.

    `instead` gives, by a node's id, a shape to put in that node's place.
    """
    tokens: list[bytes | str | None] = []
    waiting: list[Node | None] = [node]
    while waiting:
        if (each := waiting.pop()) is None:
            tokens.append(None)
        elif instead and each.id in instead:
            tokens += instead[each.id]
        elif each.type == "string":
            tokens.append(_string_token(each))
        elif not each.child_count:
            tokens.append(text_of(each))
        else:
            children = [x for x in each.children if x.type not in _LAYOUT or (x.type, each.type) == (",", "subscript")]
            if each.type != "parenthesized_expression" and (each.child_count > 1 or each.type == "block"):
                tokens.append(each.type)
                waiting.append(None)
            waiting += children[::-1]
    return tuple(tokens)


def _string_token(string: Node) -> bytes:
    opening, closing = text_of(string.children[0]), text_of(string.children[-1])
    content = text_of(string)[len(opening) : len(text_of(string)) - len(closing)].replace(b"\r\n", b"\n")
    content = b"\n".join(map(bytes.strip, content.split(b"\n"))) if is_docstring(string) else content
    return opening.rstrip(b"'\"").lower() + b'"' + content
