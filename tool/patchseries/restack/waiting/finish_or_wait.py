"""Run a pin move or a merge: plan it, then either store all of it, or show its first conflict and wait.

Patches, series files and pins change only when the whole job succeeds, in one transaction.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from patchseries.conflicts.answers import Answers
from patchseries.conflicts.blocks import find_blocks
from patchseries.disk.transaction import Transaction
from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError
from patchseries.model.finding import notes_in
from patchseries.model.patch.values import Changes, Patch
from patchseries.model.pins import Pin
from patchseries.repo.workspace import WAITING_MOVE, Workspace
from patchseries.restack.history import explained_report
from patchseries.restack.jobs.merge import MergePlan
from patchseries.restack.jobs.pin_move import MovePlan
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.report import MoveReport, Waiting
from patchseries.restack.resolver.limits import require_later_patches_kept
from patchseries.restack.resolver.work import work_of_resolver
from patchseries.restack.step import Request
from patchseries.restack.tester import Tester, needs_test
from patchseries.restack.waiting.answers_file import answers_path, load_answers, save_answers
from patchseries.restack.waiting.borrowed_folder import edits_to_keep, give_back
from patchseries.restack.waiting.state import (
    Merge,
    MoveState,
    digests_of_inputs,
    save_state,
)
from patchseries.restack.waiting.stop import FINDING_CODES, describe_blocks, stop_at
from patchseries.vendor_folder.edits import edits_of_pin
from patchseries.vendor_folder.folder import VendorFolder


def merge_patches(
    workspace: Workspace,
    transaction: Transaction,
    images: Sequence[str],
    patches: Sequence[Patch],
    *,
    origins: Mapping[str, Pin] | None = None,
    replaces: str | None = None,
    moves: Sequence[str] = (),
    edited: str | None = None,
    quick: bool = False,
) -> MoveReport:
    """Append `patches` to `images`, or put one in the place of the patch `replaces`; wait at any conflict.

    `origins` gives, by pin, the release that they were made for. `edited` is the image whose vendor folder holds the
    new patch's content as unsaved edits. Pending changes to the repository are discarded first.
    """
    repo = workspace.repo
    repo.forget_changes()
    unsaved: Changes = {}
    borrowed: dict[str, int | None] = {}
    if edited:
        folder = VendorFolder(workspace.root, edited)
        borrowed[edited] = count = len(folder.applied)
        unsaved = edits_of_pin(folder, workspace.stack(edited, count), patches[0].pin, strict=True)
    for patch in () if replaces else patches:
        repo.require_unused(patch.name)
    merge = Merge(list(patches), dict(origins or {}), replaces, edited, unsaved)
    state = MoveState.start({}, images, moves, merge=merge, quick=quick)._replace(borrowed=borrowed)
    return run_move(workspace, transaction, state, fresh=moves)


def plan_move(
    workspace: Workspace, state: MoveState, request: Request, fresh: Sequence[str] = (), answers: Answers | None = None
) -> Plan:
    """Plan the move or merge. Refuses if one of the `fresh` values of --move, those just given, settles nothing."""
    answers = answers or load_answers(workspace)
    if state.test_runs is not None and not request.tester:
        request = request._replace(tester=Tester(None, state.test_runs))
    if state.merge:
        plan: Plan = MergePlan(workspace, state, state.merge, answers, request)
    else:
        plan = MovePlan(workspace, state, answers, request)
    for unused in plan.rebase.unused(fresh):
        touched = any(unused.old in step.patch.paths for step in plan.rebase.steps.values())
        target = f"line {unused.new_line} of {unused.new}" if unused.new_line else unused.new
        raise SeriesError(
            f"--move {unused} fits no change",
            details=[
                f"{target} does not hold the patched code" if touched else f"no patch touches {unused.old}",
                NOTHING_CHANGED,
            ],
            hint="run with --dry-run and without that --move to see the places to choose from",
            code="unused-redirect",
        )
    return plan


def run_move(
    workspace: Workspace,
    transaction: Transaction,
    state: MoveState,
    request: Request | None = None,
    *,
    answers: Answers | None = None,
    fresh: Sequence[str] = (),
    force: bool = False,
    keeps_edits: bool = False,
) -> MoveReport:
    """Plan the job with the answers in `state`; then finish it, or wait at its first conflict.

    What the waiting vendor folder holds is discarded. With `keeps_edits`, the files that were edited there stay
    instead, and the job is refused if they cannot. `force` discards unsaved edits in other vendor folders.
    """
    repo, request = workspace.repo, request or Request()
    by_resolver = {name: files for name, files in state.by_resolver.items() if state.resolutions.get(name)}
    state = state._replace(
        inputs=digests_of_inputs(repo, state), by_resolver=by_resolver, answers=answers_path(workspace)
    )
    plan = plan_move(workspace, state, request, fresh, answers)
    _require_resolution_stands(plan, state, request)
    if request.tester:
        state = state._replace(test_runs={**(state.test_runs or {}), **request.tester.runs})
    elif state.needs_test and not plan.rebase.conflicts:
        raise needs_test()
    if request.is_resolver and request.resolved:
        require_later_patches_kept(plan, plan.rebase.steps[request.resolved])
    work = work_of_resolver(plan.rebase, state.by_resolver)
    if plan.rebase.conflicts:
        report = explained_report(workspace, plan)
        report = replace(report, waiting=_wait(workspace, transaction, state, plan, force, keeps_edits))
    else:
        if keeps_edits:
            edits_to_keep(workspace, state, None)
        report = _finish(workspace, transaction, state, plan, force)
    for step in plan.rebase.conflicts:  # an answer whose test had to wait for other patches was remembered unjudged
        is_earlier_answer = step.patch.name in state.resolutions.keys() - {request.resolved}
        if is_earlier_answer and any(conflict.code == "test-failed" for conflict in step.carried.conflicts):
            plan.rebase.carrier.forget_resolutions(step)
    save_answers(workspace, state.answers, plan.rebase.answers)
    return replace(report, resolver=work)


def _require_resolution_stands(plan: Plan, state: MoveState, request: Request) -> None:
    """Refuse a resolution that fails the checks.

    Broken references become the next conflict instead, and so does broken code in a file that the waiting conflict did
    not list. With --accept any broken code that it did not list does, so that nothing is accepted unseen. A failing
    test is refused as broken code is, so that such an answer is not remembered.
    """
    name, folder = request.resolved, state.folder
    conflicts = plan.rebase.steps[name].carried.conflicts if name else ()
    if request.accepts and not request.accepting and not conflicts:
        raise UsageError(f"the checks found nothing in {name} to accept", hint="run `series refresh --continue`")
    stop = state.stop
    is_news = stop and any(
        not stop.draft.blocks_in(x.path) and all(x.path != each.path for each in stop.unmarked)
        for x in conflicts
        if x.code != "test-failed"
    )
    may_wait = {*(FINDING_CODES if request.accepts or is_news else ["broken-reference"])}
    if request.accepts or any(conflict.code in may_wait for conflict in conflicts):  # which may be why a test fails
        may_wait.add("test-failed")
    if fault := next((conflict for conflict in conflicts if conflict.code not in may_wait), None):
        hints = {
            "platform-differs": "run the same `series refresh --to` with --platform OS/ARCH",
            "shared-patch": f"mend it in {folder} so that it suits each image; or --abort, and "
            + ("give each image a patch of its own" if state.merge else "move the images one by one"),
        }
        go_on = "series refresh --continue" + " --test" * bool(request.tester)
        mend = f"mend it in {folder}, and run `{go_on}`; if the check is mistaken, add --accept"
        raise SeriesError(
            f"{name} is not settled yet: {fault.reason}",
            details=[place for conflict in conflicts for place in conflict.places],
            hint=hints.get(fault.code, mend),
            code="broken-code" if fault.code == "broken-code" else "unresolved",
        )


def _finish(workspace: Workspace, transaction: Transaction, state: MoveState, plan: Plan, force: bool) -> MoveReport:
    """Store a plan that has no conflict, and bring the vendor folders that exist up to date."""
    repo, merge = workspace.repo, state.merge
    images = {*state.borrowed, *filter(None, [merge.edited])} if merge else plan.images
    report = plan.stage()
    for folder in (VendorFolder(workspace.root, image) for image in sorted(images)):
        if not folder.checkout:
            continue
        if folder.image not in repo.images():
            folder.stage_removal(transaction)
            continue
        if not force and folder.image not in state.borrowed:
            folder.require_saved()
        listed = plan.series[folder.image]
        count = state.borrowed.get(folder.image, len(folder.applied))
        if merge and not merge.replaces and count == len(listed) - len(merge.patches):
            count = None  # all were applied, and the new ones were resolved here
        steps = (plan.rebase.steps.get(patch.name) for patch in listed[:count])
        folder.stage(transaction, workspace.stack(folder.image, sum(not x or bool(x.carried.patch) for x in steps)))
    repo.write(WAITING_MOVE, None)
    return replace(report, written=True)


def _wait(
    workspace: Workspace, transaction: Transaction, state: MoveState, plan: Plan, force: bool, keeps_edits: bool
) -> Waiting:
    """Show the first conflict in its image's vendor folder."""
    repo, step = workspace.repo, plan.rebase.conflicts[0]
    stop, files = stop_at(plan, step)
    repo.forget_changes()
    folder, waits_at = VendorFolder(workspace.root, step.image), (step.image, step.patch.name)
    is_same_place = waits_at == state.waits_at and folder.checkout and folder.checkout.files == step.base.entries()
    kept = edits_to_keep(workspace, state, stop if is_same_place else None) if keeps_edits else []
    if not force and step.image not in state.borrowed:
        folder.require_saved()
    for image in state.borrowed.keys() - {step.image}:
        give_back(workspace, transaction, image, state.borrowed[image])
    count = state.borrowed.get(step.image, len(folder.applied) if folder.checkout else None)
    folder.stage(transaction, step.base.with_patch(step.patch, {}), forced=files, keep=kept)
    notes = state.notes | {step.patch.name: notes_in(step.carried.notes)}
    save_state(repo, state._replace(notes=notes, borrowed={step.image: count}, waits_at=waits_at, stop=stop))
    edits = folder.read_edits() if kept else {}
    files = files | {path: edits.get(path) for path in kept}
    still_open = [
        each
        for path in sorted(files)
        for each in describe_blocks(stop, path, find_blocks(files[path]))
        if each.has_markers
    ]
    still_open += stop.unmarked
    paths = sorted({x.path for x in still_open} or files)
    return Waiting(step.patch.name, folder.label, paths, tuple(still_open), state.needs_test)
