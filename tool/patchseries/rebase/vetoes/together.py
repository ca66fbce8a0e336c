"""Vetoes for edits that were each placed with certainty, and still do not go together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from patchseries.languages.lines import code_lines, is_import, key_of, open_brackets
from patchseries.languages.names import assigned_names, used_names
from patchseries.model.patch.values import to_text
from patchseries.rebase.code import is_telling
from patchseries.rebase.decision import Decision, Stop
from patchseries.rebase.vetoes.exits import new_exit_between


def same_lines(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """No two edits may land on the same lines, or at the same point."""
    spans = sorted(
        (landing.place.code.path, landing.edit.start, landing.edit.end, index)
        for index, decision in enumerate(decisions)
        for landing in decision.landings
    )
    for (path, start, end, first), (next_path, next_start, next_end, second) in pairwise(spans):
        if path == next_path and (next_start < end or (start, end) == (next_start, next_end)):
            yield from ((index, Stop("two of its changes now fall on the same lines")) for index in (first, second))


def move_broken(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """Where one edit deletes lines that others add again, both ends of that move must fare alike."""

    def fate(decision: Decision) -> tuple[bool, bool]:
        return bool(decision.upstream_at), any(landing.reindented for landing in decision.landings)

    added = [(set(map(key_of, decision.edit.lines)), fate(decision)) for decision in decisions if not decision.stop]
    for index, decision in enumerate(decisions):
        if not decision.stop and not decision.origin.is_gap and not code_lines(decision.edit.lines):
            removed = {key for key in decision.origin.text if is_telling(key)}
            fates = {its_fate for keys, its_fate in added if keys & removed}
            if removed <= {key for keys, _ in added for key in keys} and fates and fate(decision) not in fates:
                yield index, Stop("it moves lines that upstream moved, nested or removed")


def variable_parted(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """Two edits that share a variable must stay in one definition, and in their order."""
    for group in _by_definition(decisions):
        for pair in combinations(group, 2) if _were_parted(*(decisions[index] for index in group)) else ():
            first, second = (decisions[index] for index in pair)
            if _were_parted(first, second) and (name := _shared_local(first, second)):
                trouble = f"one change sets `{name}` and another uses it, but upstream has parted or reordered them"
                yield from ((index, Stop(trouble)) for index in pair)


def exit_between(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """Upstream must not now leave between two edits that add statements, such as an acquire and its release."""
    for group in _by_definition(decisions):
        adding = [index for index in group if _adds_statements(decisions[index])]
        # Edits that were merged by syntax as one have a landing each.
        joined = [(at, at) for at in adding if decisions[at].verdict.is_by_syntax and decisions[at].landings[1:]]
        for pair in (*pairwise(adding), *joined):
            if way_out := new_exit_between(*(decisions[index] for index in pair)):
                trouble = f"upstream now leaves at {way_out}, after one of its changes has run and before the next"
                yield from ((index, Stop(trouble)) for index in pair)


def _adds_statements(decision: Decision) -> bool:
    edit, old = decision.edit, decision.origin.code
    added = [line for line in code_lines(edit.lines) if not is_import(key_of(line))]
    return len(added) > len(code_lines(old.lines[edit.start : edit.end])) and old.holder(edit.start) == "a block"


def _by_definition(decisions: Sequence[Decision]) -> list[list[int]]:
    """The indexes of the edits that land in a changed file, grouped by the class or function that they come from."""
    in_scope: dict[tuple[str, tuple[bytes, ...]], list[int]] = {}
    for index, decision in enumerate(decisions):
        if decision.landings and decision.landings[0].place.code is not decision.origin.code and decision.origin.scope:
            in_scope.setdefault((decision.origin.code.path, decision.origin.scope), []).append(index)
    return list(in_scope.values())


def ends_parted(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """Edits that open and close one bracket or `#if` must both land, in one definition."""
    run: list[int] = []
    balance = 0
    for index, decision in enumerate(decisions):
        edit, old = decision.edit, decision.origin.code
        if run and decisions[run[0]].origin.code is not old:
            run, balance = [], 0
        if opened := open_brackets(edit.lines) - open_brackets(old.lines[edit.start : edit.end]):
            run, balance = [*run, index], balance + opened
        if run and not balance:
            halves = [decisions[each] for each in run]
            landed = [half for half in halves if half.landings]
            is_one_dropped = landed and any(half.upstream_at for half in halves)
            if is_one_dropped or (_were_parted(*landed) and len({half.origin.scope for half in halves}) == 1):
                stop = Stop("it opens and closes a block, and upstream has parted the two ends")
                yield from ((each, stop) for each in run)
            run = []


def _were_parted(*decisions: Decision) -> bool:
    """Whether they land in different definitions, or in another order."""
    homes = {frozenset((x.place.code.path, x.place.scope) for x in decision.landings) for decision in decisions}
    starts = [decision.landings[0].edit.start for decision in decisions]
    return len(homes) > 1 or starts != sorted(starts)


def _shared_local(first: Decision, second: Decision) -> str | None:
    """A variable that the first edit sets and the second uses."""
    used = assigned_names(b"".join(first.edit.lines)) & used_names(b"".join(second.edit.lines))
    return to_text(min(used)) if used else None
