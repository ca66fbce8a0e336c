"""Write our nodes into upstream's text, with its indentation, commas and line endings."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from patchseries.languages.lines import indent_of
from patchseries.languages.python import nodes
from patchseries.languages.python.nodes import Shape, shape
from patchseries.languages.python.parsed import PythonFile
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import split_lines
from patchseries.rebase.syntax.steps import Unmergeable

if TYPE_CHECKING:
    from tree_sitter import Node

    from patchseries.model.patch.values import Edit


class _Replacement(NamedTuple):
    start: int
    end: int
    text: bytes
    shapes: list[Shape]
    """What `text` must parse as, once it is in place."""


class Rewriter:
    """Collects replacements in `theirs`. `added_rows` are the rows of `ours` that the patch wrote."""

    def __init__(self, ours: PythonFile, theirs: PythonFile, added_rows: Container[int]) -> None:
        self._ours, self._theirs, self._added_rows = ours, theirs, added_rows
        self._replacements: list[_Replacement] = []

    def result(self) -> tuple[list[Edit], PythonFile]:
        """The edits to `theirs` and the file that they give, after parsing it to see that each node kept its shape."""
        theirs, pieces, spans, done, size = self._theirs, [], [], 0, 0
        is_crlf = theirs.lines[0].endswith(b"\r\n")
        for start, end, text, shapes in sorted(self._replacements, key=lambda each: each[:2]):
            if start < done:
                raise Unmergeable("two of its changes fall on the same text")
            text = text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n" if is_crlf else b"\n")
            pieces += [theirs.data[done:start], text]
            size, done = size + start - done + len(text), end
            spans.append((size - len(text), size, shapes))
        edits = edits_between(theirs.lines, split_lines(b"".join([*pieces, theirs.data[done:]])))
        merged = theirs.edited(edits)
        if merged.root.has_error or any(_shapes_within(merged.root, a, b) != shapes for a, b, shapes in spans):
            raise Unmergeable("its code would parse differently in upstream's layout")
        return edits, merged

    def replace(self, theirs: Sequence[Node], ours: Sequence[Node]) -> None:
        """Put a run of our members, or none, where a run of theirs stands."""
        if self._are_lines(self._theirs, theirs) and self._are_lines(self._ours, ours):
            top, bottom = self._theirs.rows_of(theirs[0])[0], self._theirs.rows_of(theirs[-1])[1]
            text = self._lines_like(ours, theirs[0]) if ours else b""
            self._add(self._theirs.offsets[top], self._theirs.offsets[bottom], text, ours)
        elif ours:
            self._add(theirs[0].start_byte, theirs[-1].end_byte, self._inline(ours, theirs[0]), ours)
        elif theirs[-1].next_named_sibling:
            self._add(theirs[0].start_byte, theirs[-1].next_named_sibling.start_byte, b"", ())
        elif theirs[0].prev_named_sibling:
            self._add(theirs[0].prev_named_sibling.end_byte, theirs[-1].end_byte, b"", ())
        else:
            raise Unmergeable("it would leave a block or list empty")

    def insert(self, ours: Sequence[Node], after: Node | None, before: Node | None) -> None:
        """Put a run of our members between two of theirs, of which one may be missing."""
        if not (neighbour := after or before):
            raise Unmergeable("its addition has no neighbour left")
        if self._are_lines(self._theirs, [neighbour]) and self._are_lines(self._ours, ours):
            self._insert_lines(ours, neighbour, is_below=after is not None)
        elif not _is_item(neighbour):
            raise Unmergeable("its statement would share a line with upstream's")
        elif after and self._are_lines(self._theirs, [after]) and _comma_after(after):
            end = self._theirs.offsets[self._theirs.rows_of(after)[1]]
            text = b"".join(_indent(self._theirs, after) + self._inline([node], after) + b",\n" for node in ours)
            self._add(end, end, text, ours)
        elif after:
            self._add(after.end_byte, after.end_byte, b", " + self._inline(ours, after), ours)
        else:
            self._add(neighbour.start_byte, neighbour.start_byte, self._inline(ours, neighbour) + b", ", ours)

    def fill(self, ours: Sequence[Node], empty: Node) -> None:
        """Put our members in a list of theirs that has none."""
        if empty.type not in ("argument_list", "dictionary") or empty.child_count != 2:
            raise Unmergeable("upstream left nothing where it adds")
        self._add(empty.end_byte - 1, empty.end_byte - 1, self._inline(ours, empty), ours)

    def wrap(self, theirs: Sequence[Node], ours: Sequence[Node], inner: Sequence[Node], kept: Sequence[Node]) -> None:
        """Replace a run of their statements by ours, in which `kept`, a part of that run, replaces `inner`."""
        runs = (self._theirs, theirs), (self._theirs, kept), (self._ours, ours), (self._ours, inner)
        if not all(self._are_lines(file, run) for file, run in runs):
            raise Unmergeable("the statements that it wraps share their lines with others")
        ours_indent, their_indent = _indent(self._ours, ours[0]), _indent(self._theirs, theirs[0])
        (top, bottom), (inner_top, inner_bottom) = self._our_rows(ours), _rows(self._ours, inner)
        start, end = _rows(self._theirs, theirs)
        deeper = their_indent + _indent(self._ours, inner[0]).removeprefix(ours_indent)
        text = (
            _reindented(self._ours, range(top, inner_top), ours_indent, their_indent)
            + _reindented(self._theirs, range(*_rows(self._theirs, kept)), their_indent, deeper)
            + _reindented(self._ours, range(inner_bottom, bottom), ours_indent, their_indent)
        )
        instead: dict[int, Shape] = {node.id: () for node in inner}
        instead[inner[0].id] = tuple(token for node in kept for token in shape(node))
        shapes = [shape(node, instead) for node in ours]
        self._replacements.append(_Replacement(self._theirs.offsets[start], self._theirs.offsets[end], text, shapes))

    def _add(self, start: int, end: int, text: bytes, ours: Sequence[Node]) -> None:
        self._replacements.append(_Replacement(start, end, text, [shape(node) for node in ours]))

    def _insert_lines(self, ours: Sequence[Node], neighbour: Node, *, is_below: bool) -> None:
        theirs, text = self._theirs, self._lines_like(ours, neighbour)
        top, bottom = self._our_rows(ours)
        blank_above, blank_below = _blanks(self._ours.lines[:top][::-1]), _blanks(self._ours.lines[bottom:])
        if is_below:
            row = theirs.rows_of(neighbour)[1]
            missing = (
                blank_below - _blanks(theirs.lines[row:])
                if row < len(theirs.lines) and bottom in self._added_rows
                else 0
            )
            text = b"\n" * (blank_above + (not theirs.lines[row - 1].endswith(b"\n"))) + text + b"\n" * missing
            if _is_item(neighbour) and not _comma_after(neighbour):
                self._add(neighbour.end_byte, neighbour.end_byte, b",", ())
        else:
            row, text = theirs.rows_of(neighbour)[0], text + b"\n" * blank_below
            while indent_of(theirs.lines[row]) and theirs.lines[row - 1].lstrip().startswith(b"#"):
                row -= 1  # a comment stays with the member below it
        self._add(theirs.offsets[row], theirs.offsets[row], text, ours)

    def _our_rows(self, ours: Sequence[Node]) -> tuple[int, int]:
        """The rows of these members, and of the comments that the patch put above and below them."""

        def comments(rows: range) -> list[int]:
            beside = takewhile(lambda row: lines[row].lstrip()[:1] in (b"", b"#"), rows)
            return [row for row in takewhile(self._added_rows.__contains__, beside) if lines[row].strip()]

        lines, (top, bottom) = self._ours.lines, _rows(self._ours, ours)
        above, below = comments(range(top - 1, -1, -1)), comments(range(bottom, len(lines)))
        return min([top, *above]), max([bottom - 1, *below]) + 1

    def _lines_like(self, ours: Sequence[Node], sibling: Node) -> bytes:
        """Our members as whole lines, at the depth of one of theirs."""
        rows = range(*self._our_rows(ours))
        text = _reindented(self._ours, rows, _indent(self._ours, ours[0]), _indent(self._theirs, sibling))
        if _is_item(ours[-1]) and not _comma_after(ours[-1]):
            end = len(text) - (self._ours.offsets[rows.stop] - ours[-1].end_byte)
            text = text[:end] + b"," + text[end:]
        return text if text.endswith(b"\n") else text + b"\n"

    def _inline(self, ours: Sequence[Node], sibling: Node) -> bytes:
        """Our members as part of a line. Where one spans several, its later lines move with the line that it joins."""
        texts = []
        for node in ours:
            top, bottom = self._ours.rows_of(node)
            shift = _indent(self._ours, node), _indent(self._theirs, sibling)
            text = self._ours.data[node.start_byte : self._ours.offsets[top + 1]]
            text += _reindented(self._ours, range(top + 1, bottom), *shift)
            texts.append(text[: len(text) - (self._ours.offsets[bottom] - node.end_byte)])
        return b", ".join(texts)

    @staticmethod
    def _are_lines(file: PythonFile, members: Sequence[Node]) -> bool:
        """Whether these are members of a block or list that share their lines with no other code."""
        if not members:
            return True
        first, last = members[0], members[-1]
        if first.parent is None or not (
            first.parent.type in nodes.BLOCKS or first.type in nodes.CLAUSES or _is_item(first)
        ):
            return False
        before = file.data[file.offsets[file.row_at(first.start_byte)] : first.start_byte]
        after = file.data[last.end_byte : file.offsets[file.rows_of(last)[1]]]
        is_continued = file.data[: first.start_byte - len(before)].rstrip(b"\r\n").endswith(b"\\")
        return not before.strip() and not is_continued and after.lstrip(b", \t").strip()[:1] in (b"", b"#")


def _is_item(node: Node) -> bool:
    return node.parent is not None and node.parent.type in nodes.COMMA_LISTS


def _comma_after(item: Node) -> bool:
    return item.next_sibling is not None and item.next_sibling.type == ","


def _rows(file: PythonFile, members: Sequence[Node]) -> tuple[int, int]:
    return file.rows_of(members[0])[0], file.rows_of(members[-1])[1]


def _indent(file: PythonFile, node: Node) -> bytes:
    return indent_of(file.lines[file.row_at(node.start_byte)])


def _blanks(lines: Iterable[bytes]) -> int:
    return sum(1 for _ in takewhile(bytes.isspace, lines))


def _reindented(file: PythonFile, rows: range, old: bytes, new: bytes) -> bytes:
    def line(row: int) -> bytes:
        text = file.lines[row]
        if old == new or text.isspace() or file.has_fixed_indent(row) or not text.startswith(old):
            return text
        return new + text[len(old) :]

    return b"".join(map(line, rows))


def _shapes_within(node: Node, start: int, end: int) -> list[Shape]:
    """The shapes of the largest statements or expressions that lie wholly between two offsets."""
    if node.type in ("comment", "line_continuation") or node.end_byte <= start or end <= node.start_byte:
        return []
    if start <= node.start_byte and node.end_byte <= end and node.type not in nodes.BLOCKS:
        return [shape(node)]
    return [each for child in node.named_children for each in _shapes_within(child, start, end)]
