"""Find the Python that a series breaks although each of its patches merges, and the patch to blame."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from patchseries.languages.python.lint import Fault
from patchseries.model.patch.diff import renames_in
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.rebase.conflict import Conflict, Location

if TYPE_CHECKING:
    from patchseries.restack.restack import Step

FindFaults = Callable[[Patched, str, str], list[Fault]]


class Finding(NamedTuple):
    """Something that a check found wrong with a patch that merged."""

    conflict: Conflict
    names: tuple[str, ...]
    """What `--accept` remembers of it, free of line numbers. Empty if it cannot be accepted."""
    is_marked: bool = False
    """Whether the edit that brings it in is shown between markers."""


def faults_by_step(
    steps: list[Step], before: Stack, start: Stack, after: Stack, find_faults: FindFaults
) -> Iterator[tuple[int, list[Finding]]]:
    """The faults that the series did not have `before`, by the index of the step that brings each in, lowest first.

    `start` is what the steps were carried onto, and `after` their result.
    """
    renames = {new: old for stack in (before, after) for x in stack.applied for old, new in renames_in(x.diffs).items()}

    def faults(tree: Patched, path: str) -> dict[str, int]:
        found = find_faults(tree, path, renames.get(path, path))
        return {fault.what: fault.line for fault in reversed(found)}

    gained: dict[tuple[str, str], set[str]] = {}
    inherited: dict[str, set[str]] = {}
    for index, step in enumerate(steps):
        pin, findings = step.patch.pin, []
        if not step.carried.patch or (step.old.pristine is step.new.pristine and not step.is_answered):
            continue
        for path in step.carried.changes:
            if (pin, path) not in gained:
                gained[pin, path] = set(faults(after.trees[pin], path))
            if gained[pin, path] and pin not in inherited:
                trees = before.trees[pin], start.trees[pin]
                inherited[pin] = {what for tree in trees for old in tree.changes for what in faults(tree, old)}
            if suspects := gained[pin, path] - inherited.get(pin, set()):
                found = faults(step.new.with_changes(step.carried.changes), path)
                if own := {what: found[what] for what in sorted(found.keys() & suspects)}:
                    gained[pin, path] -= own.keys()
                    findings.append(_broken_code(path, own, step.is_answered))
        if findings:
            yield index, findings


def _broken_code(path: str, lines: dict[str, int], is_answered: bool) -> Finding:
    conflict = Conflict(
        path,
        None,
        "its resolution leaves the code broken" if is_answered else "it merges cleanly, but leaves the code broken",
        tuple(f"{path}:{line}: {what}" for what, line in lines.items()),
        code="broken-code",
        locations=tuple(Location(path, line) for line in lines.values()),
    )
    return Finding(conflict, tuple(f"{path}: {what}" for what in lines), is_marked=True)
