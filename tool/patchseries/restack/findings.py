"""What is wrong with patches that merged: references that the move broke, and files that depend on the platform."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from patchseries.analysis.references import BrokenReference, broken_references
from patchseries.analysis.soundness import faults_in
from patchseries.errors import SeriesError
from patchseries.model.patch.align import align
from patchseries.model.patch.values import split_lines
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.rebase.conflict import Conflict, Location
from patchseries.repo.workspace import Workspace
from patchseries.restack.blame import Finding
from patchseries.restack.restack import Restack, Step


def platform_findings(workspace: Workspace, target: Pin, step: Step) -> Iterator[Finding]:
    """No one patch fits a file that differs between the wheels of the new release."""
    tree = workspace.tree(target)
    for path in dict.fromkeys([*step.carried.changes, *(conflict.path for conflict in step.carried.conflicts)]):
        try:
            tree.require_same_everywhere([path])
        except SeriesError as error:
            if error.code != "differs-between-wheels":
                raise
            reason = "it differs between the release's wheels, so no one patch fits them all"
            yield Finding(Conflict(path, None, reason, tuple(error.details), code="platform-differs"), ())


def reference_findings(
    workspace: Workspace, stacks: Mapping[str, tuple[Stack, Stack]], restack: Restack
) -> tuple[list[tuple[Step, Finding]], list[str]]:
    """Each broken reference with the step to blame, and a warning for each that is guarded.

    `stacks` gives each image before and after the move. What several images share is listed for the first alone.
    """
    left_out = [step.patch.name for step in restack.conflicts if not (step.findings and step.is_answered)]
    broken, warnings = broken_references(workspace, stacks, left_out)
    steps = {(step.image, step.patch.name): step for step in restack.every_step}
    first_image: dict[tuple[str, str, str], str] = {}
    found = []
    for each in (x for x in broken if x.patch in restack.steps):  # a backport carries only the series' last patches
        if first_image.setdefault((each.patch, each.path, each.message), each.image) == each.image:
            step = steps.get((each.image, each.patch), restack.steps[each.patch])
            found.append((step, _finding(each, step, stacks[each.image][1])))
    return found, warnings


def _finding(broken: BrokenReference, step: Step, after: Stack) -> Finding:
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
    return Finding(conflict, (name,), is_marked=bool(imports))
