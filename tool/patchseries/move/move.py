"""`series refresh --to`, and the three ways on from a conflict: --continue, --skip and --abort."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from patchseries.disk.transaction import Transaction
from patchseries.errors import ConflictWaits, SeriesError, UsageError
from patchseries.languages.python.edited import parse, whole_module
from patchseries.model.finding import Finding
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import to_text
from patchseries.move.farthest import farthest_clean
from patchseries.proving.runner import DEFAULT_SECONDS
from patchseries.rebase.redirects import parse_redirects
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import END_THE_MOVE, Workspace
from patchseries.restack.history import explained_report
from patchseries.restack.jobs.pins import resolve_targets, sources_by_pin
from patchseries.restack.report import MoveReport
from patchseries.restack.resolver.limits import require_nothing_overruled
from patchseries.restack.resolver.one_try import undo_killed_try
from patchseries.restack.resolver.work import files_asked_about
from patchseries.restack.step import Request, resolved
from patchseries.restack.tester import Tester, needs_test, tester_if
from patchseries.restack.waiting.answers_file import load_answers
from patchseries.restack.waiting.borrowed_folder import give_up, set_work_aside
from patchseries.restack.waiting.finish_or_wait import plan_move, run_move
from patchseries.restack.waiting.state import MoveState, Stop, changed_inputs, load_state, waiting_state
from patchseries.restack.waiting.stop import read_resolution, stack_below, waiting_stop
from patchseries.upstream.history.fetch import remembered_url
from patchseries.vendor_folder.folder import VendorFolder


def move(
    workspace: Workspace,
    sources: Sequence[str],
    image: str | Sequence[str] | None = None,
    *,
    moves: Sequence[str] = (),
    platform: str | None = None,
    history: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    quick: bool = False,
    explain: bool = False,
    as_far_as_clean: bool = False,
    test: bool = False,
    test_timeout: float = DEFAULT_SECONDS,
) -> MoveReport:
    """Move pins to new sources and rebase their patches. A conflict is a result, not an error.

    `sources` are spelled as for `pin add`. `image` names the image, or the images, to move; by default all that use the
    pins. `moves` are values of --move. `platform` chooses one platform's wheel or container image. `dry_run` writes
    nothing, and `force` discards unsaved edits. `quick` skips the type checker. `explain` adds the evidence for each
    edit's place to the report. `as_far_as_clean` takes the newest releases within `sources` that have no conflict.
    `history` is the URL of upstream's git repository, whose commits then explain each conflict. `test` runs
    each patch's Test-Command, for at most `test_timeout` seconds a run.
    """
    if isinstance(sources, str) or not sources:
        raise UsageError("a move needs a list of sources", hint="give one for each pin, such as ['vllm==0.31.0']")
    parse_redirects(moves)
    if history is not None:
        history = remembered_url(workspace.access, history)
        if len(sources) > 1:
            hint = "give each pin its own first, with `series pin add NAME==PINNED-VERSION --history URL`"
            raise UsageError("--history names one repository, and --to several pins", hint=hint)
    images = list(dict.fromkeys(name.rstrip("/") for name in ([image] if isinstance(image, str) else image or ())))
    repo, request = workspace.repo, Request(explain, tester=tester_if(test, workspace, test_timeout))

    def start() -> tuple[MoveState, tuple[Finding, ...]]:
        wanted, state = sources_by_pin(workspace, sources, images), MoveState.start({}, images, moves, quick=quick)
        if as_far_as_clean:
            targets, notes = farthest_clean(workspace, wanted, state, platform, request.tester)
        else:
            targets, notes = resolve_targets(workspace, wanted, platform), []
        targets = {name: replace(pin, history=history or pin.history) for name, pin in targets.items()}
        return state._replace(targets=targets), tuple(notes)

    if dry_run:
        with workspace.reading():
            state, notes = start()
            plan = plan_move(workspace, state, request, moves if state.targets else ())
            report = explained_report(workspace, plan) if plan.rebase.conflicts else plan.stage()
            return replace(report, findings=report.findings + notes)
    undo_killed_try(workspace)
    with workspace.writing(during_move=not as_far_as_clean) as transaction:
        state, notes = start()
        if not state.targets:
            return MoveReport([], images, [], findings=notes)
        if waiting := load_state(repo):
            state = _started_again(repo, waiting, state, history)
            if waiting.needs_test and not test:
                notes += (Finding("tests-not-run", "the move began with --test, and now goes on untested"),)
        for folder in (VendorFolder(workspace.root, each) for each in {*state.moving_images(repo), *state.borrowed}):
            if folder.checkout and not force:
                folder.require_saved()
        report = run_move(workspace, transaction, state, request, fresh=moves, force=force)
        return replace(report, findings=report.findings + notes)


def continue_move(
    workspace: Workspace,
    *,
    moves: Sequence[str] = (),
    force: bool = False,
    accept: bool = False,
    quick: bool = False,
    explain: bool = False,
    images: Sequence[str] = (),
    test: bool = False,
    test_timeout: float = DEFAULT_SECONDS,
) -> MoveReport:
    """Take the vendor folder as the resolution of the waiting conflict, remember it, and go on.

    Given `moves`, values of --move, the conflict is tried again with them instead. `accept` overrules what the checks
    found in this patch. `images`, if given, must be among those of the waiting move. The other options are as for
    `move`. One that began with `test` goes on only with it.
    """
    parse_redirects(moves)
    if moves and accept:
        raise UsageError("--accept and --move do not go together", hint="give --move first, and see what is left")
    if undo_killed_try(workspace):
        hint = "settle it and run `series refresh --continue`, or add --resolver to let that try again"
        raise ConflictWaits("the conflict is as it was before the resolver's try", hint=hint)
    with workspace.writing(once=("continue", moves), during_move=True) as transaction:
        state, stop = waiting_stop(workspace)
        state = with_options(workspace, state, images, quick)
        request = Request(explain, accepts=accept, tester=tester_to_go_on(workspace, state, test, test_timeout))
        if moves:
            earlier = {other: text for other, text in state.resolutions.items() if other != state.waits_at[1]}
            state = state._replace(moves=[*state.moves, *moves], resolutions=earlier)
            return run_move(workspace, transaction, state, request, fresh=moves, force=force, keeps_edits=not force)
        return take_resolution(workspace, transaction, state, stop, request, force=force)


def take_resolution(
    workspace: Workspace, transaction: Transaction, state: MoveState, stop: Stop, request: Request, *, force: bool
) -> MoveReport:
    """Check the vendor folder as the answer to the waiting conflict, be it a person's or a resolver's, and go on."""
    (image, name), answers, accept = state.waits_at, load_answers(workspace), request.accepts
    base = stack_below(workspace, state, stop)
    patch = stop.series[len(base.applied)]
    tree = base.trees[patch.pin]
    folder = VendorFolder(workspace.root, image)
    changes = read_resolution(folder, state, stop, base, accept=accept)
    folder.report_left_out(workspace.reporter)
    for path, file in changes.items() if accept else ():
        before = tree.get(path)
        was_readable = not before or whole_module(before.data)
        if file and path.endswith(".py") and was_readable and isinstance(error := parse(file.data), SyntaxError):
            message = f"{path}: line {error.lineno or 1}: no longer parses; {error.msg}"
            raise SeriesError(message, hint="mend it; a syntax error cannot be accepted", code="broken-code")
    request = request._replace(resolved=name, accepting=stop.acceptable if accept else ())
    answers.resolutions.learn(
        patch, stop.draft, tree, changes, by_resolver=request.is_resolver or name in state.by_resolver
    )
    result = resolved(patch, tree, changes).patch
    if request.is_resolver:
        require_nothing_overruled(patch, result, tree, changes)
        asked = files_asked_about(stop, state.by_resolver.get(name))
        state = state._replace(by_resolver={**state.by_resolver, name: asked})
    state = state._replace(resolutions=state.resolutions | {name: to_text(render_patch(result)) if result else ""})
    return run_move(workspace, transaction, state, request, answers=answers, force=force)


def skip_patch(
    workspace: Workspace,
    *,
    force: bool = False,
    quick: bool = False,
    explain: bool = False,
    images: Sequence[str] = (),
    test: bool = False,
    test_timeout: float = DEFAULT_SECONDS,
) -> MoveReport:
    """Drop the conflicting patch from the images that are moving, and go on. The options are `continue_move`'s."""
    undo_killed_try(workspace)
    with workspace.writing(once="skip", during_move=True) as transaction:
        state = with_options(workspace, waiting_state(workspace.repo), images, quick)
        request = Request(explain, tester=tester_to_go_on(workspace, state, test, test_timeout))
        set_work_aside(workspace, transaction, state)
        state = state._replace(resolutions=state.resolutions | {state.waits_at[1]: None})
        return run_move(workspace, transaction, state, request, force=force)


def abort_move(workspace: Workspace, *, images: Sequence[str] = ()) -> None:
    """Give up the waiting move or merge. The resolutions that `continue_move` has taken stay remembered."""
    undo_killed_try(workspace)
    with workspace.writing(once="abort", during_move=True) as transaction:
        state = with_options(workspace, waiting_state(workspace.repo, unchanged=False), images, False)
        set_work_aside(workspace, transaction, state)
        give_up(workspace, transaction, state)


def _started_again(repo: Repository, waiting: MoveState, state: MoveState, history: str | None) -> MoveState:
    """`state`, with as much of the waiting move as still holds. Refuses if that is another move."""
    if not _is_same_move(waiting, state):
        raise ConflictWaits("another pin move or merge waits at a conflict", hint=END_THE_MOVE)
    state = state._replace(borrowed=waiting.borrowed, joins=waiting.joins)
    for name, begun in waiting.targets.items():  # another history is no reason to forget the resolutions
        for targets in (waiting.targets, state.targets):
            targets[name] = replace(targets[name], history=history or begun.history)
    if waiting.targets.items() <= state.targets.items() and not changed_inputs(repo, waiting):
        return state._replace(resolutions=waiting.resolutions, notes=waiting.notes, by_resolver=waiting.by_resolver)
    return state


def _is_same_move(waiting: MoveState, state: MoveState) -> bool:
    """Whether `state` starts the waiting move again, perhaps with more pins, a --move or a --platform."""
    releases = [{(name, pin.version, pin.source) for name, pin in each.targets.items()} for each in (waiting, state)]
    return not waiting.merge and releases[0] <= releases[1] and waiting.images == state.images


def tester_to_go_on(workspace: Workspace, state: MoveState, test: bool, seconds: float) -> Tester | None:
    """What is stored never starts a command, so a move that began with --test is refused without it."""
    if test and state.merge:
        raise UsageError("--test judges a pin move, and a merge waits", hint="finish it, then run `series test`")
    if state.needs_test and not test:
        raise needs_test()
    return tester_if(test, workspace, seconds)


def with_options(workspace: Workspace, state: MoveState, images: Sequence[str], quick: bool) -> MoveState:
    """Refuses an image that is no part of the waiting move, since the command would act on another than was meant."""
    for image in (image.rstrip("/") for image in images):
        if image != state.waits_at[0] and image not in (moving := state.moving_images(workspace.repo)):
            workspace.repo.series(image)
            raise UsageError(
                f"{image} is no part of the waiting move, which concerns {', '.join(moving)}",
                hint="leave the image out; there is only one waiting move",
            )
    return state._replace(quick=state.quick or quick)
