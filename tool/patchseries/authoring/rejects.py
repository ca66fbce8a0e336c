"""Which rejected hunks of a forced push the user has not worked on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from patchseries.model.patch.align import edits_between
from patchseries.model.patch.apply import Read, attempt_patch
from patchseries.model.patch.diff import CONTEXT
from patchseries.model.patch.match import Lines, likeliest_start
from patchseries.model.patch.values import Changes, Edit, File, Hunk, Patch, lines_in


def untouched_rejects(patch: Patch, below: Read, edits: Changes) -> Iterator[str]:
    """Names each change that `patch` could not make to `below`, and of which `edits` show no sign.

    The user may have made it in other words or in another file. So any edit at the hunk's place is a sign, and so is
    an edit anywhere that adds or removes one of the hunk's own lines.
    """
    attempt = attempt_patch(patch, below)

    def pushed(path: str) -> File | None:
        return attempt.changes.get(path, below(path))

    def now(path: str) -> File | None:
        return edits.get(path, below(path))

    by_hand = {
        path: edits_between(lines_in(pushed(path)), lines_in(now(path)))
        for path in {*edits, *attempt.changes}
        if now(path) != pushed(path)
    }
    typed = {line for path, own in by_hand.items() for line in _changed_lines(lines_in(pushed(path)), own)}

    def is_touched(path: str, hunk: Hunk) -> bool:
        start = likeliest_start(Lines(lines_in(pushed(path))), hunk)
        top, bottom = start - CONTEXT, start + len(hunk.old) + CONTEXT
        return (
            any(edit.start <= bottom and top <= edit.end for edit in by_hand.get(path, ()))
            or not typed.isdisjoint(_changed_lines(hunk.old, hunk.edits(0)))
            or bool(hunk.new and Lines(lines_in(now(path))).find(hunk.new, 1))
        )

    for diff in attempt.rejected:
        path = diff.paths[-1]
        if diff.old_path and diff.new_path and diff.hunks:
            yield from (f"{path}: the hunk for line {x.start + 1}" for x in diff.hunks if not is_touched(path, x))
            continue
        is_settled = not by_hand.keys().isdisjoint(diff.paths) or not (diff.new_path or now(path))
        if not is_settled and not any(is_touched(path, hunk) for hunk in diff.hunks):
            yield f"{path}: the change to the whole file"


def _changed_lines(old: list[bytes], edits: Iterable[Edit]) -> Iterator[bytes]:
    """The lines that `edits` remove and add, each with its sign. Blank ones and lone brackets say nothing."""
    for edit in edits:
        for sign, lines in ((b"-", old[edit.start : edit.end]), (b"+", edit.lines)):
            yield from (sign + line.strip() for line in lines if line.strip(b" \t\r\n()[]{},;:"))
