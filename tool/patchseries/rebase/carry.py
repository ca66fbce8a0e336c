"""Carry one patch from the tree that it applies to, to another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from patchseries.model.finding import Finding, FindingCode, note
from patchseries.model.patch.diff import diff_changes, diff_file, renames_in
from patchseries.model.patch.match import Lines, place_hunks, splice
from patchseries.model.patch.values import Changes, Edit, File, FileDiff, Patch, split_lines
from patchseries.model.tree import Patched
from patchseries.rebase import whole_files
from patchseries.rebase.code import code_of
from patchseries.rebase.conflict import Conflict, Location
from patchseries.rebase.decision import Decision
from patchseries.rebase.diagnosis import conflict_of
from patchseries.rebase.edits import edits_to_place, smallest_edits
from patchseries.rebase.pipeline import decide_file, decide_patch
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.rebase.task import tasks_for
from patchseries.rebase.whole_files import FileResult

Outcome = Literal["unchanged", "shifted", "merged", "moved", "upstream", "conflict", "skipped"]


class Carried(NamedTuple):
    outcome: Outcome
    patch: Patch | None
    """None if upstream has it or it conflicts."""
    changes: Changes
    """What it makes of the new tree; nothing if it conflicts."""
    notes: tuple[Finding, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    decisions: tuple[Decision, ...] = ()
    file_results: tuple[FileResult, ...] = ()

    @property
    def redirects(self) -> set[Redirect]:
        """The --move answers that were used."""
        results: tuple[Decision | FileResult, ...] = (*self.decisions, *self.file_results)
        return {redirect for result in results for redirect in result.redirects}

    @property
    def explanation(self) -> tuple[str, ...]:
        """For each edit: each strategy's answer with its evidence, each veto that struck, and the decision."""
        edits = (line for result in self.decisions for line in result.explain())
        return (*edits, *(result.explain() for result in self.file_results))


def carry(patch: Patch, old: Patched, new: Patched, redirects: Sequence[Redirect] = ()) -> Carried:
    """`patch` must apply to `old`."""
    if not any(redirect.old in patch.paths for redirect in redirects) and is_untouched(patch, old, new):
        return Carried("unchanged", patch, new.attempt(patch).changes)
    return carry_each_edit(patch, old, new, redirects)


def is_untouched(patch: Patch, old: Patched, new: Patched) -> bool:
    """Whether every file that the patch changes is the same in both trees."""
    new.load(patch.paths)
    return all(old.get(path) and old.get(path) == new.get(path) for path in patch.paths)


def carry_each_edit(patch: Patch, old: Patched, new: Patched, redirects: Sequence[Redirect] = ()) -> Carried:
    """With no short cut for untouched files, so that the result always says what became of each edit."""
    patched = old.apply(patch)
    plan = _Plan(Trees(old, new, {path: patched.get(path) for path in patch.paths}), redirects)
    diffs = patch.diffs
    if len(patch.paths) < sum(len(diff.paths) for diff in diffs):  # one file twice: take the net change
        diffs = diff_changes(old.get, {path: patched.get(path) for path in patch.paths}, renames_in(diffs))
    for diff in diffs:
        plan.add(diff, old.get(diff.paths[0]), patched.get(diff.paths[-1]))
    return plan.result(patch)


class _Plan:
    def __init__(self, trees: Trees, redirects: Sequence[Redirect]) -> None:
        self._trees, self._redirects = trees, redirects
        self._decisions: list[Decision] = []
        self._file_results: list[FileResult] = []
        self._renames: dict[str, str] = {}

    def add(self, diff: FileDiff, before: File | None, after: File | None) -> None:
        path, trees, redirects = diff.paths[0], self._trees, self._redirects
        if before is None or after is None:
            operation, file = (whole_files.create, after) if after else (whole_files.delete, before)
            self._file_results += [operation(path, file, trees, redirects)] if file else []
            return
        home = self._rename(path, diff.paths[1], before) if diff.paths[1:] else path
        if before.executable != after.executable:
            self._file_results.append(whole_files.set_mode(home, before, after.executable, trees, redirects))
        code = code_of(path, before.data)
        places, _ = place_hunks(code.exact, diff.hunks)
        edits = edits_to_place(code, (edit for index, at in places.items() for edit in diff.hunks[index].edits(at)))
        tasks = tasks_for(code, edits, code_at(trees.new, home), trees)
        self._decisions += decide_file(tasks, [redirect for redirect in redirects if redirect.old == path])
        tasks.clear()  # each task holds this list, a cycle that would keep their syntax trees in memory

    def _rename(self, path: str, target: str, before: File) -> str:
        """Gives the path where the file's content is in the new tree."""
        new = self._trees.new
        if new.get(target):
            trouble = f"it renames a file to {target}, which upstream now has" if new.get(path) else ""
            self._file_results.append(FileResult(path, {}, trouble, code="both-created"))
            return path if trouble else target
        moved = whole_files.successors(path, before, self._trees, self._redirects)
        if len(moved.changes) != 1:
            self._file_results.append(
                moved._replace(changes={}, trouble=moved.trouble or "it renames a file that is gone")
            )
            return path
        (home,) = moved.changes
        self._file_results.append(moved)
        self._renames[home] = target
        return home

    def result(self, patch: Patch) -> Carried:
        new = self._trees.new
        decisions, file_results = tuple(decide_patch(self._decisions)), tuple(self._file_results)
        edits: dict[str, list[Edit]] = {}
        for landing in (landing for result in decisions for landing in result.landings):
            code = landing.place.code
            edits.setdefault(code.path, []).extend(smallest_edits(code.lines, [landing.edit]))
        changes = {path: file for result in file_results for path, file in result.changes.items()}
        for path, own in edits.items():
            if file := changes.get(path, new.get(path)):
                changes[path] = File(splice(split_lines(file.data), own), file.executable)
        moves, dropped = list(_moves(decisions, file_results)), list(_dropped(decisions, file_results))
        merges = list(_merges(decisions))
        notes = (*moves, *merges, *(replace(x, message=f"dropped a change: {x}") for x in dropped))
        stops = (conflict_of(result, result.stop, self._trees) for result in decisions if result.stop)
        if conflicts := (*stops, *_file_conflicts(file_results), *_clashes(edits, changes)):
            return Carried("conflict", None, {}, notes, conflicts, decisions, file_results)
        diffs = [
            diff_file(path, new.get(path), self._renames.get(path, path), file, edits.get(path))
            for path, file in changes.items()
            if file != new.get(path) or path in self._renames
        ]
        order = {path: index for index, path in enumerate(patch.paths)}
        diffs.sort(key=lambda diff: (order.get(diff.paths[0], len(order)), diff.paths))
        if patch.diffs and not diffs:
            return Carried("upstream", None, {}, tuple(dropped), (), decisions, file_results)
        rebased = patch._replace(diffs=tuple(diffs))
        attempt = new.attempt(rebased)
        if attempt.errors:
            blocked = tuple(Conflict(patch.paths[0], None, error.message) for error in attempt.errors)
            return Carried("conflict", None, {}, (), blocked, decisions, file_results)
        as_written = new.attempt(patch, only_once=True)
        outcome: Outcome = "moved" if moves else "merged"
        if not moves and not merges and not as_written.errors and as_written.changes == attempt.changes:
            outcome = "shifted"
            if all(_is_on_its_lines(diff, new) for diff in patch.diffs):
                outcome, rebased = "unchanged", patch
        return Carried(outcome, rebased, attempt.changes, notes, (), decisions, file_results)


def _is_on_its_lines(diff: FileDiff, tree: Patched) -> bool:
    """GNU patch ties a hunk with uneven context to an end of the file, so such a one is written anew."""
    file = tree.get(diff.paths[0])
    lines = Lines(split_lines(file.data) if file else [])

    def is_whole(start: int, tagged: tuple[bytes, ...], size: int) -> bool:
        above, below = (next(i for i, x in enumerate(side) if x[:1] != b" ") for side in (tagged, tagged[::-1]))
        return above <= below or start + size == len(lines.lines)

    return all(lines.has(x.old, x.start) and is_whole(x.start, x.lines, len(x.old)) for x in diff.hunks)


def _file_conflicts(results: Sequence[FileResult]) -> Iterator[Conflict]:
    for result in (result for result in results if result.trouble):
        answers = tuple(str(Redirect(result.path, choice)) for choice in result.choices)
        locations = tuple(Location(choice, None) for choice in result.choices)
        yield Conflict(result.path, None, result.trouble, (), answers, code=result.code, locations=locations)


def _clashes(edits: dict[str, list[Edit]], changes: Changes) -> Iterator[Conflict]:
    for path in edits:
        if not changes.get(path):
            yield Conflict(path, None, "code that it changes has moved into a file that it deletes")


def _moves(decisions: Sequence[Decision], file_results: Sequence[FileResult]) -> Iterator[Finding]:
    """A note for each edit that went to another file, definition or indentation, and for each file that moved."""
    for result in decisions:
        origin = result.origin
        for place, _, reindented in result.landings:
            # A merge by syntax keeps to the definition, whatever stands around the lines that it writes.
            is_elsewhere = (
                place.code is not origin.code and not result.verdict.is_by_syntax and place.scope != origin.scope
            )
            if reindented or is_elsewhere or place.code.path != origin.code.path:
                yield _note("moved", result, f"{origin} -> {place}{', re-indented' if reindented else ''}")
    for file in file_results:
        yield from (note("moved", f"{file.path} -> {x}", path=file.path) for x in file.changes if x != file.path)


def _merges(decisions: Sequence[Decision]) -> Iterator[Finding]:
    for result in (result for result in decisions if result.landings):
        where = f"{result.origin.code.path}:{result.origin.line}"
        yield from (_note("merged-by-syntax", result, f"{where}: {text}") for text in result.verdict.notes)


def _dropped(decisions: Sequence[Decision], file_results: Sequence[FileResult]) -> Iterator[Finding]:
    for result in (result for result in decisions if result.upstream_at):
        yield _note("already-upstream", result, f"upstream has it at {result.upstream_at}")
    for path in (x.path for x in file_results if not x.changes and not x.trouble):
        yield note("already-upstream", f"upstream did the same to {path}", path=path)


def _note(code: FindingCode, edit: Decision, message: str) -> Finding:
    return note(code, message, path=edit.origin.code.path, line=edit.origin.line)
