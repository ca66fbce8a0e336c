"""A parsed Python file, and what holds each of its lines.

tree-sitter parses it, so the answers do not depend on which Python runs the tool.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from patchseries.languages.lines import Enclosure, indent_of, key_of
from patchseries.languages.python import nodes
from patchseries.model.patch.match import splice
from patchseries.model.patch.values import Edit, split_lines

if TYPE_CHECKING:
    from tree_sitter import Node, Parser, Tree

_OPEN_NOTHING = (*nodes.BLOCKS, "decorated_definition")
_HOLDERS = {
    "string": "a string",
    "parameters": "a list of parameters",
    "dictionary": "a dictionary",
    "import_from_statement": "an import",
    "decorated_definition": "a definition's decorators",
    **dict.fromkeys(("list", "set", "tuple"), "a sequence"),
    **dict.fromkeys(nodes.BLOCKS, "a block"),
}


@cache
def _parser() -> Parser:
    import tree_sitter_python
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_python.language()))


class PythonFile:
    """Rows count from 0, and offsets are in bytes."""

    def __init__(self, data: bytes, similar: Tree | None = None) -> None:
        self.data = data
        self._tree = _parser().parse(data, similar) if similar else _parser().parse(data)
        self.root = self._tree.root_node

    @cached_property
    def lines(self) -> list[bytes]:
        return split_lines(self.data)

    @cached_property
    def offsets(self) -> list[int]:
        """Where each row starts, and where the last one ends."""
        return list(accumulate(map(len, self.lines), initial=0))

    def edited(self, edits: Sequence[Edit]) -> PythonFile:
        """The file after `edits`. Only the parts that they touch are parsed again."""
        tree = self._tree.copy()
        for start, end, lines in sorted(edits, reverse=True):
            first, new_end = self.offsets[start], self.offsets[start] + sum(map(len, lines))
            tree.edit(first, self.offsets[end], new_end, (start, 0), (end, 0), (start + len(lines), 0))
        data = splice(self.lines, edits)
        return PythonFile(data, tree if self.data.endswith(b"\n") and data.endswith(b"\n") else None)

    def if_valid(self) -> PythonFile | None:
        return None if self.root.has_error else self

    def continues_statement(self, row: int) -> bool:
        return any(node.type not in (*nodes.BLOCKS, *nodes.COMPOUND) for node in self.nodes_around(row)[:1])

    def row_at(self, offset: int) -> int:
        return min(bisect_right(self.offsets, offset), len(self.lines)) - 1

    def rows_of(self, node: Node) -> tuple[int, int]:
        """Its first row, and the row after its last."""
        return self.row_at(node.start_byte), self.row_at(node.end_byte - 1) + 1

    def nodes_at(self, offset: int) -> Iterator[Node]:
        """The nodes that hold a byte, innermost first."""
        node = self.root.descendant_for_byte_range(offset, offset + 1)
        while node is not None:
            yield node
            node = node.parent

    def nodes_around(self, row: int) -> list[Node]:
        """The nodes that began on an earlier row and hold this row's first character, innermost first."""
        if row >= len(self.lines):
            return []
        start = self.offsets[row]
        found = self.nodes_at(start + min(len(indent_of(self.lines[row])), len(self.lines[row]) - 1))
        return [node for node in found if node.start_byte < start or node.type in nodes.BLOCKS]

    def enclosure(self, row: int) -> Enclosure:
        """The definitions around a row, and the lines that open its other blocks and brackets."""
        line = self.lines[row]
        depth = len(indent_of(line)) + line.lstrip().startswith((b")", b"]"))
        names, inner = [], ""
        openers: dict[int, bytes] = {}
        for node in self.nodes_around(row):
            top = self.row_at(node.start_byte)
            if node.type == "string":
                depth = len(indent_of(self.lines[top])) + 1
            if node.type in nodes.DEFINITIONS:
                names.append(nodes.field_text(node, "name"))
                openers.pop(top, None)
            elif (
                node.type not in _OPEN_NOTHING
                and inner not in nodes.CLAUSES
                and len(indent_of(self.lines[top])) < depth
            ):
                openers[top] = key_of(self.lines[top])
            inner = node.type
        return Enclosure(tuple(names[::-1]), tuple(openers.values())[::-1])

    def holder(self, row: int) -> Node:
        """The innermost block, string, call or other bracket that the first code from `row` on stands in."""
        while row < len(self.lines) and self.lines[row].lstrip()[:1] in (b"", b"#") and not self.string_around(row):
            row += 1
        return next((x for x in self.nodes_around(row) if x.type in (*_HOLDERS, "argument_list")), self.root)

    def describe_holder(self, row: int) -> str:
        """`holder` in words, such as "a call to `load`". Equal words mean the same kind of place."""
        node = self.holder(row)
        if node.type != "argument_list":
            return _HOLDERS.get(node.type, "a block")
        if node.parent and nodes.is_raised(node.parent):
            return "an exception's arguments"
        callee = nodes.callee_name(node.parent) if node.parent else b""
        return f"a call to `{callee.decode(errors='replace')}`" if callee else "a list of arguments"

    def string_around(self, row: int) -> Node | None:
        """The string that began on an earlier row and goes on in this one."""
        return next((node for node in self.nodes_around(row) if node.type == "string"), None)

    def has_fixed_indent(self, row: int) -> bool:
        """Whether the row's indentation is part of a value: it is inside a string that is no docstring."""
        string = self.string_around(row)
        return string is not None and not nodes.is_docstring(string)

    def definition(self, scope: Sequence[bytes], near: int = 0) -> Node | None:
        """The class or function with these nested names; the module for none. Of several, the one nearest a row."""
        found = [self.root]
        for name in scope:
            inner = (node for outer in found for node in nodes.statements_in(outer) if node.type in nodes.DEFINITIONS)
            found = [node for node in inner if nodes.field_text(node, "name") == name]
        offset = self.offsets[min(near, len(self.lines))]
        return min(found, key=lambda node: max(node.start_byte - offset, offset - node.end_byte), default=None)

    def find(self, word: bytes, kind: str, within: Node) -> list[Node]:
        """The nodes of one kind that contain `word`, leaving out those of definitions nested in `within`."""
        found: dict[int, Node] = {}
        at = within.start_byte - 1
        while (at := self.data.find(word, at + 1, within.end_byte)) >= 0:
            candidates: list[Node] = []
            for node in self.nodes_at(at):
                if node == within:
                    break
                if node.type in nodes.DEFINITIONS:
                    candidates.clear()
                if node.type == kind:
                    candidates.append(node)
            found |= {node.id: node for node in candidates}
        return list(found.values())
