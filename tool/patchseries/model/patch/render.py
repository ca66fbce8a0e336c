"""Write patches in the one form that quilt, GNU patch and git all read alike."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator

from patchseries.model.patch.quoting import quote
from patchseries.model.patch.values import FileDiff, Patch, signs_of

_MODES = {False: b"100644", True: b"100755"}


def render_patch(patch: Patch) -> bytes:
    return join_header(patch.header, render_diffs(patch.diffs))


def join_header(header: bytes, diff: bytes) -> bytes:
    return header + (b"\n" if header and diff and not header.endswith(b"\n") else b"") + diff


def render_diffs(diffs: Iterable[FileDiff]) -> bytes:
    text = io.BytesIO()  # `join` would take 80 bytes for each line
    for diff in diffs:
        text.writelines(_diff_lines(diff))
    return text.getvalue()


def _diff_lines(diff: FileDiff) -> Iterator[bytes]:
    old, new = quote(f"a/{diff.paths[0]}"), quote(f"b/{diff.paths[-1]}")
    yield b"diff --git %s %s\n" % (old, new)
    if diff.old_path is None:
        yield b"new file mode %s\n" % _MODES[bool(diff.executable)]
    elif diff.new_path is None:
        yield b"deleted file mode %s\n" % _MODES[bool(diff.executable)]
        if not diff.hunks:
            yield b"index e69de29..0000000\n"  # GNU patch deletes an empty file only with this line
    else:
        if diff.executable is not None:
            yield b"old mode %s\nnew mode %s\n" % (_MODES[not diff.executable], _MODES[diff.executable])
        if diff.old_path != diff.new_path:
            yield b"rename from %s\nrename to %s\n" % (quote(diff.old_path), quote(diff.new_path))
    if diff.hunks:
        yield b"--- %s\n+++ %s\n" % (
            old if diff.old_path else b"/dev/null",
            new if diff.new_path else b"/dev/null",
        )
    growth = 0
    for hunk in diff.hunks:
        signs = signs_of(hunk.lines)
        removed, added = len(signs) - signs.count(b"+"), len(signs) - signs.count(b"-")
        heading = b" " + hunk.heading if hunk.heading else b""
        yield b"@@ -%s +%s @@%s\n" % (
            _range(hunk.start, removed),
            _range(hunk.start + growth, added),
            heading,
        )
        growth += added - removed
        for line in hunk.lines:
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _range(start: int, count: int) -> bytes:
    return b"%d" % (start + 1) if count == 1 else b"%d,%d" % (start + bool(count), count)
