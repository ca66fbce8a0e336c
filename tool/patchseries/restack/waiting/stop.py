"""The conflict at which a move waits: describe it, list what is still open, and read its resolution."""

from __future__ import annotations

from codecs import BOM_UTF8
from dataclasses import replace

from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import PlacedBlock, find_blocks, gained_markers, replace_blocks
from patchseries.conflicts.markers import Draft, draft_of, package_that_shadows
from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError, abridged
from patchseries.model.patch.values import Changes, File, digest_of
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.rebase.carry import carry_each_edit
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.pin_move import MovePlan
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.report import OpenConflict
from patchseries.restack.step import Step
from patchseries.restack.waiting.state import MoveState, Stop, waiting_state
from patchseries.vendor_folder.edits import edits_of_pin
from patchseries.vendor_folder.folder import VendorFolder

FINDING_CODES = ("broken-reference", "broken-code")
"""The reason codes of what the checks find in a patch that merged. --accept can overrule these."""
_INHERITED = OpenConflict("", None, "upstream-changed", "", False)
"""Stands for a block that is part of upstream's own text, as in a test of a merge tool."""


def stop_at(plan: Plan, step: Step) -> tuple[Stop, Changes]:
    """The record of a conflicting step, and the files that show it."""
    draft, shown = _drafts(plan, step)
    conflicts = step.carried.conflicts
    blocks = {placed.block.key: _INHERITED for path in shown.files for placed in find_blocks(step.new.get(path))}
    marked = set()
    for key in {placed.block.key for path in shown.files for placed in shown.blocks_in(path)}:
        own = [conflict for conflict in conflicts if (conflict.path, conflict.line) in shown.origins[key]]
        own = own or [conflict for conflict in conflicts if conflict.code == "shared-patch"]
        marked.update(own)
        if first := next(iter(own or conflicts), None):
            reason = "a check failed here" if first.code in FINDING_CODES else first.reason
            if first.code == "several-places":
                reason = f"one of several places for the change at {first.path}:{first.line}"
            blocks[key] = OpenConflict("", None, first.code, reason, True)
    unmarked = []
    for conflict in conflicts:
        if conflict.code in FINDING_CODES:
            for at, place in zip(conflict.locations, conflict.places, strict=True):
                line = None if shown.blocks_in(at.path) else at.line  # markers shift it
                unmarked.append(OpenConflict(at.path, line, conflict.code, place.partition(": ")[2], False))
        elif conflict not in marked:
            unmarked.append(OpenConflict(conflict.path, None, conflict.code, conflict.reason, False))
    names = [patch.name for patch in plan.series[step.image]]
    series = [*step.base.applied, *plan.series[step.image][names.index(step.patch.name) :]]
    digests = {path: digest_of(file) for path, file in shown.files.items()}
    objections = [*step.objections, *plan.rebase.foreseen.get(step.patch.name, ())]
    acceptable = [name for objection in objections for name in objection.names]
    return Stop(step.base.pins, series, step.labels, draft, digests, blocks, unmarked, acceptable), shown.files


def _drafts(plan: Plan, step: Step) -> tuple[Draft, Draft]:
    """For a step that conflicts: what the engine alone makes of the patch, and what a person is to be shown."""
    patch, carried, labels = step.patch, step.carried, step.labels
    engine = plan.rebase.carrier.merged(step)
    own = Draft(engine.changes, {}, [], {})
    if engine.conflicts:
        own = draft_of(patch, engine, step.old, step.new, labels)
    faulty = [place for objection in step.objections if objection.is_marked for place in objection.conflict.locations]
    if step.is_answered or (step.objections and not faulty):
        return own, own._replace(files=carried.changes)
    if engine.conflicts:
        return own, own
    paths = {place.path for place in faulty}
    each_edit = engine if engine.decisions else carry_each_edit(patch, step.old, step.new)
    shown = draft_of(
        patch,
        each_edit,
        step.old,
        step.new,
        labels,
        lambda at, x: any(y.path == at and y.line in x for y in faulty),
    )
    if not shown.origins:
        shown = draft_of(patch, each_edit, step.old, step.new, labels, lambda at, _: at in paths or not paths)
    return own, shown


def without_blocks(draft: Draft, new: Patched) -> Changes:
    """What the draft changes if every block is left as upstream has it."""
    files = {
        path: draft.unless_blank(
            path, file and replace_blocks(file, ((x, x.block.upstream) for x in draft.blocks_in(path)))
        )
        for path, file in draft.files.items()
    }
    return {path: file for path, file in files.items() if file != new.get(path)}


def waiting_stop(workspace: Workspace, *, unchanged: bool = True) -> tuple[MoveState, Stop]:
    """The waiting move and its conflict. For one that was saved in format 1, the conflict is worked out again."""
    state = waiting_state(workspace.repo, unchanged=unchanged)
    if state.stop:
        return state, state.stop
    plan = MovePlan(workspace, waiting_state(workspace.repo)._replace(quick=True), Answers())
    steps = (step for step in plan.rebase.every_step if (step.image, step.patch.name) == state.waits_at)
    stop = stop_at(plan, next(steps, plan.rebase.steps[state.waits_at[1]]))[0]
    workspace.repo.forget_changes()
    return state, stop._replace(shown=dict.fromkeys(VendorFolder(workspace.root, state.waits_at[0]).edited, ""))


def open_blocks(workspace: Workspace, image: str, stop: Stop) -> dict[str, tuple[File, list[PlacedBlock]]]:
    """By path, each file of the conflict that still has blocks, as it is on disk now."""
    folder, found = VendorFolder(workspace.root, image), {}
    for path in sorted(stop.shown):
        file = File(read_file(f"{folder.path}/{path}") or b"")
        if blocks := [placed for placed in find_blocks(file) if stop.blocks.get(placed.block.key) != _INHERITED]:
            found[path] = file, blocks
    return found


def describe_blocks(stop: Stop, path: str, blocks: list[PlacedBlock]) -> list[OpenConflict]:
    """The line and the reason of each of a file's blocks."""
    edited = OpenConflict("", None, "upstream-changed", "a conflict that you have begun to edit", True)
    return [replace(stop.blocks.get(each.block.key, edited), path=path, line=each.start + 1) for each in blocks]


def open_conflicts(workspace: Workspace, image: str, stop: Stop) -> list[OpenConflict]:
    """The blocks that are left, and the conflicts without markers, which only --continue can tell are mended."""
    files = open_blocks(workspace, image, stop)
    return [
        *(each for path, (_, blocks) in files.items() for each in describe_blocks(stop, path, blocks)),
        *stop.unmarked,
    ]


def stack_below(workspace: Workspace, state: MoveState, stop: Stop) -> Stack:
    """The new pins with the patches below the conflicting one applied."""
    lower = stop.series[: [patch.name for patch in stop.series].index(state.waits_at[1])]
    return workspace.pristine(stop.pins).push(lower)


def read_resolution(folder: VendorFolder, state: MoveState, stop: Stop, base: Stack, *, accept: bool) -> Changes:
    """The changes to `base` that the vendor folder holds. Refuses a folder that is not resolved.

    With `accept`, the blocks that only point at a finding of the checks are settled as the patch has them.
    """
    name = state.waits_at[1]
    patch = stop.series[len(base.applied)]
    tree = base.trees[patch.pin]
    if not folder.checkout or folder.applied[-1:] != [name] or folder.checkout.files != base.entries():
        raise SeriesError(
            f"{folder.label} no longer holds the conflict",
            hint=f"show it again with `series resolve --redo {name}`",
        )
    edits = edits_of_pin(folder, base, patch.pin, strict=True)
    tree.load(edits)
    for path, file in edits.items():
        if file and accept:
            own = [x for x in find_blocks(file) if stop.blocks.get(x.block.key, _INHERITED).code in FINDING_CODES]
            file = replace_blocks(file, ((placed, placed.block.patch) for placed in own))
        edits[path] = stop.draft.unless_blank(path, file)
    if marked := [path for path, file in edits.items() if gained_markers(tree.get(path), file, patch)]:
        raise SeriesError(
            f"{name} still has conflict markers",
            details=abridged([f"{folder.label}/{path}" for path in marked]),
            hint="`series resolve` lists them; settle each, then run `series refresh --continue`",
            code="unresolved",
        )
    for path, file in edits.items():
        if file and (added := _added_by_an_editor(file, tree.get(path), stop.draft.files.get(path))):
            raise SeriesError(
                f"{folder.label}/{path} was saved with {added}, which upstream's file does not have",
                hint="save it as UTF-8 with LF line endings, then run `series refresh --continue`",
                code="unresolved",
            )
    result = tree.with_changes(edits)
    for path, file in edits.items():
        if file and not tree.get(path) and (package := package_that_shadows(result, path)):
            raise SeriesError(
                f"{folder.label}/{path} would never be imported, because {package} is",
                hint="delete it, and make the change in the package",
                code="unresolved",
            )
    return edits


def _added_by_an_editor(saved: File, upstream: File | None, shown: File | None) -> str | None:
    """What saving added to a file that would turn its whole text, or its first line, into a change."""
    before = [file.data for file in (upstream, shown) if file]
    for mark, name in ((b"\r\n", "CRLF line endings"), (BOM_UTF8, "a byte order mark")):
        if upstream and mark in saved.data and not any(mark in data for data in before):
            return name
    return None
