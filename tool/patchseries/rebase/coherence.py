"""Edits that were each placed with certainty may still not go together, or with what upstream did there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from patchseries.languages.indentation import assigned_names, used_names
from patchseries.languages.lines import code_lines, is_import, key_of, open_brackets
from patchseries.model.patch.values import to_text
from patchseries.rebase.code import is_telling
from patchseries.rebase.edit_result import EditResult
from patchseries.rebase.exits import new_exit_between
from patchseries.rebase.same_fix import same_fix_twice


def coherent(results: list[EditResult]) -> list[EditResult]:
    """The results, with those stopped that clash with another, or that repeat upstream's fix."""
    results = [
        _stopped(result, trouble)._replace(code="upstream-fixed")
        if (trouble := same_fix_twice(result, results))
        else result
        for result in results
    ]
    troubles = {
        **dict.fromkeys(overlapping(results), "two of its changes now fall on the same lines"),
        **dict.fromkeys(_broken_moves(results), "it moves lines that upstream moved, nested or removed"),
        **dict.fromkeys(_parted_halves(results), "it opens and closes a block, and upstream has parted the two ends"),
        **dict(_parted_by_exit(results)),
        **dict(_parted_variables(results)),
    }
    return [_stopped(result, troubles[index]) if index in troubles else result for index, result in enumerate(results)]


def overlapping(results: Sequence[EditResult]) -> set[int]:
    """The indexes of the results that land on the same lines as another, or at the same point."""
    spans = sorted(
        (landing.place.code.path, landing.edit.start, landing.edit.end, index)
        for index, result in enumerate(results)
        for landing in result.landings
    )
    return {
        index
        for (path, start, end, first), (next_path, next_start, next_end, second) in pairwise(spans)
        if path == next_path and (next_start < end or (start, end) == (next_start, next_end))
        for index in (first, second)
    }


def _stopped(result: EditResult, trouble: str) -> EditResult:
    """The result of an edit that has its place, and still needs a person."""
    places = [landing.place for landing in result.landings] or filter(None, [result.upstream_at])
    doubts = tuple(place.changed() for place in places)
    return result._replace(
        landings=(), upstream_at=None, withheld=result.landings, trouble=trouble, doubts=doubts, is_located=True
    )


def _broken_moves(results: Sequence[EditResult]) -> Iterator[int]:
    """The indexes of deletions whose lines other edits add again, where the two ends of that move fared differently."""

    def fate(result: EditResult) -> tuple[bool, bool]:
        return bool(result.upstream_at), any(landing.reindented for landing in result.landings)

    added = [(set(map(key_of, result.edit.lines)), fate(result)) for result in results if result.is_settled]
    for index, result in enumerate(results):
        if result.is_settled and not result.origin.is_gap and not code_lines(result.edit.lines):
            removed = {key for key in result.origin.text if is_telling(key)}
            fates = {its_fate for keys, its_fate in added if keys & removed}
            if removed <= {key for keys, _ in added for key in keys} and fates and fate(result) not in fates:
                yield index


def _parted_variables(results: Sequence[EditResult]) -> Iterator[tuple[int, str]]:
    """The index of each edit that upstream has parted from another with which it shares a variable, and the reason."""
    for group in _by_definition(results):
        for pair in combinations(group, 2) if _were_parted(*(results[index] for index in group)) else ():
            first, second = (results[index] for index in pair)
            if _were_parted(first, second) and (name := _shared_local(first, second)):
                trouble = f"one change sets `{name}` and another uses it, but upstream has parted or reordered them"
                yield from ((index, trouble) for index in pair)


def _parted_by_exit(results: Sequence[EditResult]) -> Iterator[tuple[int, str]]:
    """The index of each edit that adds statements on one side of upstream's new way out, where we do on both."""
    for group in _by_definition(results):
        adding = [index for index in group if _adds_statements(results[index])]
        # Edits that were merged by syntax as one have a landing each.
        joined = [(index, index) for index in adding if results[index].notes and results[index].landings[1:]]
        for pair in (*pairwise(adding), *joined):
            if way_out := new_exit_between(*(results[index] for index in pair)):
                trouble = f"upstream now leaves at {way_out}, after one of its changes has run and before the next"
                yield from ((index, trouble) for index in pair)


def _adds_statements(result: EditResult) -> bool:
    edit, old = result.edit, result.origin.code
    added = [line for line in code_lines(edit.lines) if not is_import(key_of(line))]
    return len(added) > len(code_lines(old.lines[edit.start : edit.end])) and old.holder(edit.start) == "a block"


def _by_definition(results: Sequence[EditResult]) -> list[list[int]]:
    """The indexes of the edits that land in a changed file, grouped by the class or function that they come from."""
    in_scope: dict[tuple[str, tuple[bytes, ...]], list[int]] = {}
    for index, result in enumerate(results):
        if result.landings and result.landings[0].place.code is not result.origin.code and result.origin.scope:
            in_scope.setdefault((result.origin.code.path, result.origin.scope), []).append(index)
    return list(in_scope.values())


def _parted_halves(results: Sequence[EditResult]) -> Iterator[int]:
    """The indexes of edits that open and close one bracket or `#if`, and did not both land in one definition."""
    run: list[int] = []
    balance = 0
    for index, result in enumerate(results):
        edit, old = result.edit, result.origin.code
        if run and results[run[0]].origin.code is not old:
            run, balance = [], 0
        if opened := open_brackets(edit.lines) - open_brackets(old.lines[edit.start : edit.end]):
            run, balance = [*run, index], balance + opened
        if run and not balance:
            halves = [results[each] for each in run]
            landed = [half for half in halves if half.landings]
            is_one_dropped = landed and any(half.upstream_at for half in halves)
            if is_one_dropped or (_were_parted(*landed) and len({half.origin.scope for half in halves}) == 1):
                yield from (each for each in run if results[each].is_settled)
            run = []


def _were_parted(*results: EditResult) -> bool:
    """Whether they land in different definitions, or in another order."""
    homes = {frozenset((x.place.code.path, x.place.scope) for x in result.landings) for result in results}
    starts = [result.landings[0].edit.start for result in results]
    return len(homes) > 1 or starts != sorted(starts)


def _shared_local(first: EditResult, second: EditResult) -> str | None:
    """A variable that the first edit sets and the second uses."""
    used = assigned_names(b"".join(first.edit.lines)) & used_names(b"".join(second.edit.lines))
    return to_text(min(used)) if used else None
