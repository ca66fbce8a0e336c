"""The arguments and output of `series refresh`."""

from typing import TYPE_CHECKING, Annotated

import typer

from patchseries.cli.shared import reports
from patchseries.cli.shared.app import (
    Json,
    Platform,
    SameImage,
    app,
    complete_images,
    complete_pins,
    one_image,
    reporter,
    workspace,
)
from patchseries.cli.shared.options import Markdown
from patchseries.cli.shared.plain import say, say_json
from patchseries.cli.shared.usage import at_most_one
from patchseries.errors import ConflictWaits, UsageError, counted

if TYPE_CHECKING:
    from patchseries.workspace.move_plan import MoveReport


def refresh_top(image: str | None, force: bool, as_json: bool) -> None:
    from patchseries.commands.refresh import refresh

    done = refresh(workspace(), image, force=force)
    if as_json:
        say_json(done)
    else:
        say(
            f"refreshed {done.patch} ({counted(len(done.files), 'file')})"
            if done.changed
            else f"{done.patch} is unchanged"
        )
        say(*(f"carried {name} along" for name in done.carried))


@app.command()
def refresh(
    image: Annotated[
        str | None,
        typer.Argument(
            autocompletion=complete_images,
            help="Default: the current folder's, or the only one. With --to: move it alone; default: all.",
        ),
    ] = None,
    series: SameImage = None,
    to: Annotated[
        list[str] | None,
        typer.Option(metavar="SOURCE", autocompletion=complete_pins, help="Move a pin there. Repeats."),
    ] = None,
    moves: Annotated[
        list[str] | None,
        typer.Option("--move", metavar="OLD=NEW", help="Code in the file OLD is now in NEW. Repeats."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report the move, and write nothing.")] = False,
    go_on: Annotated[bool, typer.Option("--continue", help="Go on after resolving a conflict.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Drop the conflicting patch, and go on.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Give up the waiting move.")] = False,
    platform: Platform = None,
    force: Annotated[
        bool,
        typer.Option(
            "-f", "--force", help="Save although a later patch then conflicts. In a move: discard unsaved edits."
        ),
    ] = False,
    as_json: Json = False,
    as_markdown: Markdown = False,
) -> None:
    """Fold the edits in vendor/IMAGE/ into the top patch; or, with --to, move pins and rebase their patches."""
    at_most_one({"--to": to, "--continue": go_on, "--skip": skip, "--abort": abort})
    at_most_one({"--json": as_json, "--markdown": as_markdown})
    image = one_image(image, series)
    if (not to and (dry_run or platform)) or (moves and not (to or go_on)):
        raise UsageError("--dry-run, --move and --platform belong to a pin move", hint="add --to SOURCE")
    if not (to or go_on or skip or abort):
        refresh_top(image, force, as_json)
        return
    from patchseries.commands import refresh_to

    if abort:
        refresh_to.abort_move(workspace())
        say_json({"aborted": True}) if as_json else say("gave up the move; everything is as it was")
        return
    if to:
        report = refresh_to.move(
            workspace(), to, image, moves=moves or (), platform=platform, dry_run=dry_run, force=force
        )
    elif skip:
        report = refresh_to.skip_patch(workspace(), force=force)
    else:
        report = refresh_to.continue_move(workspace(), moves=moves or (), force=force)
    _show_move(report, as_json, as_markdown)


def _show_move(report: "MoveReport", as_json: bool, as_markdown: bool) -> None:
    if as_json:
        say_json(report)
    else:
        say(*(reports.move_markdown if as_markdown else reports.move_text)(report))
    for warning in report.warnings:
        reporter.warn(warning)
    for line in reports.next_steps(report):
        reporter.show(line)
    raise typer.Exit(ConflictWaits.exit_status if report.has_conflicts else 0)
