"""Turn changes into diffs whose every hunk matches exactly once."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence

from patchseries.errors import SeriesError
from patchseries.model.patch.align import edits_between, slid
from patchseries.model.patch.apply import Read
from patchseries.model.patch.match import Lines, Mismatch, place_hunk
from patchseries.model.patch.values import Changes, Edit, File, FileDiff, Hunk, split_lines

CONTEXT = 3


def diff_changes(read: Read, changes: Changes, renames: Mapping[str, str] | None = None) -> tuple[FileDiff, ...]:
    """A diff for each file that `changes` alters. `renames` maps old paths to new ones, where those may be renames."""
    origins = {
        new: old
        for old, new in (renames or {}).items()
        if read(old) and changes.get(old, True) is None and changes.get(new) and not read(new)
    }
    diffs = []
    for path in sorted(changes.keys() - origins.values()):
        old_path = origins.get(path, path)
        before, after = read(old_path), changes[path]
        if before != after or old_path != path:
            diffs.append(diff_file(old_path, before, path, after))
    return tuple(diffs)


def renames_in(diffs: Iterable[FileDiff]) -> dict[str, str]:
    """The new path of each file that the diffs rename, by its old path."""
    return {diff.paths[0]: diff.paths[1] for diff in diffs if len(diff.paths) == 2}


def exact_renames(read: Read, changes: Changes) -> dict[str, str]:
    """Deleted files whose content is that of a created one."""
    created = {file.data: path for path, file in changes.items() if file and file.data and not read(path)}
    deleted = {old.data: path for path, file in changes.items() if file is None and (old := read(path))}
    return {path: created[data] for data, path in deleted.items() if data in created}


def diff_file(
    old_path: str, before: File | None, new_path: str, after: File | None, edits: Sequence[Edit] | None = None
) -> FileDiff:
    """The diff between two versions of a file. Pass `edits` where they are known, to keep the author's hunks."""
    old_data, new_data = before.data if before else b"", after.data if after else b""
    if old_data != new_data and (b"\0" in old_data or b"\0" in new_data):
        raise SeriesError(
            f"{new_path} is a binary file, which a patch cannot hold",
            hint="undo that change, and copy the file into the image instead",
            code="unsupported-change",
        )
    lines = split_lines(old_data)
    if edits is None:
        edits = slid(lines, edits_between(lines, split_lines(new_data)))
    modes = [file.executable for file in (before, after) if file]
    executable = None if modes in ([True, True], [False, False]) else modes[-1]
    return FileDiff(old_path if before else None, new_path if after else None, hunks_for(lines, edits), executable)


def hunks_for(lines: list[bytes], edits: Sequence[Edit], variants: Sequence[Lines] = ()) -> tuple[Hunk, ...]:
    """Hunks that make `edits`. Each matches once in `lines`, and at most once in each of the file's `variants`."""
    file = Lines(lines)
    headings = [number for number, line in enumerate(lines) if line[:1].isalpha() or line[:1] == b"_"]
    groups: list[list[Edit]] = []
    for edit in sorted(edits):
        if groups and edit.start - groups[-1][-1].end <= 2 * CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    done: list[tuple[list[Edit], Hunk, int]] = []
    groups.reverse()
    while groups:
        group, most_joined = groups.pop(), 1
        while True:
            hunk, size = _unique_hunk(file, group, variants), len(group)
            end = hunk.start + len(hunk.old)
            # Grown context may run into other hunks. Joining one may be enough; in a file of equal lines none is.
            for _ in range(most_joined):
                if done and hunk.start < done[-1][2]:
                    group = done.pop()[0] + group
                elif groups and groups[-1][0].start - CONTEXT < end:
                    group = group + groups.pop()
            if len(group) == size:
                break
            most_joined *= 2
        if above := bisect_left(headings, hunk.start):
            hunk = hunk._replace(heading=lines[headings[above - 1]].decode("ascii", "ignore")[:80].strip().encode())
        done.append((group, hunk, end))
    return tuple(hunk for _, hunk, _ in done)


def _unique_hunk(file: Lines, group: list[Edit], variants: Sequence[Lines]) -> Hunk:
    """The hunk with the least context, equal on both sides, that has one place in the file."""

    def is_unique(context: int) -> bool:
        if context >= len(file.lines):
            return True
        old = file.lines[max(group[0].start - context, 0) : group[-1].end + context]
        if any(len(each.find(old, 2)) > 1 for each in (file, *variants)):
            return False
        try:
            place_hunk(file, _hunk(file.lines, group, context), only_once=True)
        except Mismatch:
            return False
        return True

    enough = CONTEXT
    while not is_unique(enough):
        enough *= 2
    context = bisect_left(range(enough), True, lo=max(CONTEXT, enough // 2), key=is_unique)
    return _hunk(file.lines, group, context)


def _hunk(lines: list[bytes], group: list[Edit], context: int) -> Hunk:
    start = done = max(group[0].start - context, 0)
    body: list[bytes] = []
    for edit in group:
        body += [b" " + line for line in lines[done : edit.start]]
        body += [b"-" + line for line in lines[edit.start : edit.end]]
        body += [b"+" + line for line in edit.lines]
        done = edit.end
    return Hunk(start, (*body, *(b" " + line for line in lines[done : done + context])))
