"""Pair the members of two versions of a block or list. A member that fits two others is left unpaired."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from patchseries.languages.lines import names_in
from patchseries.languages.python import nodes
from patchseries.languages.python.identity import identity_of, registered_key
from patchseries.model.patch.align import align
from patchseries.rebase.thresholds import Thresholds

if TYPE_CHECKING:
    from tree_sitter import Node

Pairs = list[tuple[int, int]]


def pair_with_patched(old: Sequence[Node], patched: Sequence[Node]) -> dict[int, int]:
    """Pair members with what our edit made of them. All but a few are equal, so those are counted off first."""

    def equal_run(a: Sequence[Node], b: Sequence[Node]) -> int:
        pairs = enumerate(zip(a, b, strict=False))
        return next((n for n, (x, y) in pairs if nodes.text_of(x) != nodes.text_of(y)), min(len(a), len(b)))

    top = equal_run(old, patched)
    bottom = equal_run(old[top:][::-1], patched[top:][::-1])
    between = _pair_in_order(old[top : len(old) - bottom], patched[top : len(patched) - bottom])
    pairs = {i: i for i in range(top)} | {top + i: top + j for i, j in between.items()}
    return pairs | {len(old) - n: len(patched) - n for n in range(bottom, 0, -1)}


def _is_wrapped_in(statement: Node, outer: Node) -> bool:
    """An `if` that was put inside another `if` resembles that one, and is not it."""
    inner = nodes.statements_in(outer) if outer.type in nodes.BRANCHING else ()
    return any(x.type == statement.type and nodes.head(x) == nodes.head(statement) != nodes.head(outer) for x in inner)


@lru_cache(maxsize=16)
def pair_with_upstream(base: Node, theirs: Node) -> tuple[dict[int, int], dict[int, int]]:
    """Pair the members of a block or list in two releases: those that kept their order, and all, moved or not."""
    old, new = nodes.members(base), nodes.members(theirs)
    in_order = _pair_in_order(old, new)
    before, after = _lone_keys(old, identity_of), _lone_keys(new, identity_of)
    taken = set(in_order.values())
    moved = {
        i: after[key] for key, i in before.items() if key in after and i not in in_order and after[key] not in taken
    }
    alike = {
        i: j
        for i, j in moved.items()
        if _is_its_name(old[i]) or similarity(old[i], new[j]) >= Thresholds.similar_statement
    }
    return in_order, in_order | alike


def _pair_in_order(old: Sequence[Node], new: Sequence[Node]) -> dict[int, int]:
    """Rising pairs of indexes: by text, then by name, then by similar words, each time among those still between."""
    pairs: Pairs = []
    regions = [(0, len(old), 0, len(new))]
    while regions:
        top, bottom, left, right = regions.pop()
        a, b = old[top:bottom], new[left:right]
        found = a and b and (_equal(a, b) or _unique(a, b, identity_of) or _similar(a, b))
        if found:
            found = [(top + i, left + j) for i, j in found]
            pairs += found
            for i, j in [*found, (bottom, right)]:
                regions.append((top, i, left, j))
                top, left = i + 1, j + 1
    return dict(sorted(pairs))


def parts_like(base: Node, changed: Node) -> dict[nodes.Role, Node]:
    """The parts of `changed`, where a clause whose head was edited keeps the role that it has in `base`."""
    before, after = nodes.parts(base), nodes.parts(changed)
    if len(before) != len(after):
        return after

    def is_edited(old: nodes.Role, new: nodes.Role) -> bool:
        is_clause = after[new].type in nodes.CLAUSES and old not in after and new not in before
        return is_clause and similarity(before[old], after[new]) >= Thresholds.similar_statement

    return {old if is_edited(old, new) else new: after[new] for old, new in zip(before, after, strict=True)}


def is_same_slot(role: nodes.Role, base: dict[nodes.Role, Node], theirs: dict[nodes.Role, Node]) -> bool:
    """Whether parts that only their order tells apart, such as decorators, are as many as before and in that order."""
    alike = [[part for key, part in side.items() if key[0] == role[0]] for side in (base, theirs)]
    if len(alike[0]) != len(alike[1]) or len(alike[0]) == 1:  # a class's whole body is one, and slow to compare
        return len(alike[0]) == len(alike[1])
    (before, after), index = (list(map(nodes.shape, parts)) for parts in alike), role[1]
    return before[index] == after[index] or not (before[index] in after or after[index] in before)


def similarity(a: Node, b: Node) -> float:
    """The share of their names that two nodes of one kind have in common."""
    if nodes.expression(a).type != nodes.expression(b).type:
        return 0.0
    ours, theirs = _distinct_names(nodes.text_of(a)), _distinct_names(nodes.text_of(b))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


@lru_cache(maxsize=16)
def _distinct_names(text: bytes) -> frozenset[bytes]:
    """Remembered, because one statement, perhaps a dictionary of a thousand lines, is compared with all others."""
    return frozenset(names_in(text))


def _equal(old: Sequence[Node], new: Sequence[Node]) -> Pairs:
    if list(map(nodes.squeezed, old)) == list(map(nodes.squeezed, new)):
        return [(index, index) for index in range(len(old))]
    return _unique(old, new, nodes.squeezed)


def _unique(old: Sequence[Node], new: Sequence[Node], key: Callable[[Node], bytes]) -> Pairs:
    before, after = _lone_keys(old, key), _lone_keys(new, key)
    return _rising([(index, after[each]) for each, index in before.items() if each in after])


def _lone_keys(members: Sequence[Node], key: Callable[[Node], bytes]) -> dict[bytes, int]:
    keys = list(map(key, members))
    counts = Counter(keys)
    return {each: index for index, each in enumerate(keys) if each and counts[each] == 1}


def _similar(old: Sequence[Node], new: Sequence[Node]) -> Pairs:
    """Those that are each other's only best match. A member that is known by its name is never another one."""
    before, after = ([i for i, node in enumerate(side) if not _is_its_name(node)] for side in (old, new))
    if len(before) * len(after) > Thresholds.most_compared_statements:
        return []
    if len(old) == len(new) == len(before) == len(after) == 1 and _are_short_calls_of_one_function(old[0], new[0]):
        return [(0, 0)]
    scores = {(i, j): similarity(old[i], new[j]) for i in before for j in after}
    close = {pair: score for pair, score in scores.items() if score >= Thresholds.similar_statement}
    return _rising(
        [
            (i, j)
            for (i, j), score in close.items()
            if not _is_wrapped_in(old[i], new[j]) and not _is_wrapped_in(new[j], old[i])
            if all(other < score for (k, m), other in close.items() if (k == i) != (m == j))
        ]
    )


def _are_short_calls_of_one_function(a: Node, b: Node) -> bool:
    """A call with hardly any names can share only few, however little of it changed."""
    if len(names_in(nodes.text_of(a))) >= Thresholds.distinctive_statement:
        return False
    calls = [nodes.expression(node) for node in (a, b)]
    return all(call.type == "call" for call in calls) and nodes.callee_name(calls[0]) == nodes.callee_name(calls[1])


def _is_its_name(node: Node) -> bool:
    kind = nodes.expression(nodes.undecorated(node)).type
    is_field = kind == "assignment" and nodes.scope_of(node).type != "function_definition"
    is_item = node.parent is not None and node.parent.type in ("parameters", "set", *nodes.IMPORTS)
    is_named = kind in (*nodes.DEFINITIONS, *nodes.IMPORTS, "keyword_argument", "pair")
    return is_field or is_item or is_named or bool(registered_key(node))


def _rising(pairs: Pairs) -> Pairs:
    """The longest run of pairs that keeps both sides' order."""
    labels = [b"%d" % j for _, j in pairs]
    return [pairs[index] for index, _ in align(labels, sorted(labels, key=int))]
