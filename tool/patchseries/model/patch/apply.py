"""Apply a patch in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from patchseries.errors import Problems, SeriesError
from patchseries.model.patch.match import Lines, place_hunks, splice
from patchseries.model.patch.values import Changes, File, FileDiff, Patch, split_lines

Read = Callable[[str], File | None]


class Attempt(NamedTuple):
    changes: Changes
    """What the hunks that match make of the tree."""
    errors: list[SeriesError]
    rejected: list[FileDiff]


def attempt_patch(patch: Patch, read: Read, *, only_once: bool = False) -> Attempt:
    """Apply the hunks that match, and collect every failure. With `only_once`, a stated line breaks no tie."""
    attempt = Attempt({}, [], [])

    def current(path: str) -> File | None:
        return attempt.changes[path] if path in attempt.changes else read(path)

    for diff in patch.diffs:
        changes, reasons, rejected = _attempt_diff(diff, current, only_once)
        attempt.changes.update(changes)
        if reasons:
            message = f"{patch.name} does not apply to {diff.paths[0]}"
            attempt.errors.append(SeriesError(message, details=reasons, code="does-not-apply"))
            attempt.rejected.append(rejected)
    if patch.diffs and not attempt.errors and all(read(path) == new for path, new in attempt.changes.items()):
        attempt.errors.append(
            SeriesError(f"{patch.name} changes nothing", hint="take it out of the series", code="changes-nothing")
        )
    return attempt


def patch_failures(errors: list[SeriesError]) -> Problems:
    """The errors of patches that do not apply, as one. It is for callers that have no better advice to give."""
    hint = "`series check` names the series that this breaks, and how to mend the patch"
    return Problems(errors, hint=None if any(error.hints for error in errors) else hint)


def creates_file(diff: FileDiff) -> bool:
    """Whether the diff can start from no file, as it may without naming /dev/null."""
    return diff.old_path is None or (len(diff.hunks) == 1 and not diff.hunks[0].start and not diff.hunks[0].old)


def _attempt_diff(diff: FileDiff, read: Read, only_once: bool) -> tuple[Changes, list[str], FileDiff]:
    """One file's changes, the reasons why some hunks fail, and a diff of those hunks."""
    before = read(diff.old_path) if diff.old_path else None
    if before is None and not creates_file(diff):
        return {}, ["there is no such file"], diff
    if diff.new_path and diff.new_path != diff.old_path and read(diff.new_path):
        return {}, [f"it creates {diff.new_path}, which exists already"], diff
    before = before or File(b"")
    lines = split_lines(before.data)
    places, failures = place_hunks(Lines(lines), diff.hunks, only_once=only_once)
    data = splice(lines, (edit for index, at in places.items() for edit in diff.hunks[index].edits(at)))
    reasons = []
    for index, (first, *rest) in sorted(failures.items()):
        reasons += [f"hunk {index + 1} {first}", *rest]
    if diff.new_path is None and (data or reasons):
        return {}, reasons or ["it deletes the file, which holds more than the patch removes"], diff
    changes: Changes = {diff.old_path: None} if diff.old_path else {}
    if diff.new_path:
        changes[diff.new_path] = File(data, before.executable if diff.executable is None else diff.executable)
    return changes, reasons, diff._replace(hunks=tuple(diff.hunks[index] for index in sorted(failures)))
