"""Find the references that resolved in the release that a patch was made for, and do not in the new one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.analysis.lint import unparsed_warnings
from patchseries.analysis.references import BrokenReference, broken_references
from patchseries.analysis.soundness import faults_in
from patchseries.model.patch.align import align
from patchseries.model.patch.values import split_lines
from patchseries.model.stack import Stack
from patchseries.rebase.conflict import Conflict, Location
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
    steps = {(step.image, step.patch.name): step for step in rebase.every_step}
    left_out = {name for (_, name), step in steps.items() if step.carried.conflicts}
    broken, warnings = broken_references(rebase.workspace, stacks, left_out)
    rebase.warnings += warnings
    first_image: dict[tuple[str, str, str], str] = {}
    for each in broken:
        step = steps.get((each.image, each.patch))  # a backport carries only the series' last patches
        if step and first_image.setdefault((each.patch, each.path, each.message), each.image) == each.image:
            yield step, _objection(each, step, stacks[each.image][1])


def _objection(broken: BrokenReference, step: Step, after: Stack) -> Objection:
    """A patch's own import that leads nowhere is worded and marked as it is without the type checker."""
    path, name = broken.path, f"{broken.path}: {broken.message}"
    shown = step.new.with_changes(step.carried.changes)
    final, own = after.get(path), shown.get(path)
    if final and own and final != own:  # later patches have shifted the line
        lines = dict(align(split_lines(final.data), split_lines(own.data)))
        broken = broken._replace(line=lines.get(broken.line - 1, broken.line - 1) + 1)
    faults = faults_in(shown, path, path, follow_imports=True) if path in step.carried.changes else []
    imports = [fault.what for fault in faults if fault.line == broken.line]
    conflict = Conflict(
        path,
        None,
        "a reference that resolved before the move no longer does",
        (str(broken._replace(message=imports[0]) if len(imports) == 1 else broken),),
        code="broken-reference",
        locations=(Location(path, broken.line),),
    )
    return Objection(conflict, (name,), is_marked=bool(imports))
