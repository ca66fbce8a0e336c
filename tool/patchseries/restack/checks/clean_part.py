"""The files of a conflicting patch that merged cleanly, so that they are checked before its text is settled."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.conflicts.blocks import find_blocks
from patchseries.conflicts.markers import draft_of
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.values import Changes
from patchseries.model.stack import Stack
from patchseries.restack.step import Step


class CleanPart(NamedTuple):
    before: Stack
    """The old series, in which the patch's name stands only for the diffs that are still to be settled."""
    after: Stack
    """The carried series, with the clean files on top."""
    changes: Changes


def clean_part(step: Step, before: Stack, after: Stack) -> CleanPart | None:
    """None if no file is clean. One that no longer merges once the later patches are in does not count."""
    patch, carried = step.patch, step.carried
    if step.objections or any(conflict.code == "shared-patch" for conflict in carried.conflicts):
        return None
    files = carried.changes if step.is_answered else draft_of(patch, carried, step.old, step.new, step.labels).files
    unsettled = {conflict.path for conflict in carried.conflicts} | {x for x in files if find_blocks(files[x])}
    merged = diff_changes(step.new.get, {path: file for path, file in files.items() if path not in unsettled})
    diffs = tuple(x for x in merged if not after.trees[patch.pin].attempt(patch._replace(diffs=(x,))).errors)
    if not diffs:
        return None
    changes = {path: files[path] for diff in diffs for path in diff.paths}
    unsettled |= files.keys() - changes.keys()
    unsettled |= {x.origin.code.path for x in carried.decisions for y in x.landings if y.place.code.path in unsettled}
    rest = patch._replace(diffs=tuple(x for x in patch.diffs if not unsettled.isdisjoint(x.paths)))
    done = patch._replace(name=f"{patch.name}, clean", diffs=tuple(x for x in patch.diffs if x not in rest.diffs))
    applied = tuple(x for each in before.applied for x in ((done, rest) if each.name == patch.name else (each,)))
    return CleanPart(before._replace(applied=applied), after.push([patch._replace(diffs=diffs)]), changes)
