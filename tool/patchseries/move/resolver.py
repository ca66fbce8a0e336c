"""`--resolver`: let the user's command settle each conflict, behind the checks that a person's answer must pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchseries.disk.shell import ShellRun, run_shell
from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError, abridged, file_line
from patchseries.move.move import continue_move, take_resolution, tester_to_go_on, with_options
from patchseries.proving.runner import DEFAULT_SECONDS
from patchseries.repo.workspace import RESOLVER_TRY, Workspace
from patchseries.resolve.brief import BRIEF_JSON, BRIEF_MARKDOWN, brief
from patchseries.restack.history import explained_report
from patchseries.restack.report import FailedTry, MoveReport, Waiting
from patchseries.restack.resolver.limits import require_tests_kept
from patchseries.restack.resolver.one_try import (
    Try,
    keep_record,
    tampered_files,
    trying,
    undo_killed_try,
    watching_the_rest,
)
from patchseries.restack.resolver.work import work_of_resolver
from patchseries.restack.step import Request
from patchseries.restack.waiting.finish_or_wait import plan_move
from patchseries.restack.waiting.state import MoveState, Stop
from patchseries.restack.waiting.stop import open_conflicts, waiting_stop
from patchseries.vendor_folder.folder import VendorFolder

_FAULTS_OF_AN_ANSWER = (
    "resolver-failed",
    "unresolved",
    "broken-code",
    "unsupported-change",
    "too-large",
    "shared-patch-misplaced",
    "does-not-apply",
    "refused",
)
"""The error codes that another try may mend. Any other, such as the network's, ends the run."""
_OUTPUT = "output.txt"
_OUTPUT_LINES_SHOWN = 10


@dataclass(frozen=True)
class Resolver:
    """A line for the shell that settles conflicts. It has no sandbox."""

    command: str
    tries: int = 3
    """How often it may run for each patch."""
    timeout: float = 1800
    """The seconds that each run may take."""

    def __post_init__(self) -> None:
        if not self.command.strip():
            raise UsageError("--resolver is empty", hint="give a line for the shell; is a variable in it not set?")
        for flag, value in (("--tries", self.tries), ("--resolver-timeout", self.timeout)):
            if not value > 0:
                raise UsageError(f"{flag} {value:g} leaves the resolver no chance", hint="give a number above 0")


def run_resolver(
    workspace: Workspace,
    resolver: Resolver,
    *,
    images: Sequence[str] = (),
    force: bool = False,
    quick: bool = False,
    explain: bool = False,
    test: bool = False,
    test_timeout: float = DEFAULT_SECONDS,
) -> MoveReport:
    """Run the resolver for each conflict of the waiting move or merge, until all is saved or a patch defeats it.

    What you have settled in the vendor folder is taken first. The options are `continue_move`'s.
    """
    undo_killed_try(workspace)
    with workspace.reading():
        state, stop = waiting_stop(workspace)
        state = with_options(workspace, state, images, quick)
        tester = tester_to_go_on(workspace, state, test, test_timeout)
        is_untouched = VendorFolder(workspace.root, state.waits_at[0]).is_as_left()
    report = None
    try:
        if not is_untouched:
            report = continue_move(
                workspace,
                images=images,
                force=force,
                quick=quick,
                explain=explain,
                test=test,
                test_timeout=test_timeout,
            )
    except SeriesError as error:  # the resolver starts from the person's work
        if error.code not in ("unresolved", "broken-code"):
            raise
    report = report or _as_it_waits(workspace, state, stop, explain)
    used: Counter[str] = Counter()
    failed: list[FailedTry] = []
    in_no_patch: set[str] = set()
    while (waiting := report.waiting) and used[waiting.patch] < resolver.tries:
        if any(each.code == "platform-differs" for each in waiting.open):  # no edit can settle that
            break
        name = waiting.patch
        used[name] += 1
        left = sum(bool(result.conflicts) for result in report.patches)
        label = f"{name}, try {used[name]} of {resolver.tries}"
        brief(workspace, failure=_advice(failed[-1]) if used[name] > 1 else "")
        try:
            with trying(workspace) as begun:
                workspace.reporter.note(f"resolving {label} ({left} left); output goes to {begun.aside}/{_OUTPUT}")
                with watching_the_rest(workspace, waiting.folder, begun, in_no_patch):
                    _run(workspace, resolver, waiting.folder, begun, label)
                with workspace.writing(during_move=True) as transaction:
                    state, stop = waiting_stop(workspace)
                    state = with_options(workspace, state, images, quick)
                    if tester:
                        require_tests_kept(workspace, state, in_no_patch)
                    request = Request(explain, is_resolver=True, tester=tester)
                    taken = take_resolution(workspace, transaction, state, stop, request, force=force)
                    transaction.delete(str(workspace.root / RESOLVER_TRY))
        except SeriesError as error:
            if error.code not in _FAULTS_OF_AN_ANSWER:
                raise
            details = [line for line in error.details if line != NOTHING_CHANGED]
            failed.append(FailedTry(name, used[name], error.message, details, begun.aside))
        else:
            report = taken
            if not (report.waiting and report.waiting.patch == name):
                workspace.reporter.note(f"{label}: settled")
                continue
            details = abridged([f"{file_line(x.path, x.line)}: {x.reason}" for x in report.waiting.open])
            failed.append(FailedTry(name, used[name], "the checks found more to mend", details, None))
        workspace.reporter.note(f"{label}: {failed[-1].reason}")
    return replace(report, failed_tries=tuple(failed), in_no_patch=tuple(sorted(in_no_patch)))


def _as_it_waits(workspace: Workspace, state: MoveState, stop: Stop, explain: bool) -> MoveReport:
    with workspace.reading():
        plan = plan_move(workspace, state, Request(explain))
        report = replace(explained_report(workspace, plan), resolver=work_of_resolver(plan.rebase, state.by_resolver))
        image, name = state.waits_at
        still_open = open_conflicts(workspace, image, stop)
        files = sorted({each.path for each in still_open} or stop.shown)
        return replace(report, waiting=Waiting(name, state.folder, files, tuple(still_open), state.needs_test))


def _run(workspace: Workspace, resolver: Resolver, folder: str, begun: Try, label: str) -> None:
    """Run the command once. Refuses if it did not end well, or changed what it must not."""
    root = workspace.root
    try:
        with workspace.reporter.working("resolving"):
            done = run_shell(
                resolver.command,
                root / folder,
                root / begun.aside / _OUTPUT,
                seconds=resolver.timeout,
                variables={"SERIES_BRIEF": str(root / BRIEF_MARKDOWN), "SERIES_BRIEF_JSON": str(root / BRIEF_JSON)},
                input_file=root / BRIEF_MARKDOWN,
                mark=begun.mark(workspace),
                tick=lambda elapsed: workspace.reporter.note(f"{label}: still running after {elapsed:.0f} s"),
            )
    finally:
        keep_record(workspace, begun)
    if tampered := tampered_files(workspace, begun):
        reason, details = f"the resolver changed files outside {folder}", abridged(tampered)
    elif done.status != 0:
        reason, details = (
            f"the resolver {_ending(done, resolver.timeout)}",
            done.tail.splitlines()[-_OUTPUT_LINES_SHOWN:],
        )
    else:
        return
    raise SeriesError(reason, details=details, code="resolver-failed")


def _ending(done: ShellRun, timeout: float) -> str:
    if done.status is None:
        return f"ran out of time after {timeout:g} s"
    return f"was killed by signal {-done.status}" if done.status < 0 else f"exited with status {done.status}"


def _advice(failed: FailedTry) -> str:
    """What the next brief says of a try."""
    fate = "Its edits are still in the folder."
    if failed.kept_in:
        fate = f"It was undone. The files as it left them are under {failed.kept_in.replace('vendor', '..', 1)}."
    return "\n".join([failed.reason, *(f"  {line}" for line in failed.details), fate])
