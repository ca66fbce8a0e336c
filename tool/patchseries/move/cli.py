"""The arguments and output of `refresh` and `outlook`."""

from typing import Annotated, Any

import typer

from patchseries.errors import at_most_one, counted, only_for
from patchseries.terminal.app import AnswersFile, Platform, app, show, stop_as_on_ctrl_c, workspace
from patchseries.terminal.options import History, Markdown, PinsOfImages

Quick = Annotated[bool, typer.Option("--quick", help="Skip the type checker's search for broken references.")]
Test = Annotated[bool, typer.Option("--test", help="Run each patch's Test-Command on the new release. No sandbox.")]
TestTimeout = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="The time for each run of a test. Default: 600.")
]

_EXAMPLES = """\
Examples:
  series refresh
  series refresh --to vllm==0.31.0 --dry-run
  series refresh glm53-sm90 glm53-sm120 --to vllm --as-far-as-clean"""


@app.command(epilog=_EXAMPLES)
def refresh(
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[IMAGE]...",
            help="Default: the current folder's, or the only one. With --to: move only these; default: all.",
        ),
    ] = None,
    patch: Annotated[str | None, typer.Option("-P", metavar="PATCH", help="Save into this applied patch.")] = None,
    merge: Annotated[
        bool, typer.Option("--merge", help="If a later patch then conflicts, wait with markers as a move does.")
    ] = False,
    to: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="Move a pin there. Repeats.")] = None,
    as_far_as_clean: Annotated[
        bool, typer.Option("--as-far-as-clean", help="Take the newest release within SOURCE that has no conflict.")
    ] = False,
    moves: Annotated[
        list[str] | None, typer.Option("--move", metavar="OLD=NEW", help="Code in the file OLD is now in NEW. Repeats.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report the move, and write nothing.")] = False,
    quick: Quick = False,
    test: Test = False,
    test_timeout: TestTimeout = None,
    answers: AnswersFile = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each edit's candidate places and evidence.")] = False,
    go_on: Annotated[bool, typer.Option("--continue", help="Go on after resolving a conflict.")] = False,
    accept: Annotated[bool, typer.Option("--accept", help="With --continue: overrule the checks or a test.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Drop the conflicting patch, and go on.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Give up the waiting move.")] = False,
    resolver: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this in the shell to settle each conflict. No sandbox.")
    ] = None,
    tries: Annotated[
        int | None, typer.Option(metavar="N", help="The resolver's runs for each patch. Default: 3.")
    ] = None,
    resolver_timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The time for each of its runs. Default: 1800.")
    ] = None,
    platform: Platform = None,
    history: History = None,
    force: Annotated[
        bool,
        typer.Option(
            "-f",
            "--force",
            help="Save although a later patch then conflicts, or rejected hunks are dropped. "
            "In a move: discard unsaved edits.",
        ),
    ] = False,
    as_markdown: Markdown = False,
) -> None:
    """Fold the edits in vendor/IMAGE/ into the top patch; or, with --to, move pins and rebase their patches."""
    at_most_one({"--to": to, "--continue": go_on, "--skip": skip, "--abort": abort})
    images, is_move = images or [], to or go_on or skip or abort
    has_platform = platform is not None
    reporting = {"--quick": quick, "--test": test, "--explain": explain, "--markdown": as_markdown}
    only_for("saving edits", not is_move, {"-P": patch is not None, "--merge": merge})
    only_for("a move, as with --to", is_move, {"more than one image": len(images) > 1})
    only_for("--to", to, {"--as-far-as-clean": as_far_as_clean, "--dry-run": dry_run, "--platform": has_platform})
    only_for("--to", to, {"--history": history is not None})
    only_for("--to or --continue", to or go_on, {"--move": moves})
    only_for("--continue", go_on, {"--accept": accept})
    only_for("--to, --continue or --skip", to or go_on or skip, reporting)
    only_for("--to, --continue or --skip", to or go_on or skip, {"--resolver": resolver is not None})
    at_most_one({"--resolver": resolver is not None, "--dry-run": dry_run})
    limits = {"--tries": tries is not None, "--resolver-timeout": resolver_timeout is not None}
    only_for("--resolver", resolver is not None, limits)
    only_for("--to, --continue, --skip or --merge", to or go_on or skip or merge, {"--answers": answers is not None})
    testing = _testing(test, test_timeout)
    if not is_move:
        _save_edits(images[0] if images else None, patch, merge, force, answers)
        return
    from patchseries.move import move as refresh_to
    from patchseries.move.resolver import Resolver, run_resolver
    from patchseries.restack.output import show_move

    if abort:
        refresh_to.abort_move(workspace(), images=images)
        show({"aborted": True}, "gave up the move; the patches and pins are as they were")
        return
    shared = {"force": force, "quick": quick, "explain": explain, **testing}
    helper = None
    if resolver is not None:
        timeout = Resolver.timeout if resolver_timeout is None else resolver_timeout
        helper = Resolver(resolver, Resolver.tries if tries is None else tries, timeout)
        stop_as_on_ctrl_c()
    report = None
    if to:
        own = {"dry_run": dry_run, "as_far_as_clean": as_far_as_clean}
        report = refresh_to.move(
            workspace(answers), to, images, moves=moves or (), platform=platform, history=history, **own, **shared
        )
    elif skip:
        report = refresh_to.skip_patch(workspace(answers), images=images, **shared)
    elif not helper or moves or accept:
        report = refresh_to.continue_move(workspace(answers), moves=moves or (), accept=accept, images=images, **shared)
    if helper and (not report or report.waiting):
        report = run_resolver(workspace(answers), helper, images=images, **shared)
    assert report
    show_move(report, as_markdown)


def _testing(test: bool, timeout: float | None) -> dict[str, Any]:
    only_for("--test", test, {"--test-timeout": timeout is not None})
    if test:
        stop_as_on_ctrl_c()
    return {"test": test} | ({} if timeout is None else {"test_timeout": timeout})


def _save_edits(image: str | None, patch: str | None, merge: bool, force: bool, answers: str | None) -> None:
    from patchseries.authoring.refresh import refresh

    done = refresh(workspace(answers), image, force=force, patch=patch, merge=merge)
    if done.merge:
        from patchseries.restack.output import show_move

        show_move(done.merge, result=done)
    saved = f"refreshed {done.patch} ({counted(len(done.files), 'file')})"
    show(done, saved if done.changed else f"{done.patch} is unchanged", *(f"carried {x} along" for x in done.carried))


@app.command(epilog="Example: series outlook vllm --newest 5")
def outlook(
    pin: Annotated[str | None, typer.Argument(help="Default: all in use.")] = None,
    images: PinsOfImages = None,
    newest: Annotated[int | None, typer.Option(min=1, metavar="N", help="Try only the newest N releases.")] = None,
    moves: Annotated[
        list[str] | None,
        typer.Option("--move", metavar="OLD=NEW", help="Where it fits: code in the file OLD is now in NEW. Repeats."),
    ] = None,
    quick: Quick = False,
    test: Test = False,
    test_timeout: TestTimeout = None,
    answers: AnswersFile = None,
    as_markdown: Markdown = False,
) -> None:
    """Try each patch against each newer release."""
    from patchseries.move.outlook import outlook
    from patchseries.move.outlook_output import outlook_lines

    options = {"quick": quick, **_testing(test, test_timeout)}
    found = outlook(workspace(answers), pin, images=images or (), newest=newest, moves=moves or (), **options)
    show(found, *outlook_lines(found.pins, as_markdown, test) if found.pins else ["no series uses a pin"])
