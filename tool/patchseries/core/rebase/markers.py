"""Show a conflict in the files themselves, with diff3 markers."""

from __future__ import annotations

import re
from bisect import bisect_left
from contextlib import suppress
from typing import NamedTuple

from patchseries.core.patch.align import align
from patchseries.core.patch.match import splice
from patchseries.core.patch.model import Changes, Edit, File, split_lines, to_bytes
from patchseries.core.rebase.carry import Carried
from patchseries.core.rebase.code import Code
from patchseries.core.rebase.edit_result import EditResult
from patchseries.core.rebase.fit import Misfit, blank_run, fit
from patchseries.core.rebase.trees import code_at
from patchseries.core.trees.tree import Patched

_MARKER = re.compile(rb"^(?:(?:<{7}|\|{7}|>{7})(?: .*)?|={7})\r?$", re.MULTILINE)


class Labels(NamedTuple):
    new: str
    old: str
    patch: str


def gained_markers(before: File | None, after: File | None) -> bool:
    return len(_MARKER.findall(after.data if after else b"")) > len(_MARKER.findall(before.data if before else b""))


def marked_changes(carried: Carried, old: Patched, patched: Patched, new: Patched, labels: Labels) -> Changes:
    """What could be carried, and markers for the rest. `patched` is `old` with the patch applied."""
    edits: dict[str, list[Edit]] = {}
    for landing in (landing for edit_result in carried.edit_results for landing in edit_result.landings):
        edits.setdefault(landing.place.code.path, []).append(landing.edit)
    for edit_result in (edit_result for edit_result in carried.edit_results if edit_result.trouble):
        for path, start, end, base, ours in _regions(edit_result, code_at(new, edit_result.origin.code.path)):
            for other in sorted(edits.setdefault(path, [])):
                if other.start < end and start < other.end:
                    start = end = other.end
            file = new.get(path)
            theirs = split_lines(file.data)[start:end] if file else []
            edits[path].append(Edit(start, end, _block(theirs, base, ours, labels)))
    changes = {path: file for edit_result in carried.file_results for path, file in edit_result.changes.items()}
    for path, own in edits.items():
        file = changes.get(path) or new.get(path) or File(b"")
        changes[path] = File(splice(_ended(split_lines(file.data)), own), file.executable)
    for path in (edit_result.path for edit_result in carried.file_results if edit_result.trouble):
        theirs, base, ours = (split_lines(x.data) if (x := tree.get(path)) else [] for tree in (new, old, patched))
        changes[path] = File(b"".join(_block(theirs, base, ours, labels)))
    return changes


def _regions(edit_result: EditResult, home: Code | None) -> list[tuple[str, int, int, list[bytes], list[bytes]]]:
    """For each place to mark: its path and span, the old lines, and those lines as the patch made them."""
    old, edit = edit_result.origin.code, edit_result.edit
    regions = []
    for place in edit_result.doubts:
        code, lines = place.code, edit.lines
        start, end = blank_run(code, place.start)[1], blank_run(code, min(place.end, len(code.rows)))[0]
        if place.intact or edit_result.is_located:
            with suppress(Misfit):
                start, end, lines = fit(edit, edit_result.origin, place)[0]
        elif code.path == old.path and len(edit_result.doubts) <= 2 and not any(x.intact for x in edit_result.doubts):
            continue  # a plain clash, which the two files' alignment shows best
        regions.append((code.path, start, max(start, end), old.lines[edit.start : edit.end], list(lines)))
    if regions:
        return regions
    if home is None:
        top, bottom, start, end = max(edit.start - 3, 0), edit.end + 3, 0, 0
    else:
        top, bottom, start, end = _between_aligned_lines(old, home, edit)
    base = old.lines[top:bottom]
    ours = [*old.lines[top : edit.start], *edit.lines, *old.lines[edit.end : bottom]]
    return [(old.path, start, end, base, ours)]


def _between_aligned_lines(old: Code, new: Code, edit: Edit) -> tuple[int, int, int, int]:
    pairs = [(-1, -1), *align(old.lines, new.lines), (len(old.lines), len(new.lines))]
    above, below = pairs[bisect_left(pairs, (edit.start, -1)) - 1], pairs[bisect_left(pairs, (edit.end, -1))]
    return above[0] + 1, below[0], above[1] + 1, below[1]


def _ended(lines: list[bytes]) -> list[bytes]:
    return [line if line.endswith(b"\n") else line + b"\n" for line in lines]


def _block(theirs: list[bytes], base: list[bytes], ours: list[bytes], labels: Labels) -> tuple[bytes, ...]:
    new, old, patch = map(to_bytes, labels)
    lines = [b"<<<<<<< " + new, *theirs, b"||||||| " + old, *base, b"=======", *ours, b">>>>>>> " + patch]
    return tuple(_ended(lines))
