"""The report of a move or a merge, as plain text and as Markdown."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from patchseries.errors import ConflictWaits, counted
from patchseries.restack.conflict_output import conflict_lines, open_lines, ways_to_settle
from patchseries.restack.resolver.output import resolver_markdown, resolver_text
from patchseries.terminal import markdown as md
from patchseries.terminal.app import reporter, show, table

if TYPE_CHECKING:
    from patchseries.restack.report import MoveReport, PatchResult, PinMove

_FILES_OF_A_BIG_PATCH = 4


def show_move(report: MoveReport, as_markdown: bool = False, *, result: Any = None) -> NoReturn:
    """Print the report, or under --json the `result` that holds it, and exit with 3 if there is a conflict."""
    show(result or report, *(move_markdown if as_markdown else move_text)(report))
    for warning in report.warnings:
        reporter.warn(warning)
    for line in next_steps(report):
        reporter.show(line)
    raise typer.Exit(ConflictWaits.exit_status if report.has_conflicts else 0)


def move_text(report: MoveReport) -> Iterator[str]:
    yield from map(_pin_move, report.pins)
    yield from resolver_text(report)
    for result in (*report.patches, *report.parked):
        yield f"  {result.outcome:<9}  {result.patch}{_remarks(report, result)}"
        details = (*result.notes, *table(_file_counts(result)), *conflict_lines(result.conflicts), *result.explanation)
        yield from (f"{'':15}{line}" for line in details)
    yield from _closing_notes(report)
    yield _move_summary(report)


def move_markdown(report: MoveReport) -> Iterator[str]:
    yield f"### {md.text('; '.join(map(_pin_move, report.pins)) or 'No pin moved')}"
    yield from resolver_markdown(report)
    results = (*report.patches, *report.parked)
    rows = [
        [md.code(x.patch) + md.text(f".{_remarks(report, x)}")[1:], x.outcome, "<br>".join(map(md.text, x.notes))]
        for x in results
    ]
    yield from md.table(["patch", "outcome", "notes"], rows) if rows else ()
    for result in results:
        if result.conflicts:
            lines = [*table(_file_counts(result)), *conflict_lines(result.conflicts)]
            yield from ("", f"Conflict in {md.code(result.patch)}:", *md.block(lines))
        if result.explanation:
            yield from ("", f"How {md.code(result.patch)} was placed:", *md.block(result.explanation))
    for line in (*_closing_notes(report), _move_summary(report), *(f"Warning: {x}" for x in report.warnings)):
        yield from ("", md.message(line))


def next_steps(report: MoveReport) -> Iterator[str]:
    """What the user can do about the conflict at which the move waits."""
    if not (waiting := report.waiting):
        if any(conflict.code == "platform-differs" for result in report.patches for conflict in result.conflicts):
            yield "hint: add --platform OS/ARCH, such as linux/amd64, to pin the one wheel that you deploy"
        return
    yield f"the {'move' if report.pins else 'merge'} waits at {waiting.patch}; look at:"
    yield from (f"  {line}" for line in open_lines(waiting.folder, waiting.open))
    conflicts = next(result.conflicts for result in report.patches if result.patch == waiting.patch)
    has_redirects = any(conflict.moves for conflict in conflicts)
    yield from ways_to_settle(waiting.open, has_redirects=has_redirects, needs_test=waiting.needs_test)


def _pin_move(move: PinMove) -> str:
    fork = f", forked from {move.forked_from}" if move.forked_from else ""
    return f"{move.pin}: {move.old} -> {move.new}{fork}" + (f", joining the pin {move.joined}" if move.joined else "")


def _remarks(report: MoveReport, result: PatchResult) -> str:
    return " (parked)" * (result in report.parked) + (f", now {result.stored_as}" if result.stored_as else "")


def _file_counts(result: PatchResult) -> list[list[str]]:
    """A row for each file of a big patch that did not simply apply; those with conflicts come first."""
    if len(result.files) < _FILES_OF_A_BIG_PATCH or result.outcome in ("unchanged", "shifted"):
        return []
    files = sorted(result.files, key=lambda file: not file.conflicts)
    rows = [[*(str(n or "-") for n in (x.conflicts, x.carried, x.upstream)), x.path] for x in files]
    return [["conflicts", "carried", "upstream", "file"], *rows]


def _closing_notes(report: MoveReport) -> Iterator[str]:
    yield from (f"the pin {name} is no longer used, and goes" for name in report.removed_pins)
    yield from report.notes


def _move_summary(report: MoveReport) -> str:
    counts = ", ".join(f"{n} {outcome}" for outcome, n in Counter(x.outcome for x in report.patches).items())
    end = "no patch or pin was changed"
    if report.written:
        end = "the pins have moved" if report.pins else "the patches are saved"
    return f"{counted(len(report.patches), 'patch')} ({counts}); {end}" if counts else end
