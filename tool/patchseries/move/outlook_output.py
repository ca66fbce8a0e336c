"""The report of an outlook, as plain text and as Markdown."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from patchseries.move.outlook import PinOutlook
from patchseries.terminal import markdown as md
from patchseries.terminal.app import table

_RELEASES_A_TABLE = 6


def outlook_lines(pins: list[PinOutlook], as_markdown: bool, is_tested: bool) -> Iterator[str]:
    quoted = md.text if as_markdown else str
    for number, pin in enumerate(pins):
        yield from [""] * bool(number)
        yield "### " * as_markdown + quoted(f"{pin.pin}: {pin.package} {pin.version}")
        for start in range(0, len(pin.releases), _RELEASES_A_TABLE):
            releases = pin.releases[start : start + _RELEASES_A_TABLE]
            # A patch of another pin has a row where its test ran, or where the move breaks it.
            patches = dict.fromkeys([*pin.patches, *(x for release in releases for x in release.outcomes)])
            head = ["patch", *(release.version for release in releases)]
            rows = [[md.code(x) if as_markdown else x, *(r.outcomes.get(x, "-") for r in releases)] for x in patches]
            yield from md.table(head, rows) if as_markdown else ["", *table([head, *rows])]
        yield from [""] * (as_markdown or bool(pin.releases))
        for line in _outlook_notes(pin):
            yield from [quoted(line), *[""] * as_markdown]
        if pin.newest_clean:
            yield quoted(f"newest release that needs no hands: {pin.newest_clean}")
            for warning in next(x.warnings for x in pin.releases if x.version == pin.newest_clean):
                yield from [""] * as_markdown + [quoted(f"warning: {warning}")]
        else:
            yield "every newer release has a conflict" if pin.releases else "there is no newer release"
        if stuck := [x.version for x in pin.releases if "conflict" in x.outcomes.values()]:
            command = f"series refresh --to {shlex.quote(f'{pin.pin}=={stuck[0]}')} --dry-run" + " --test" * is_tested
            yield from [""] * as_markdown + [f"`{command}` shows why, and any --move that settles it"]


def _outlook_notes(pin: PinOutlook) -> Iterator[str]:
    """Each note once, with the releases that it holds for."""
    versions: dict[tuple[str, str], list[str]] = {}
    for release in pin.releases:
        for patch, notes in release.notes.items():
            for note in notes:
                versions.setdefault((patch, note), []).append(release.version)
    for (patch, note), own in versions.items():
        yield f"{patch} in {_span(own, [release.version for release in pin.releases])}: {note}"


def _span(some: Sequence[str], every: Sequence[str]) -> str:
    return f"{some[0]} and later" if len(some) > 1 and some == every[-len(some) :] else ", ".join(some)
