"""Hunks whose `@@` line cannot be trusted, and hunks turned round."""

from __future__ import annotations

import re

from patchseries.core.patch.match import Lines
from patchseries.core.patch.model import Hunk
from patchseries.core.patch.parse import Miscounted, hunk_from_body, read_hunk
from patchseries.core.patch.sections import RawHunk
from patchseries.errors import SeriesError

_NEW_COUNT = re.compile(rb"@@ -[\d,]+ \+\d+,(\d{1,9}) @@")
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
    """Every line counts but the blank ones at the end: to take some for prose could lose a change."""
    body = list(raw.body)
    while body and not body[-1].strip(b"\r\n"):
        body.pop()
    hunk = hunk_from_body(0, [line if line.strip(b"\r\n") else b" " + line for line in body], b"", where)
    sought = hunk.new if reverse else hunk.old
    places = file.find(sought, 2)
    if len(places) != 1:
        raise SeriesError(
            f"{where}: the hunk's counts are wrong or missing, and "
            + ("it matches in more than one way" if places else "its lines do not match the file"),
            hint="correct its `@@` line and its lines' first characters; --from names another release",
        )
    stated = _NEW_COUNT.match(raw.at_line)
    is_open = hunk.lines[-1][:1] in b"+-" and places[0] + len(sought) < len(file.lines)
    if stated and is_open and len(hunk.new) < int(stated[1]):
        raise SeriesError(f"{where}: the hunk looks cut short", hint="fetch or make the diff again")
    return hunk._replace(start=places[0])


def has_result_elsewhere(file: Lines, hunk: Hunk) -> bool:
    """A hunk that is off its line, in a file that has its new text too, may have found only a twin."""
    if file.has(hunk.old, hunk.start) or not hunk.new or not (found := file.find(hunk.old, 1)):
        return False
    return any(at + len(hunk.new) <= found[0] or at >= found[0] + len(hunk.old) for at in file.find(hunk.new, 3)) and (
        file.has(hunk.new, hunk.start) or len(hunk.new) > 2
    )
