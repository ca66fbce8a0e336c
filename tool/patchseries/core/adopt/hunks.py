"""Hunks whose `@@` line cannot be trusted, and hunks turned round."""

from __future__ import annotations

import re

from patchseries.core.match import Lines
from patchseries.core.model import Hunk
from patchseries.core.parse import Miscounted, hunk_from_body, read_hunk
from patchseries.core.sections import RawHunk
from patchseries.errors import SeriesError

_COUNTS = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_SWAPPED = bytes.maketrans(b"+-", b"-+")


def reversed_hunks(hunks: list[Hunk]) -> list[Hunk]:
    turned, growth = [], 0
    for hunk in hunks:
        turned.append(Hunk(hunk.start + growth, tuple(line[:1].translate(_SWAPPED) + line[1:] for line in hunk.lines)))
        growth += len(hunk.new) - len(hunk.old)
    return turned


def read_loosely(raws: list[RawHunk], file: Lines, name: str, *, reverse: bool) -> tuple[list[Hunk], bool]:
    """The hunks, and whether any had to be recounted against `file`."""
    hunks, recounted = [], False
    for raw in raws:
        try:
            hunks.append(read_hunk(raw, name))
        except Miscounted:
            hunks.append(_recounted(raw, file, f"{name}, line {raw.line_number}", reverse))
            recounted = True
    return reversed_hunks(hunks) if reverse else hunks, recounted


def _recounted(raw: RawHunk, file: Lines, where: str, reverse: bool) -> Hunk:
    """The hunk may end with its last line, or at a blank line above some prose."""
    body = [line if line.strip(b"\r\n") else b" " + line for line in raw.body]
    ends = {len(body), *(index for index, line in enumerate(raw.body) if not line.strip(b"\r\n"))}
    counts = _COUNTS.match(raw.at_line)
    stated = counts and (int(counts[2] or 1), int(counts[3] or 1))
    readings = []
    for end in sorted(ends, reverse=True):
        lines = body[:end]
        while lines and lines[-1] == b" \n" and not raw.body[len(lines) - 1].strip(b"\n"):
            lines.pop()
        sizes = tuple(sum(line[:1] in tags for line in lines) for tags in (b" -", b" +"))
        if end < len(body) and (sizes != stated or not any(line[:1] in b"+-" for line in body[end:])):
            continue
        hunk = hunk_from_body(0, lines, b"", where)
        sought = hunk.new if reverse else hunk.old
        places = file.find(sought, 2)
        is_open = lines[-1][:1] in b"+-" and end == len(body)
        if stated and is_open and sizes[1] < stated[1] and places and places[0] + len(sought) < len(file.lines):
            raise SeriesError(f"{where}: the hunk looks cut short", hint="fetch or make the diff again")
        readings += [hunk._replace(start=place) for place in places]
    if len(readings) != 1:
        raise SeriesError(
            f"{where}: the hunk's counts are wrong or missing, and "
            + ("it matches in more than one way" if readings else "its lines do not match the file"),
            hint="correct its `@@` line" if readings else "check that it is for this release; --from names another",
        )
    return readings[0]
