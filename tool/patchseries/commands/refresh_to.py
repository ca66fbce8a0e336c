"""refresh --to, and the three ways on from a conflict.

Patches, series files and pins change only when the whole move succeeds, in one transaction.
"""

from __future__ import annotations

from collections.abc import Sequence

from patchseries.core.patch.diff import diff_changes, renames_in
from patchseries.core.patch.model import to_text
from patchseries.core.patch.render import render_patch
from patchseries.core.rebase.markers import Labels, gained_markers, marked_changes
from patchseries.core.rebase.redirects import parse_redirects
from patchseries.errors import ConflictWaits, SeriesError
from patchseries.outside.transaction import Transaction
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.edits import edits_of_pin
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.move_plan import MovePlan, MoveReport, Waiting, images_using, resolve_targets
from patchseries.workspace.move_state import MoveState, digest_of_inputs, load_state, save_state
from patchseries.workspace.workspace import END_THE_MOVE, WAITING_MOVE, Workspace


def move(
    workspace: Workspace,
    sources: Sequence[str],
    image: str | None = None,
    *,
    moves: Sequence[str] = (),
    platform: str | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> MoveReport:
    """Move pins to `sources`, for every image or for `image` alone. A conflict is a result, not an error."""
    parse_redirects(moves)
    image = image and image.rstrip("/")
    if dry_run:
        with workspace.reading():
            targets = resolve_targets(workspace, sources, image, platform)
            plan = _plan(workspace, MoveState(targets, image, list(moves), {}, {}), moves)
            report = plan.report()
            if not report.has_conflicts:
                plan.stage()
            return report
    with workspace.writing(during_move=True) as transaction:
        repo = workspace.repo
        targets = resolve_targets(workspace, sources, image, platform)
        inputs = digest_of_inputs(repo, list(targets), images_using(repo, targets, image))
        state = MoveState(targets, image, list(moves), {}, {}, inputs=inputs)
        if waiting := load_state(repo):
            # The same move again, as with the --move that its conflict asked for.
            if not waiting.targets.items() <= targets.items() or waiting.image != image:
                raise ConflictWaits("another pin move waits at a conflict", hint=END_THE_MOVE)
            kept = waiting.resolutions if waiting.inputs == inputs else {}
            state = state._replace(resolutions=kept, borrowed=waiting.borrowed)
        for each in () if force else images_using(repo, targets, image):
            folder = VendorFolder(workspace.root, each)
            if folder.checkout:
                folder.require_saved()
        return _run(workspace, transaction, state, fresh=moves, force=force)


def continue_move(workspace: Workspace, *, moves: Sequence[str] = (), force: bool = False) -> MoveReport:
    """Take the vendor folder as the resolution; or, given `moves`, try the conflict again with them."""
    with workspace.writing(once=("continue", moves), during_move=True) as transaction:
        state = _waiting(workspace)
        if moves:
            if not force:
                VendorFolder(workspace.root, state.waits_at[0]).require_saved()
            return _run(workspace, transaction, state._replace(moves=[*state.moves, *moves]), fresh=moves, force=force)
        name = state.waits_at[1]
        state = state._replace(resolutions=state.resolutions | {name: _resolution(workspace, state)})
        return _run(workspace, transaction, state, resolved=name, force=force)


def skip_patch(workspace: Workspace, *, force: bool = False) -> MoveReport:
    with workspace.writing(once="skip", during_move=True) as transaction:
        state = _waiting(workspace)
        state = state._replace(resolutions=state.resolutions | {state.waits_at[1]: None})
        return _run(workspace, transaction, state, force=force)


def abort_move(workspace: Workspace) -> None:
    with workspace.writing(once="abort", during_move=True) as transaction:
        state = _waiting(workspace, unchanged=False)
        for image in state.borrowed:
            _give_back(workspace, transaction, image, state.borrowed[image])
        workspace.repo.write(WAITING_MOVE, None)


def _give_back(workspace: Workspace, transaction: Transaction, image: str, count: int | None) -> None:
    folder = VendorFolder(workspace.root, image)
    if count is None or image not in workspace.repo.images():
        folder.stage_removal(transaction)
    else:
        folder.stage(transaction, workspace.stack(image, count))


def _waiting(workspace: Workspace, *, unchanged: bool = True) -> MoveState:
    repo = workspace.repo
    state = load_state(repo)
    if state is None:
        raise SeriesError("no pin move is waiting", hint="start one with `series refresh --to SOURCE`")
    if unchanged and state.inputs != digest_of_inputs(
        repo, [*state.targets], images_using(repo, state.targets, state.image)
    ):
        raise SeriesError(
            "patches, series or pins were changed while the move waited",
            hint="undo that change; or copy out your resolution, run `series refresh --abort` and start again",
        )
    return state


def _plan(workspace: Workspace, state: MoveState, fresh: Sequence[str] = ()) -> MovePlan:
    """Each `fresh` move must settle something; an earlier one may have been overtaken by a resolution."""
    redirects = parse_redirects(state.moves)
    plan = MovePlan(workspace, state.targets, state.image, redirects, state.decided())
    unused = [redirect for redirect in parse_redirects(fresh) if redirect not in plan.restack.used_redirects]
    if unused:
        touched = any(unused[0].old in step.patch.paths for step in plan.steps)
        raise SeriesError(
            f"--move {unused[0]} fits no change",
            details=[
                f"{unused[0].new} does not hold the patched code" if touched else f"no patch touches {unused[0].old}",
                "nothing was changed",
            ],
            hint="run with --dry-run and without that --move to see the places to choose from",
        )
    return plan


def _resolution(workspace: Workspace, state: MoveState) -> str:
    image, name = state.waits_at
    step = _plan(workspace, state).restack.steps[name]
    workspace.repo.forget_changes()
    folder, tree = VendorFolder(workspace.root, image), step.base.trees[step.patch.pin]
    if not folder.checkout or not folder.checkout.is_of(step.base.pins, [*step.base.applied, step.patch]):
        raise SeriesError(
            f"{folder.label} no longer holds the conflict", hint="run the same `series refresh --to` again"
        )
    edits = edits_of_pin(folder, step.base, step.patch.pin, strict=True)
    tree.load(edits)
    if marked := [f"{folder.label}/{path}" for path, file in edits.items() if gained_markers(tree.get(path), file)]:
        raise SeriesError(
            f"{name} still has conflict markers",
            details=marked,
            hint="leave the lines as they should be, without the markers, then run `series refresh --continue`",
        )
    diffs = diff_changes(tree.get, edits, renames_in(step.patch.diffs))
    return to_text(render_patch(step.patch._replace(diffs=diffs))) if diffs else ""


def _run(
    workspace: Workspace,
    transaction: Transaction,
    state: MoveState,
    *,
    fresh: Sequence[str] = (),
    resolved: str | None = None,
    force: bool,
) -> MoveReport:
    repo = workspace.repo
    plan = _plan(workspace, state, fresh)
    report = plan.report()
    for result in report.patches:
        if result.patch == resolved and result.conflicts:
            raise SeriesError(
                f"the resolution of {resolved} cannot be taken: {result.conflicts[0].reason}",
                details=result.conflicts[0].places,
                hint=f"mend it in vendor/{state.waits_at[0]} and run `series refresh --continue`, or --abort",
            )
    if report.has_conflicts:
        return report._replace(waiting=_wait(workspace, transaction, state, plan, force))
    folders = [VendorFolder(workspace.root, image) for image in plan.images]
    listed = {image: repo.series(image).patches for image in plan.images}
    plan.stage()
    update_tables(workspace, [each.forked_from for each in plan.moves if each.forked_from])
    for folder in (folder for folder in folders if folder.checkout):
        if not force and folder.image not in state.borrowed:
            folder.require_saved()
        count = state.borrowed.get(folder.image, len(folder.applied))
        kept = set(repo.series(folder.image).patches).intersection(listed[folder.image][:count])
        folder.stage(transaction, workspace.stack(folder.image, len(kept)))
    repo.write(WAITING_MOVE, None)
    return report._replace(written=True)


def _wait(workspace: Workspace, transaction: Transaction, state: MoveState, plan: MovePlan, force: bool) -> Waiting:
    """Show the first conflict in its image's vendor folder."""
    step = plan.restack.conflicts[0]
    patch, repo = step.patch, workspace.repo
    labels = Labels(plan.targets[patch.pin].label, repo.pin(patch.pin).label, patch.name)
    new = step.base.trees[patch.pin]
    changes = marked_changes(step.carried, step.old, step.old.apply(patch), new, labels)
    repo.forget_changes()
    folder = VendorFolder(workspace.root, step.image)
    if not force and step.image not in state.borrowed:
        folder.require_saved()
    for image in state.borrowed.keys() - {step.image}:
        _give_back(workspace, transaction, image, state.borrowed[image])
    count = state.borrowed.get(step.image, len(folder.applied) if folder.checkout else None)
    folder.stage(transaction, step.base.with_patch(patch, {}), forced=changes)
    resolutions = {name: text for name, text in state.resolutions.items() if name != patch.name}
    waits_at = step.image, patch.name
    save_state(repo, state._replace(resolutions=resolutions, borrowed={step.image: count}, waits_at=waits_at))
    marked = [path for path, file in changes.items() if gained_markers(new.get(path), file)]
    return Waiting(patch.name, folder.label, sorted(marked or changes))
