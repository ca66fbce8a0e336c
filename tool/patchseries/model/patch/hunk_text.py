"""Turn the text of one hunk into a `Hunk`, without copying its lines."""

from __future__ import annotations

import re
from itertools import chain, islice

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from patchseries.errors import SeriesError
from patchseries.model.patch.sections import RawHunk, counted_length
from patchseries.model.patch.unreadable import Unreadable
from patchseries.model.patch.values import Hunk, signs_of, to_bytes, to_text


class Miscounted(SeriesError):
    """A hunk's `@@` line does not fit its body."""


def read_hunk(raw: RawHunk, name: str) -> Hunk:
    """The hunk of the patch file `name`. Only blank lines may follow those that its `@@` line counts."""
    where = f"{name}, line {raw.line_number}"
    miscounted = Miscounted(
        f"{where}: the counts in `{to_text(raw.at_line).strip()}` do not fit the hunk's lines",
        hint="correct them, or let `series import` recount the patch",
    )
    length = counted_length(raw.at_line, raw.body)
    if length is None or any(line.strip() for line in islice(raw.body, length, None)):
        raise miscounted
    body = [line if line.strip(b"\r\n") else b" " + line for line in islice(raw.body, length)]
    text = chain([b"--- a\n", b"+++ b\n", raw.at_line], (line for line in body if line[:1] != b"\\"))
    try:
        # Otherwise unidiff keeps an object for each line, which takes some 70 times the patch's size.
        ranges = PatchSet(map(to_text, text), metadata_only=True)[0][0]
    except UnidiffParseError:
        raise miscounted from None
    start = max(ranges.source_start - bool(ranges.source_length), 0)
    return hunk_from_body(start, body, to_bytes(ranges.section_header).rstrip(), where)


def hunk_from_body(start: int, body: list[bytes], heading: bytes, where: str) -> Hunk:
    """Fold each `No newline at end of file` into the line above it, and refuse a hunk that makes no sense."""
    lines: list[bytes] = []
    done = 0
    for remark in re.finditer(rb"\\", signs_of(body)):
        lines += body[done : remark.start()]
        lines[-1:] = [line.removesuffix(b"\n") for line in lines[-1:]]
        done = remark.end()
    lines += body[done:]
    if any(0 in line for line in lines):
        raise Unreadable(f"{where}: the hunk holds binary data", hint="copy that file into the image instead")
    old, new = ([line for line in lines if line[0] != other_side] for other_side in b"+-")
    for side in (old, new):
        if done and side and (len(side[-1]) == 1 or not all(line.endswith(b"\n") for line in side[:-1])):
            raise Unreadable(f"{where}: `\\ No newline at end of file` is misplaced", hint="make the diff again")
    if len(old) == len(new) and all(before[1:] == after[1:] for before, after in zip(old, new, strict=True)):
        raise Unreadable(f"{where}: the hunk changes nothing", hint="take it out")
    return Hunk(start, tuple(lines), heading)
