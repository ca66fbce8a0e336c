"""Find the Python that a series breaks although each of its patches merges, and the patch to blame."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.analysis.added_imports import missing_imports
from patchseries.analysis.lint import remembered_faults
from patchseries.model.patch.diff import renames_in
from patchseries.model.tree import Patched
from patchseries.rebase.conflict import Conflict, Location
from patchseries.restack.step import CarriedSeries, Objection, Step

if TYPE_CHECKING:
    from patchseries.restack.driver import Rebase


def broken_code(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    """Ends at the first patch that is to be left out, since what lies above it will be carried again."""
    for series in rebase.carried:
        for step, objections in _faults_by_step(rebase, series):
            if step.is_answered and rebase.steps[step.patch.name].objections:
                continue  # an earlier series has shown what is wrong with this resolution
            yield from ((step, objection) for objection in objections)
            judged = rebase.steps[step.patch.name]
            if not step.is_answered and judged.image == step.image and judged.objections:
                return


def _faults_by_step(rebase: Rebase, series: CarriedSeries) -> Iterator[tuple[Step, list[Objection]]]:
    """The faults that the series did not have before, by the step that brings each in, lowest first."""
    _, steps, before, after = series
    renames = {new: old for stack in (before, after) for x in stack.applied for old, new in renames_in(x.diffs).items()}
    lacks_type_checker = rebase.quick or before.pins == after.pins

    def faults(tree: Patched, path: str) -> dict[str, int]:
        origin = renames.get(path, path)
        found = remembered_faults(rebase.workspace.access.cache, tree, path, origin)
        missing = missing_imports(tree, path, origin) if lacks_type_checker else []
        return {fault.message: fault.place.line or 1 for fault in reversed([*found, *missing])}

    gained: dict[tuple[str, str], set[str]] = {}
    inherited: dict[str, set[str]] = {}
    for step in steps:
        pin, objections = step.patch.pin, []
        if not step.carried.patch or (step.old.pristine is step.new.pristine and not step.is_answered):
            continue
        for path in step.carried.changes:
            if (pin, path) not in gained:
                gained[pin, path] = set(faults(after.trees[pin], path))
            if gained[pin, path] and pin not in inherited:
                trees = before.trees[pin], steps[0].base.trees[pin]
                inherited[pin] = {what for tree in trees for old in tree.changes for what in faults(tree, old)}
            if suspects := gained[pin, path] - inherited.get(pin, set()):
                found = faults(step.new.with_changes(step.carried.changes), path)
                if own := {what: found[what] for what in sorted(found.keys() & suspects)}:
                    gained[pin, path] -= own.keys()
                    objections.append(_objection(path, own, step.is_answered))
        if objections:
            yield step, objections


def _objection(path: str, lines: dict[str, int], is_answered: bool) -> Objection:
    conflict = Conflict(
        path,
        None,
        "its resolution leaves the code broken" if is_answered else "it merges cleanly, but leaves the code broken",
        tuple(f"{path}:{line}: {what}" for what, line in lines.items()),
        code="broken-code",
        locations=tuple(Location(path, line) for line in lines.values()),
    )
    # A faulty resolution stays in, so that the later checks list all that is wrong with it at once.
    return Objection(conflict, tuple(f"{path}: {what}" for what in lines), is_marked=True, leaves_out=not is_answered)
