"""Walk down the three trees to each node that we changed, and make that change in upstream's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

from patchseries.core.patch.model import Edit
from patchseries.core.rebase.structural.additions import Gap, is_declaration, position_among_fresh
from patchseries.core.rebase.structural.guards import (
    require_no_clash,
    require_no_copy,
    require_safe_wrap,
    require_same_operation,
    require_same_positions,
)
from patchseries.core.rebase.structural.layout import Layout
from patchseries.core.rebase.structural.pairing import pair_with_patched, pair_with_upstream
from patchseries.core.rebase.structural.stop import Unmergeable
from patchseries.core.syntax import nodes
from patchseries.core.syntax.calls import Search
from patchseries.core.syntax.identity import imported_items, name_of
from patchseries.core.syntax.nodes import members, shape, text_of
from patchseries.core.syntax.python import PythonFile

if TYPE_CHECKING:
    from tree_sitter import Node


class Merged(NamedTuple):
    edits: list[Edit]
    """To the new file; none if upstream has the whole change."""
    notes: list[str]
    """What was done, in words."""
    upstream_rows: list[int]
    """Where upstream has parts of the change already."""
    displaced_rows: list[range]
    """The rows of old statements that we changed or stand beside, and that upstream rewrote or removed."""


def merge_by_syntax(base: PythonFile, edits: Sequence[Edit], theirs: PythonFile, search: Search) -> Merged:
    """Make `edits`, which are to `base`, in `theirs`. Raises `Unmergeable` unless that is mechanical."""
    ours = base.edited(edits)
    if any(file.root.has_error or not file.lines for file in (base, ours, theirs)):
        raise Unmergeable
    added_rows: set[int] = set()
    growth = 0
    for start, end, lines in sorted(edits):
        added_rows.update(range(start + growth, start + growth + len(lines)))
        growth += len(lines) - (end - start)
    merger = _Merger(Layout(ours, theirs, added_rows), search)
    merger.merge(base.root, ours.root, theirs.root)
    made, merged = merger.layout.result()
    if not (made or merger.upstream) or (made and _loses_comments(base, ours, theirs, merged, merger.upstream)):
        raise Unmergeable
    upstream_rows = [theirs.row_at(node.start_byte) for node in merger.upstream]
    return Merged(
        made, list(dict.fromkeys(merger.notes)), upstream_rows, [range(*base.rows_of(x)) for x in merger.displaced]
    )


def _loses_comments(
    base: PythonFile, ours: PythonFile, theirs: PythonFile, merged: PythonFile, upstream: list[Node]
) -> bool:
    """Syntax trees leave comments out, so see that those which we add arrived, and that upstream's new ones stayed."""

    def comments(file: PythonFile) -> Counter[bytes]:
        return Counter(line[line.index(b"#") :].rstrip() for line in file.lines if b"#" in line)

    before, mine, new, result = map(comments, (base, ours, theirs, merged))
    return bool((not upstream and (mine - before) - result) or (new - result) - (before - mine))


class _Merger:
    def __init__(self, layout: Layout, search: Search) -> None:
        self.layout, self._search = layout, search
        self.notes: list[str] = []
        self.upstream: list[Node] = []
        """Upstream's nodes that already are as we made them."""
        self.displaced: list[Node] = []

    def merge(self, base: Node, ours: Node, theirs: Node) -> None:
        if text_of(base) == text_of(ours):
            return
        if base.type == ours.type == "parenthesized_expression":
            base, ours, theirs = map(nodes.unparenthesized, (base, ours, theirs))
        if not (base.type in (*nodes.BLOCKS, *nodes.COMPOUND) and ours.type in (*nodes.BLOCKS, *nodes.COMPOUND)):
            before, mine, new = shape(base), shape(ours), shape(theirs)
            if mine in (before, new):
                self.upstream += [theirs] * (mine != before)
                return
            if new == before:
                self.layout.replace([theirs], [ours])
                self.notes.append("made its change in code that upstream changed elsewhere or laid out anew")
                return
            base, ours, theirs = map(nodes.unparenthesized, (base, ours, theirs))
            if theirs.type == "await" != base.type and ours.type != "await":
                self.merge(base, ours, members(theirs)[0])
                return
        elif nodes.decorators(base) == nodes.decorators(ours):
            base, ours, theirs = map(nodes.undecorated, (base, ours, theirs))
        if not base.type == ours.type == theirs.type or base.type == "string" or not base.child_count:
            raise Unmergeable
        if base.type in (*nodes.BLOCKS, *nodes.COMMA_LISTS):
            self._merge_members(base, ours, theirs)
        else:
            self._merge_parts(base, ours, theirs)

    def _merge_parts(self, base: Node, ours: Node, theirs: Node) -> None:
        require_same_operation(base, ours, theirs)
        before, mine, new = nodes.parts(base), nodes.parts(ours), nodes.parts(theirs)
        if [role for role in mine if role in before] != list(before):
            raise Unmergeable
        for role, part in mine.items():
            if role in before and role in new:
                self.merge(before[role], part, new[role])
            elif role in before and text_of(before[role]) == text_of(part):
                continue
            elif role in new and shape(new[role]) == shape(part):
                self.upstream.append(new[role])
            else:
                raise Unmergeable

    def _merge_members(self, base: Node, ours: Node, theirs: Node) -> None:
        if len({nodes.field_text(node, "module_name") for node in (base, ours, theirs)}) > 1:
            raise Unmergeable
        before, mine, new = members(base), members(ours), members(theirs)
        to_ours, (to_theirs, counterparts) = pair_with_patched(before, mine), pair_with_upstream(base, theirs)
        for i, k in to_ours.items():
            if text_of(before[i]) != text_of(mine[k]):
                if i not in counterparts:
                    raise Unmergeable
                self._note_rewrite(before[i], new[counterparts[i]])
                self.merge(before[i], mine[k], new[counterparts[i]])
        fresh = [new[j] for j in sorted(set(range(len(new))).difference(counterparts.values()))]
        for (i, k), (next_i, next_k) in pairwise([(-1, -1), *to_ours.items(), (len(before), len(mine))]):
            removed, added = range(i + 1, next_i), mine[k + 1 : next_k]
            if removed:
                self._replace([before[x] for x in removed], added, [counterparts.get(x) for x in removed], new, fresh)
            elif added:
                self._add(added, _gap(base, theirs, next_i, to_theirs, counterparts), fresh)

    def _note_rewrite(self, base: Node, theirs: Node) -> None:
        """A statement that we edit must not have been copied; if upstream rewrote it, it may also have moved."""
        if base.parent and base.parent.type in nodes.BLOCKS and not is_declaration(base):
            require_no_copy([(base, theirs)], is_edited=True)
            if base.type not in nodes.COMPOUND and shape(base) != shape(theirs):
                self.displaced.append(base)

    def _replace(
        self, base: list[Node], ours: list[Node], indexes: list[int | None], new: list[Node], fresh: list[Node]
    ) -> None:
        first, last = indexes[0], indexes[-1]
        if first is None or last is None or first > last:
            raise Unmergeable
        require_no_clash(ours, [node for node in fresh if node not in new[first : last + 1]])
        theirs = new[first : last + 1]
        for old, index in zip(base, indexes, strict=True):
            if index is not None:
                self._note_rewrite(old, new[index])
        shapes = list(map(shape, base))
        if shapes == list(map(shape, theirs)):
            require_same_positions(base, ours, theirs)
            self.layout.replace(theirs, ours)
            self.notes.append("made its change in code that upstream changed elsewhere or laid out anew")
            return
        runs = [run for run in _runs_inside(ours, len(base)) if list(map(shape, run)) == shapes]
        if len(runs) != 1 or None in indexes:
            raise Unmergeable
        require_safe_wrap(base, ours, theirs, runs[0], fresh)
        self.layout.wrap(theirs, ours, runs[0])
        self.notes.append("wrapped the statements as upstream now has them")

    def _add(self, ours: list[Node], gap: Gap, fresh: list[Node]) -> None:
        wanted = self._still_to_add(ours, fresh, gap)
        if not wanted:
            return
        position = position_among_fresh(wanted, gap, self._search)
        if gap.base.type in nodes.BLOCKS and not all(map(is_declaration, wanted)):
            self.displaced += [*gap.gone_above[-1:], *gap.gone_below[:1]]
            require_no_copy([pair for pair in (gap.above, gap.below) if pair], is_edited=False)
        row = [gap.above and gap.above[1], *gap.fresh, gap.below and gap.below[1]]
        for is_wanted, run in groupby(ours, wanted.__contains__):
            if is_wanted:
                self.layout.insert(list(run), row[position] or None, row[position + 1] or None)
        self.notes.append(
            "kept both its addition and upstream's at the same point"
            if gap.fresh and not (gap.gone_above or gap.gone_below)
            else "placed its addition by syntax, beside code that upstream changed"
        )

    def _still_to_add(self, ours: list[Node], fresh: list[Node], gap: Gap) -> list[Node]:
        """Our members without those that upstream added too. Raises where upstream gave a name another meaning."""
        if gap.base.type in nodes.BLOCKS and not all(map(is_declaration, ours)):
            runs = (gap.fresh[at : at + len(ours)] for at in range(len(gap.fresh)))
            if same := next((run for run in runs if list(map(shape, run)) == list(map(shape, ours))), None):
                self.upstream.append(same[0])
                return []
        imported = {item: node for node in members(gap.theirs) for item in imported_items(node).items()}
        wanted = []
        for node in ours:
            items = imported_items(node).items()
            may_be_anywhere = name_of(node) and (gap.base.type not in nodes.BLOCKS or is_declaration(node))
            equal = [x for x in fresh if may_be_anywhere and name_of(x) == name_of(node) and shape(x) == shape(node)]
            if items and items <= imported.keys():
                equal = [imported[min(items)]]
            self.upstream += equal[:1]
            wanted += [] if equal else [node]
        require_no_clash(wanted, [*fresh, *imported.values()])
        return wanted


def _gap(base: Node, theirs: Node, index: int, pairs: dict[int, int], kept: dict[int, int]) -> Gap:
    """What became of the point above the base's member `index`. `kept` is `pairs` and the members that only moved."""
    before, new = members(base), members(theirs)
    top = max((i for i in pairs if i < index), default=-1)
    bottom = min((i for i in pairs if i >= index), default=len(before))
    above, below = ((before[i], new[pairs[i]]) if i in pairs else None for i in (top, bottom))
    gone_above, gone_below = (
        [before[i] for i in run if i not in kept] for run in (range(top + 1, index), range(index, bottom))
    )
    fresh = new[pairs.get(top, -1) + 1 : pairs.get(bottom, len(new))]
    return Gap(base, theirs, above, below, gone_above, gone_below, fresh)


def _runs_inside(statements: Sequence[Node], length: int) -> Iterator[list[Node]]:
    """Each run of so many statements in a block that these statements open."""
    for block in (x for node in statements for x in nodes.descendants(node) if x.type == "block"):
        inside = members(block)
        yield from (inside[at : at + length] for at in range(len(inside) - length + 1))
