"""Walk down the three trees to each node that we changed, and make that change in upstream's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product, takewhile
from operator import eq
from typing import TYPE_CHECKING

from patchseries.languages.lines import is_pragma
from patchseries.languages.python import nodes
from patchseries.languages.python.identity import imported_items, name_of
from patchseries.languages.python.nodes import members, shape, text_of
from patchseries.languages.python.parsed import PythonFile
from patchseries.model.patch.values import Edit
from patchseries.rebase.syntax.insertion import adds_code, is_declaration, position_among_fresh
from patchseries.rebase.syntax.layout import Rewriter
from patchseries.rebase.syntax.pairing import is_same_slot, pair_with_patched, pair_with_upstream, parts_like
from patchseries.rebase.syntax.steps import Clash, Gap, Merge, Replaced, Unmergeable, Versions

if TYPE_CHECKING:
    from tree_sitter import Node

_NO_COUNTERPART = "upstream removed, replaced or reordered what it changes"
_OTHER_PARTS = "both sides changed which parts a statement has"
_MADE = "made its change in code that upstream changed elsewhere or laid out anew"


def merge_by_syntax(base: PythonFile, edits: Sequence[Edit], theirs: PythonFile) -> Merge:
    """Make `edits`, which are to `base`, in `theirs`. This is mechanical: whether it is safe is for the vetoes."""
    record = Merge()
    try:
        _merge_files(base, edits, theirs, record)
    except RecursionError:
        return Merge(failure=Unmergeable("an expression has too many terms"))
    except Unmergeable as failure:
        record.failure = failure.with_traceback(None)
    return record


def _merge_files(base: PythonFile, edits: Sequence[Edit], theirs: PythonFile, record: Merge) -> None:
    ours = base.edited(edits)
    if any(file.root.has_error or not file.lines for file in (base, ours, theirs)):
        raise Unmergeable("the file is empty, or does not parse with this edit alone")
    added_rows: set[int] = set()
    growth = 0
    for start, end, lines in sorted(edits):
        added_rows.update(range(start + growth, start + growth + len(lines)))
        growth += len(lines) - (end - start)
    merger = _Merger(Rewriter(ours, theirs, added_rows), record)
    merger.merge(base.root, ours.root, theirs.root)
    record.edits, merged = merger.layout.result()
    if not (record.edits or merger.upstream) or not _are_comments_merged(base, ours, theirs, merged):
        raise Unmergeable("its comments or its layout would be lost")
    record.notes = list(dict.fromkeys(record.notes))
    record.upstream_rows = [theirs.row_at(node.start_byte) for node in merger.upstream]


def _are_comments_merged(*files: PythonFile) -> bool:
    """Whether each comment stands as often as upstream has it, plus those that we add and less those that we remove."""
    base, ours, theirs, merged = (Counter(map(bytes.rstrip, re.findall(rb"#.*", file.data))) for file in files)
    added, removed = (ours - base) - (theirs - base), (base - ours) - (base - theirs)
    if files[-1].data == files[-2].data:
        # Upstream has our code. What we said about it may go, but not what we told a linter or compiler.
        return not any(map(is_pragma, added))
    is_kept = any(merged[text] > theirs[text] - removed[text] for text in removed)
    return not is_kept and not ((theirs + added) - removed) - merged


class _Merger:
    def __init__(self, layout: Rewriter, record: Merge) -> None:
        self.layout, self._record = layout, record
        self.upstream: list[Node] = []
        """Upstream's nodes that already are as we made them."""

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
                self._record.notes.append(_MADE)
                return
            base, ours, theirs = map(nodes.unparenthesized, (base, ours, theirs))
            if theirs.type == "await" and base.type == ours.type == "call" and _has_same_receiver(base, ours):
                self.merge(base, ours, members(theirs)[0])
                return
        elif nodes.decorators(base) == nodes.decorators(ours):
            base, ours, theirs = map(nodes.undecorated, (base, ours, theirs))
        if base.type == ours.type == theirs.type == "string":
            raise Unmergeable("both sides changed one string")  # its lines may still merge
        if not base.child_count or len({_kind(node) for node in (base, ours, theirs)}) > 1:
            if {base.type, ours.type, theirs.type}.intersection(nodes.COMPOUND):
                raise Unmergeable("one side made another kind of statement of it")
            raise Clash("both sides changed the same expression", theirs)
        if base.type in (*nodes.BLOCKS, *nodes.COMMA_LISTS):
            self._merge_members(base, ours, theirs)
        else:
            self._merge_parts(base, ours, theirs)

    def _merge_parts(self, base: Node, ours: Node, theirs: Node) -> None:
        self._record.combined.append(Versions(base, ours, theirs))
        before, mine, new = nodes.parts(base), parts_like(base, ours), parts_like(base, theirs)
        if [role for role in mine if role in before] != list(before):
            raise Unmergeable(_OTHER_PARTS)
        for role, part in mine.items():
            if role in before and role in new:
                if text_of(before[role]) != text_of(part) and not is_same_slot(role, before, new):
                    raise Unmergeable(_OTHER_PARTS)
                self.merge(before[role], part, new[role])
            elif role in before and text_of(before[role]) == text_of(part):
                continue
            elif role in new and shape(new[role]) == shape(part):
                self.upstream.append(new[role])
            elif part.type in nodes.CLAUSES and nodes.head(base) != nodes.head(theirs):
                raise Clash("upstream changed the statement that it adds a branch to", theirs)
            else:
                raise Unmergeable(_OTHER_PARTS)

    def _merge_members(self, base: Node, ours: Node, theirs: Node) -> None:
        before, mine, new = members(base), members(ours), members(theirs)
        to_ours, (to_theirs, counterparts) = pair_with_patched(before, mine), pair_with_upstream(base, theirs)
        if base.type in nodes.TUPLES and len(mine) < len(before) and len(new) + len(mine) - len(before) < 2:
            raise Unmergeable("the comma that makes it a tuple would go")
        for i, k in to_ours.items():
            if text_of(before[i]) != text_of(mine[k]):
                if i not in counterparts:
                    raise Unmergeable(_NO_COUNTERPART)
                self._record.edited.append(Versions(before[i], mine[k], new[counterparts[i]]))
                self.merge(*self._record.edited[-1])
        fresh = [new[j] for j in sorted(set(range(len(new))).difference(counterparts.values()))]
        for (i, k), (next_i, next_k) in pairwise([(-1, -1), *to_ours.items(), (len(before), len(mine))]):
            removed, added = range(i + 1, next_i), mine[k + 1 : next_k]
            if removed:
                self._replace([before[x] for x in removed], added, [counterparts.get(x) for x in removed], new, fresh)
            elif added:
                self._add(added, _gap(base, theirs, next_i, to_theirs, counterparts), fresh)

    def _replace(
        self, base: list[Node], ours: list[Node], indexes: list[int | None], new: list[Node], fresh: list[Node]
    ) -> None:
        first, last = indexes[0], indexes[-1]
        if indexes == [None] * len(base) and (
            same := _run_like(ours, fresh) if ours else _both_removed(base, new, fresh)
        ):
            self.upstream.append(same)
            return
        if first is None or last is None or first > last:
            raise Unmergeable(_NO_COUNTERPART)
        theirs = new[first : last + 1]
        self._record.both_new += product(ours, [node for node in fresh if node not in theirs])
        self._record.edited += [Versions(x, x, new[j]) for x, j in zip(base, indexes, strict=True) if j is not None]
        if list(map(shape, base)) == list(map(shape, theirs)):
            self._record.replaced.append(Replaced(base, ours, theirs, fresh))
            self.layout.replace(theirs, ours)
            self._record.notes.append(_MADE)
            return
        if indexes != [index for index in range(first, last + 1) if new[index] not in fresh]:
            raise Unmergeable(_NO_COUNTERPART)
        inner, replacement = _wrapped_run(base, ours, theirs)
        self._record.replaced.append(Replaced(base, ours, theirs, fresh, inner))
        self.layout.wrap(theirs, ours, inner, replacement)
        self._record.notes.append("wrapped the statements as upstream now has them")

    def _add(self, ours: list[Node], gap: Gap, fresh: list[Node]) -> None:
        wanted = self._still_to_add(ours, fresh, gap)
        if not wanted:
            return
        self._record.added.append((wanted, gap))
        if gap.base.type in nodes.BLOCKS and not gap.neighbours:
            raise Unmergeable("upstream rewrote the whole block that it adds to")
        position = position_among_fresh(wanted, gap)
        row = [gap.above and gap.above[1], *gap.fresh, gap.below and gap.below[1]]
        if not any(row):
            self.layout.fill(wanted, gap.theirs)
        for is_wanted, run in groupby(ours, wanted.__contains__):
            if is_wanted and any(row):
                self.layout.insert(list(run), row[position] or None, row[position + 1] or None)
        self._record.notes.append(
            "kept both its addition and upstream's at the same point"
            if gap.fresh and not (gap.gone_above or gap.gone_below)
            else "placed its addition by syntax, beside code that upstream changed"
        )

    def _still_to_add(self, ours: list[Node], fresh: list[Node], gap: Gap) -> list[Node]:
        """Our members without those that upstream added too."""
        if adds_code(ours, gap) and (same := _run_like(ours, gap.fresh)):
            self.upstream.append(same)
            return []
        imported = {item: node for node in members(gap.theirs) for item in imported_items(node).items()}
        wanted = []
        for node in ours:
            items = imported_items(node).items()
            may_be_anywhere = name_of(node) and (gap.base.type not in nodes.BLOCKS or is_declaration(node))
            equal = [x for x in fresh if may_be_anywhere and name_of(x) == name_of(node) and shape(x) == shape(node)]
            if items and items <= imported.keys():
                found = [imported[item] for item in items]
                equal = found if all(_is_imported_in_time(each, gap) for each in found) else []
            self.upstream += equal[:1]
            wanted += [] if equal else [node]
        self._record.both_new += product(wanted, [*fresh, *imported.values()])
        return wanted


def _kind(node: Node) -> str:
    """Its type. A parameter with a default is one kind of node, whether or not it is annotated."""
    return node.type.replace("typed_default", "default")


def _has_same_receiver(base: Node, ours: Node) -> bool:
    """False where we turned `f(x)` into `f(x).g()`, which an `await` in front would not fit."""
    callee = nodes.field_text(ours, "function")
    return callee.count(b"(") == nodes.field_text(base, "function").count(b"(") and nodes.squeezed(
        base
    ) not in nodes.squeezed(ours)


def _run_like(ours: Sequence[Node], theirs: Sequence[Node]) -> Node | None:
    """The first of a run of their members that says just what ours say."""
    runs = (theirs[at : at + len(ours)] for at in range(len(theirs)) if theirs[at].type == ours[0].type)
    return next((run[0] for run in runs if list(map(shape, run)) == list(map(shape, ours))), None)


def _both_removed(base: Sequence[Node], theirs: Sequence[Node], fresh: Sequence[Node]) -> Node | None:
    """Where upstream's list lacks the imported names or keywords that we remove too: a node of that list.

    A new argument may be our keyword under another name, or passed by position, so there must be none.
    """
    is_import = all(x.parent and x.parent.type in nodes.IMPORTS for x in base)
    is_keyword = not fresh and all(x.type == "keyword_argument" for x in base)
    is_gone = set(map(name_of, base)).isdisjoint(map(name_of, theirs))
    return theirs[0] if theirs and (is_import or is_keyword) and is_gone else None


def _is_imported_in_time(statement: Node, gap: Gap) -> bool:
    """Whether no code runs between the point of our import and upstream's import of the same."""
    start = gap.above[1].end_byte if gap.above else 0
    between = (x for x in members(gap.theirs) if start <= x.start_byte < statement.start_byte)
    return all(x.type in nodes.IMPORTS or nodes.is_docstring(nodes.expression(x)) for x in between)


def _gap(base: Node, theirs: Node, index: int, pairs: dict[int, int], kept: dict[int, int]) -> Gap:
    """What became of the point above the base's member `index`. `kept` is `pairs` and the members that only moved."""
    before, new = members(base), members(theirs)
    if base.type in nodes.BLOCKS:  # a statement that moved is no longer beside ours
        kept = {i: j for i, j in kept.items() if is_declaration(before[i])}
    top = max((i for i in pairs if i < index), default=-1)
    bottom = min((i for i in pairs if i >= index), default=len(before))
    above, below = ((before[i], new[pairs[i]]) if i in pairs else None for i in (top, bottom))
    gone_above, gone_below = (
        [before[i] for i in run if i not in kept] for run in (range(top + 1, index), range(index, bottom))
    )
    fresh = new[pairs.get(top, -1) + 1 : pairs.get(bottom, len(new))]
    return Gap(base, theirs, above, below, gone_above, gone_below, fresh)


def _wrapped_run(base: list[Node], ours: list[Node], theirs: list[Node]) -> tuple[list[Node], list[Node]]:
    """The old statements as they stand inside our new block, and the statements of upstream's that take their place.

    Where we also edited some of them, it is enough that the block still has those that upstream changed.
    """
    before, after = list(map(shape, base)), list(map(shape, theirs))
    top = _equal_prefix(before, after)
    bottom = _equal_prefix(before[top:][::-1], after[top:][::-1])
    if top + bottom == len(before):  # upstream only inserted, so the two neighbours show where
        top, bottom = max(top - 1, 0), max(bottom - 1, 0)
    for above, below in ((0, 0), (top, bottom)):
        wanted = before[above : len(before) - below]
        runs = [run for run in _runs_inside(ours, len(wanted)) if list(map(shape, run)) == wanted]
        if len(runs) == 1:
            return runs[0], theirs[above : len(theirs) - below]
    raise Unmergeable("upstream changed the statements that it replaces")


def _equal_prefix(a: Sequence[object], b: Sequence[object]) -> int:
    return sum(takewhile(bool, map(eq, a, b)))


def _runs_inside(statements: Sequence[Node], length: int) -> Iterator[list[Node]]:
    """Each run of so many statements in a block that these statements open."""
    for block in (x for node in statements for x in nodes.descendants(node) if x.type == "block"):
        inside = members(block)
        yield from (inside[at : at + length] for at in range(len(inside) - length + 1))
