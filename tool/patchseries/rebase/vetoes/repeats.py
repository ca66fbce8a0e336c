"""Find what upstream has added, near an edit's new place, of the things that the edit adds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.languages.lines import Keys, is_comment, is_import, names_in
from patchseries.languages.python import nodes
from patchseries.languages.python.identity import name_of
from patchseries.languages.python.parsed import PythonFile
from patchseries.rebase.code import Place, is_telling
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.search.candidates import equal_runs
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds

if TYPE_CHECKING:
    from tree_sitter import Node


def upstream_adds_it_too(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """What we add must not stand nearby already. A merge that has left out upstream's part has seen to that."""
    if not proposal.upstream_at and (copies := repeats(task.origin, task.result, proposal.places[0])):
        yield Stop(f"upstream also adds some of it, at {copies[0]}", "upstream-fixed")


def reads_as_patched(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Among lines that repeat, an edit still fits after upstream has made it, and must not be made a second time."""
    for reach in (Thresholds.near_lines, Thresholds.context_lines) if proposal.landings else ():
        if _has_around(proposal.places[0], task.result, reach) and not _has_around(task.origin, task.result, reach):
            yield Stop("the lines here already read as it would make them", "upstream-fixed")


def _has_around(place: Place, lines: Place, reach: int) -> bool:
    """Whether `lines`, with that many of their neighbours on each side, overlap or touch `place`."""
    size = lines.end - lines.start
    spans = (Place(place.code, at, at + size) for at in range(max(place.start - size, 0), place.end + 1))
    return any(span.text == lines.text and min(equal_runs(lines, span, reach)) == reach for span in spans)


def repeats(origin: Place, result: Place, place: Place) -> list[Place]:
    """`result` is the edit's lines in the patched old file, and `place` is where they would go in the new one.

    Python is compared by whole statements and by names, so layout does not matter and a shared `@dataclass` is no
    repeat. Other files are compared by lines.
    """
    if result.is_gap:
        return []
    old, ours, new = origin.code.python, result.code.python, place.code.python
    scope = place.scope if result.scope == origin.scope else result.scope
    if not (old and ours and new):
        return _close_enough(_repeated_lines(origin, result, place, scope), result, place)
    start, end = ours.offsets[result.code.row(result.start)], ours.offsets[result.code.row(result.end - 1) + 1]
    named: list[Place] = []
    unnamed: list[list[Place]] = []
    for node in _touched(ours.root, start, end):
        if node.parent is None or node.parent.type in (*nodes.BLOCKS, *nodes.IMPORTS, "decorated_definition"):
            within = nodes.scope_of(node)
            names = _scope_names(within)
            before = old.definition(names, origin.line)
            after = new.definition(scope if names == result.scope else names, place.line)
        else:
            within, before, after = node.parent, old.holder(origin.line - 1), new.holder(place.line - 1)
        if not (before and after and within.type == before.type == after.type):
            continue
        is_named = _is_known_by_name(node, old, before)
        count = len(_occurrences(node, old, before, is_named))
        if len(_occurrences(node, ours, within, is_named)) > count:
            found = [new.row_at(other.start_byte) for other in _occurrences(node, new, after, is_named)]
            copies = [place.code.place(row, row + 1).changed() for row in found] if len(found) > count else []
            if node.parent and node.parent.type in nodes.IMPORTS:
                named += [copy for copy in copies if _blocks(copy) == _blocks(result)]
            elif is_named:
                named += copies
            else:
                unnamed.append(copies)
    return named or _close_enough(unnamed, result, place)


def _blocks(place: Place) -> list[bytes]:
    """The blocks around an import, such as `if TYPE_CHECKING:`."""
    return [key for key in place.openers if not is_import(key)]


def _close_enough(repeated: list[list[Place]], result: Place, place: Place) -> list[Place]:
    """Given each added thing's copies: those in the same kind of block that are near, or all if nothing is missing.

    A copy at another depth counts if it stands right beside the place, where both would run.
    """

    def runs_with_ours(copy: Place) -> bool:
        is_nested = all(a == b for a, b in zip(copy.openers, result.openers, strict=False))
        is_beside = place.start - Thresholds.near_lines <= copy.start < place.end + Thresholds.near_lines
        return copy.openers[-1:] == result.openers[-1:] or (is_nested and is_beside)

    copies = [copy for found in repeated for copy in found if runs_with_ours(copy)]
    return [x for x in copies if all(repeated) or abs(x.start - place.start) <= Thresholds.repeat_distance]


def _repeated_lines(origin: Place, result: Place, place: Place, scope: Keys) -> list[list[Place]]:
    def copies(key: bytes) -> list[Place]:
        now = place.code.places_of(key, scope) if (is_telling(key) or is_import(key)) and not is_comment(key) else []
        is_gained = len(now) > len(origin.code.places_of(key, result.scope))
        return [Place(place.code, at, at + 1, False) for at in now if is_gained]

    return [copies(key) for key in dict.fromkeys(result.text) if origin.is_gap or key not in origin.text]


def _touched(node: Node, start: int, end: int) -> Iterator[Node]:
    """The statements that overlap these offsets, and the named items of lists that lie within them."""
    child = node.first_named_child_for_byte(start)
    while child is not None and child.start_byte < end:
        is_inside = start <= child.start_byte and child.end_byte <= end
        inner = nodes.undecorated(child)
        if node.type in nodes.BLOCKS and child.type not in ("comment", *nodes.IMPORTS):
            is_whole = inner.type not in nodes.COMPOUND or start <= inner.start_byte < end
            if is_whole and (inner.type in nodes.DEFINITIONS or is_telling(_telling_text(inner))):
                yield inner
        elif node.type in nodes.COMMA_LISTS and is_inside and child in nodes.members(node) and name_of(child):
            yield child
        if not is_inside or child.type in nodes.IMPORTS:
            yield from _touched(child, start, end)
        child = child.next_named_sibling


def _telling_text(statement: Node) -> bytes:
    text = nodes.text_of(statement)
    return text.partition(b"\n")[0] + (b"" if statement.type in nodes.COMPOUND else text)


def _scope_names(scope: Node) -> Keys:
    return (*_scope_names(nodes.scope_of(scope)), nodes.field_text(scope, "name")) if scope.parent else ()


def _is_known_by_name(node: Node, old: PythonFile, scope: Node) -> bool:
    """Whether it brings in a name. A variable that is merely set once more is judged by its whole statement."""
    is_variable = nodes.expression(node).type == "assignment"
    return bool(name_of(node)) and not (is_variable and _occurrences(node, old, scope, True))


def _occurrences(node: Node, file: PythonFile, within: Node, by_name: bool) -> list[Node]:
    """The nodes in `within` that have the name of `node`, or that say the same."""
    if within.type in nodes.COMMA_LISTS:
        return [item for item in nodes.members(within) if name_of(item) == name_of(node)]
    is_compound = node.type in nodes.COMPOUND
    text = name_of(node) if by_name else nodes.text_of(node)
    words = names_in(text.partition(b"\n")[0] if is_compound else text.partition(b"#")[0])
    found = file.find(max(words, key=len), node.type, within) if words else []
    if by_name:
        return [other for other in found if name_of(other) == name_of(node) and _is_like(other, node)]
    key = nodes.head if is_compound else nodes.shape
    return [other for other in found if key(other) == key(node)]


def _is_like(other: Node, node: Node) -> bool:
    """An imported name is compared only with imported names."""
    holders = [each.parent is not None and each.parent.type in nodes.IMPORTS for each in (other, node)]
    return holders[0] == holders[1]
