"""Follow each line of a file through a series of patches. Equal text does not show that two lines are the same one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from patchseries.model.patch.apply import Read
from patchseries.model.patch.values import FileDiff, Patch, sha256, split_lines

LineId = tuple[str | int, ...]
"""Where a line began: upstream's by the file's digest and its number, and a patch's by its place in that patch."""


class TracedFile(NamedTuple):
    lines: list[bytes]
    ids: list[LineId]


class TracedFiles:
    """One pin's files, as the diffs that were applied so far leave them."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._files: dict[str | None, TracedFile | None] = {}

    def get(self, path: str | None) -> TracedFile | None:
        if path not in self._files and path and (file := self._read(path)):
            lines, digest = split_lines(file.data), sha256(file.data)
            self._files[path] = TracedFile(lines, [(digest, number) for number in range(len(lines))])
        return self._files.get(path)

    def before(self, diff: FileDiff) -> TracedFile:
        """The file that the diff reads. One that does not exist is empty."""
        return self.get(diff.old_path) or TracedFile([], [])

    def apply(self, patch: Patch, position: int, places: Mapping[int, int]) -> None:
        """Apply the patch's diff at `position`. `places` has the line of each hunk that is to be applied."""
        diff = patch.diffs[position]
        before = self.before(diff)
        lines, ids = list(before.lines), list(before.ids)
        edits = [
            (edit, (patch.name, position, index, run))
            for index, at in places.items()
            for run, edit in enumerate(diff.hunks[index].edits(at))
        ]
        for edit, origin in sorted(edits, reverse=True):
            lines[edit.start : edit.end] = edit.lines
            ids[edit.start : edit.end] = [(*origin, number) for number in range(len(edit.lines))]
        self._files[diff.old_path] = None
        if diff.new_path:
            self._files[diff.new_path] = TracedFile(lines, ids)
