"""Vetoes for code that upstream copied or moved, so that the edit may belong somewhere else, or there too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.languages.lines import is_comment, names_in
from patchseries.languages.python import nodes
from patchseries.languages.python.nodes import shape, squeezed
from patchseries.rebase.code import Place, is_telling
from patchseries.rebase.decision import Proposal, Stop
from patchseries.rebase.search.candidates import equal_runs, places_like, rewordings, shared_context
from patchseries.rebase.search.locate import gained_lines, is_among_imports, new_copies
from patchseries.rebase.search.successors import successor_places
from patchseries.rebase.syntax.insertion import adds_code, is_declaration
from patchseries.rebase.syntax.pairing import similarity
from patchseries.rebase.syntax.steps import Gap, Merge
from patchseries.rebase.task import Task
from patchseries.rebase.thresholds import Thresholds
from patchseries.rebase.vetoes.syntax_veto import Objection, syntax_veto

if TYPE_CHECKING:
    from tree_sitter import Node

_MOST_PLACES_SHOWN = 3


@syntax_veto
def copied_in_its_function(task: Task, merge: Merge) -> Iterator[Objection]:
    """Upstream must not have copied the statement that we edit, or both neighbours of our insertion."""
    found = [[_new_copy(base, theirs, is_edited=True)] for base, theirs in _edited_statements(merge)]
    for gap in _gaps_in_code(merge):
        found.append([_new_copy(base, theirs, is_edited=False) for base, theirs in gap.neighbours])
    for copies in found:
        if copies and copies[0] and all(copies):
            yield Objection("upstream copied the code within its function", copies[0], "several-places")


def _gaps_in_code(merge: Merge) -> list[Gap]:
    return [gap for ours, gap in merge.added if adds_code(ours, gap)]


def _edited_statements(merge: Merge) -> list[tuple[Node, Node]]:
    pairs = ((base, theirs) for base, _, theirs in merge.edited if base.parent and base.parent.type in nodes.BLOCKS)
    return [(base, theirs) for base, theirs in pairs if not is_declaration(base)]


def _is_rewritten(base: Node, theirs: Node) -> bool:
    return base.type not in nodes.COMPOUND and shape(base) != shape(theirs)


def _new_copy(base: Node, theirs: Node, *, is_edited: bool) -> Node | None:
    was_rewritten = is_edited and _is_rewritten(base, theirs)
    is_distinctive = is_edited and len(names_in(nodes.text_of(base))) >= Thresholds.distinctive_statement

    def is_copy(other: Node) -> bool:
        if was_rewritten:
            return similarity(base, other) >= Thresholds.copied_statement
        return squeezed(other) == squeezed(base) and (is_distinctive or bool(_neighbours(other) & _neighbours(base)))

    before, after = (
        [x for x in nodes.statements_in(nodes.scope_of(node)) if x != node and x.type == base.type and is_copy(x)]
        for node in (base, theirs)
    )
    return after[0] if len(after) > len(before) else None


def _neighbours(statement: Node) -> set[tuple[int, bytes]]:
    beside = (statement.prev_named_sibling, statement.next_named_sibling)
    return {(side, squeezed(node)) for side, node in enumerate(beside) if node}


def copied_to_another_block(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Upstream must not have given our lines a second branch of their function, however well one of the two matches."""
    origin, here = task.origin, proposal.places[0]
    if task.has_named_line or task.changes_only_comments or not origin.scope:
        return
    if not proposal.landings or (origin.is_gap and here.text != origin.text):
        return
    before, after = (
        [x for x in places_like(origin, place.code) if x.intact and _is_in_other_block(x, place)]
        for place in (origin, here)
    )
    gained = after if len(after) > len(before) else []
    copies = [x for x in gained if _has_the_neighbours(origin, x)]
    if not origin.is_gap and len(here.openers) > len(origin.openers):
        # Upstream put our lines in a new branch. One beside it may have them too, reworded or with other neighbours.
        alike = (*gained, *rewordings({max(origin.text, key=len)}, origin.code, here.code))
        beside = (x for x in alike if x.openers and x.openers[:-1] == here.openers[:-1])
        copies += [x for x in beside if _is_in_other_block(x, here)]
    if copies:
        yield Stop("upstream copied the code within its function", "several-places", (here, *dict.fromkeys(copies)))


def _has_the_neighbours(origin: Place, place: Place) -> bool:
    """One must stand right beside it, since any line near the true place has the others within reach."""
    is_supported = shared_context(origin, place, Thresholds.near_lines) >= Thresholds.plausible_support
    return is_supported and any(equal_runs(origin, place, 1))


def _is_in_other_block(other: Place, place: Place) -> bool:
    is_apart = other.end <= place.start or place.end <= other.start
    return is_apart and other.scope == place.scope and other.openers != place.openers


def copied_elsewhere(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Code that upstream changed at this place must not stand as it was in another, nor have a second successor."""
    origin, here = task.origin, proposal.places[0]
    for old in _displaced(task, proposal):
        if copies := [x.changed() for x in new_copies(old, task.trees) if (x.code, x.scope) != (here.code, here.scope)]:
            reason = "upstream changed the code here, and has its old text elsewhere"
            yield Stop(reason, "several-places", (here.changed(), *copies))
    if task.redirect or not proposal.landings:
        return
    # An import belongs to its file, whichever other files have the same ones.
    is_import = is_among_imports(origin) and not task.changes_only_comments
    # Lines that did not even find this place, such as `)` above `parser.add_argument(`, say nothing of a copy.
    lines_found_it = any(each.landings and not each.is_by_syntax for each in (*task.trace, proposal))
    is_reworded = lines_found_it and here.code is task.home and here.text != origin.text and not is_import
    if is_reworded and (copies := [x for x in new_copies(origin, task.trees) if x.code is not here.code]):
        yield task.doubt(here, *copies)
    # Of several successors, it may take the one that the other edits chose.
    is_following = task.files_of_the_others == {here.code}
    if here.code is not task.home and not is_following:
        heirs = successor_places(origin, task.trees, Thresholds.copied_file)
        if copies := [x for x in heirs if x.code is not here.code and x.scope[-1:] == origin.scope[-1:]]:
            yield task.doubt(here, *copies)


def _displaced(task: Task, proposal: Proposal) -> list[Place]:
    """The old statements that we change or stand beside, and that upstream rewrote or removed."""
    merge, old = task.merge_at(proposal), task.origin.code
    found = [base for base, theirs in _edited_statements(merge) if _is_rewritten(base, theirs)]
    found += [node for gap in _gaps_in_code(merge) for node in (*gap.gone_above[-1:], *gap.gone_below[:1])]
    return [old.place(*old.python.rows_of(node)) for node in found if old.python and not merge.failure]


def removed_lines_moved(task: Task, proposal: Proposal) -> Iterator[Stop]:
    """Lines that we remove and that left their place may have been moved and reworded, not removed upstream."""
    origin, result = task.origin, task.result
    if proposal.landings or origin.is_gap:
        return
    removed, home = {key for key in origin.text if is_telling(key) and not is_comment(key)}, proposal.places[0].code
    if result.is_gap:
        reworded = [place for place in rewordings(removed, origin.code, home) if not result.code.find(place.text)]
        elsewhere = gained_lines(removed, result.code, task.trees) + reworded
    else:
        elsewhere = gained_lines(removed - set(result.text), result.code, task.trees, only_in=home)
    if elsewhere:
        reason = "lines that it removes seem to be gone, but upstream may only have moved them"
        yield Stop(reason, places=tuple(elsewhere[:_MOST_PLACES_SHOWN]))
