"""The reports of a move, an outlook and a review, as plain text and as Markdown."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.cli.shared import markdown as md
from patchseries.cli.shared.app import table
from patchseries.errors import abridged, counted

if TYPE_CHECKING:
    from patchseries.commands.outlook import PinOutlook
    from patchseries.commands.review import PatchChange, Review
    from patchseries.workspace.move_plan import MoveReport, PatchResult, PinMove

_RELEASES_A_TABLE = 6
_MOST_LINES_OF_A_NEW_PATCH = 40


def move_text(report: MoveReport) -> Iterator[str]:
    yield from map(_pin_move, report.pins)
    for result in report.patches:
        yield f"  {result.outcome:<9}  {result.patch}"
        yield from (f"{'':15}{line}" for line in (*result.notes, *_conflict_lines(result)))
    yield _move_summary(report)


def move_markdown(report: MoveReport) -> Iterator[str]:
    yield f"### {md.text('; '.join(map(_pin_move, report.pins)))}"
    rows = [[md.code(x.patch), x.outcome, "<br>".join(map(md.text, x.notes))] for x in report.patches]
    yield from md.table(["patch", "outcome", "notes"], rows)
    for result in (result for result in report.patches if result.conflicts):
        yield from ("", f"Conflict in {md.code(result.patch)}:", *md.block(list(_conflict_lines(result))))
    yield from ("", md.text(_move_summary(report)))
    for warning in report.warnings:
        yield from ("", f"Warning: {md.text(warning)}")


def next_steps(report: MoveReport) -> Iterator[str]:
    if not (waiting := report.waiting):
        return
    yield f"the move waits at {waiting.patch}; look at:"
    yield from (f"  {waiting.folder}/{path}" for path in waiting.files)
    steps = [
        ["series refresh --continue", "once those files are as they should be"],
        ["series refresh --skip", "to drop this patch"],
        ["series refresh --abort", "to give up the move"],
    ]
    if any(conflict.moves for result in report.patches for conflict in result.conflicts):
        steps.insert(0, ["series refresh --continue --move OLD=NEW", "to choose among the places listed"])
    yield from ("then run one of:", *(f"  {line}" for line in table(steps)))


def _pin_move(move: PinMove) -> str:
    return f"{move.pin}: {move.old} -> {move.new}" + (f", forked from {move.forked_from}" if move.forked_from else "")


def _conflict_lines(result: PatchResult) -> Iterator[str]:
    for conflict in result.conflicts:
        yield f"{conflict.path}{f':{conflict.line}' if conflict.line else ''}: {conflict.reason}"
        yield from (f"  {place}" for place in conflict.places)
    if moves := dict.fromkeys(move for conflict in result.conflicts for move in conflict.moves):
        yield "pass the one that you mean, or several to patch each place:" if len(moves) > 1 else "if that is right:"
        yield from (f"  --move {shlex.quote(move)}" for move in moves)


def _move_summary(report: MoveReport) -> str:
    counts = ", ".join(f"{n} {outcome}" for outcome, n in Counter(x.outcome for x in report.patches).items())
    end = "the pins have moved" if report.written else "no patch or pin was changed"
    return f"{counted(len(report.patches), 'patch')}{counts and f' ({counts})'}; {end}"


def outlook_lines(pins: list[PinOutlook], as_markdown: bool) -> Iterator[str]:
    quoted = md.text if as_markdown else str
    for number, pin in enumerate(pins):
        yield from [""] * bool(number)
        yield "### " * as_markdown + quoted(f"{pin.pin}: {pin.package} {pin.version}")
        for start in range(0, len(pin.releases), _RELEASES_A_TABLE):
            releases = pin.releases[start : start + _RELEASES_A_TABLE]
            head = ["patch", *(release.version for release in releases)]
            rows = [[md.code(x) if as_markdown else x, *(r.outcomes[x] for r in releases)] for x in pin.patches]
            yield from md.table(head, rows) if as_markdown else ["", *table([head, *rows])]
        yield from [""] * (as_markdown or bool(pin.releases))
        if pin.newest_clean:
            yield quoted(f"newest release that needs no hands: {pin.newest_clean}")
            for warning in next(x.warnings for x in pin.releases if x.version == pin.newest_clean):
                yield from [""] * as_markdown + [quoted(f"warning: {warning}")]
        else:
            yield "every newer release has a conflict" if pin.releases else "there is no newer release"
        if stuck := [x.version for x in pin.releases if "conflict" in x.outcomes.values()]:
            command = f"series refresh --to {pin.pin}=={stuck[0]} --dry-run"
            yield from [""] * as_markdown + [f"`{command}` shows why, and any --move that settles it"]


def review_lines(review: Review, as_markdown: bool) -> Iterator[str]:
    name, quoted = (md.code, md.text) if as_markdown else (str, str)
    bullet = "- " * as_markdown
    if as_markdown:
        yield from (f"### Patches since {name(review.revision)}", "")
    for pin, old, new in review.pins:
        yield f"{bullet}pin {name(pin)}: {name(old or 'none')} -> {name(new or 'none')}"
    for change in review.series:
        for kind in ("added", "dropped", "reordered"):
            if names := getattr(change, kind):
                yield f"{bullet}series {name(change.image)}: {kind} {', '.join(map(name, names))}"
    for patch in review.patches:
        yield from (
            "",
            f"{name(patch.patch)}: {', '.join(patch.changes)}" + quoted(f" ({patch.subject})") * bool(patch.subject),
        )
        details = _patch_details(patch)
        yield from md.block(details, "diff") if as_markdown and details else (f"  {line}" for line in details)
    if review.noise_only:
        yield from ("", f"only line numbers or context changed in {', '.join(map(name, review.noise_only))}")
    if not (review.pins or review.series or review.patches or review.noise_only):
        yield f"nothing changed since {name(review.revision)}"


def _patch_details(patch: PatchChange) -> list[str]:
    return [
        *([f"was {patch.renamed_from}"] if patch.renamed_from else []),
        *(f"no longer touches {path}" for path in patch.files_left),
        *(f"now touches {path}" for path in patch.files_entered),
        *(patch.lines if "changed" in patch.changes else []),
        *(abridged([line[2:] for line in patch.lines], _MOST_LINES_OF_A_NEW_PATCH) if "added" in patch.changes else []),
    ]
