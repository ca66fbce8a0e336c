"""Find the references that resolved in the release that a patch was made for, and do not in the new one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.analysis.lint import unparsed_warnings
from patchseries.analysis.references import broken_references
from patchseries.model.finding import Finding
from patchseries.model.patch.align import align
from patchseries.model.patch.values import Changes, split_lines
from patchseries.model.stack import Stack
from patchseries.rebase.conflict import Conflict, Location
from patchseries.rebase.search.trees import forget_indexes
from patchseries.restack.checks.clean_part import clean_part
from patchseries.restack.step import Objection, Step

if TYPE_CHECKING:
    from patchseries.restack.driver import Rebase


def references_broken_by_release(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    """A guarded reference gets a warning instead. What several images share is listed for the first alone."""
    stacks = {x.image: (x.before, x.after) for x in rebase.carried if x.before.pins != x.after.pins}
    if rebase.quick or not stacks:
        rebase.warnings += (
            x for _, after in stacks.values() for x in unparsed_warnings(after, rebase.workspace.access.cache)
        )
        return
    forget_indexes()  # to make room for the text of both releases
    steps = {(step.image, step.patch.name): step for step in rebase.every_step}
    left_out = {name for (_, name), step in steps.items() if step.carried.conflicts}
    clean: dict[tuple[str, str], Changes] = {}
    for stopped in rebase.conflicts:
        if (image := stopped.image) in stacks and (part := clean_part(stopped, *stacks[image])):
            stacks[image], clean[image, stopped.patch.name] = (part.before, part.after), part.changes
    first_image: dict[tuple[str | None, ...], str] = {}
    for found in broken_references(rebase.workspace, stacks, left_out):
        step = steps.get((str(found.place.image), str(found.place.patch)))  # a backport carries only the last patches
        key = found.place.patch, found.place.path, found.message
        if step and (changes := clean.get((step.image, step.patch.name))):
            if found.place.path not in changes:
                continue  # it may be among what is still to be settled
            step = step._replace(carried=step.carried._replace(changes=changes))
        if found.severity != "error":
            rebase.warnings.append(found)
        elif step and first_image.setdefault(key, step.image) == step.image:
            yield step, _objection(found, step, stacks[step.image][1])


def _objection(found: Finding, step: Step, after: Stack) -> Objection:
    path, line = str(found.place.path), found.place.line or 1
    final, own = after.get(path), step.new.with_changes(step.carried.changes).get(path)
    if final and own and final != own:  # later patches have shifted the line
        line = dict(align(split_lines(final.data), split_lines(own.data))).get(line - 1, line - 1) + 1
    conflict = Conflict(
        path,
        None,
        "a reference that resolved before the move no longer does",
        (found.at(line=line).located,),
        code="broken-reference",
        locations=(Location(path, line),),
    )
    is_own_import = found.code == "missing-import" and path in step.carried.changes
    return Objection(conflict, (f"{path}: {found.message}",), is_marked=is_own_import)
