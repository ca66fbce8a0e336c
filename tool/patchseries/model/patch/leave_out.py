"""Leave patches out of a series, as `--without` and `--until` ask. Standard library only.

A later hunk must still change the very lines that it changes in the whole series, and not a twin of them. So each
line gets a serial number, and the series is played twice side by side: whole, and without those patches.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Sequence
from itertools import count

from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError, unknown
from patchseries.model.patch.apply import Read, creates_file
from patchseries.model.patch.match import Lines, place_hunks
from patchseries.model.patch.values import FileDiff, Patch, split_lines

_NumberedLine = tuple[bytes, int]


def names_left_out(image: str, series: list[str], without: Iterable[str], until: str | None) -> list[str]:
    """The full names of the patches in `without` and of all after `until`, in the order of `series`."""
    if isinstance(without, str):
        raise UsageError("`without` is a list of patches", hint=f"pass [{without!r}]")
    named = {_full_name(image, series, typed) for typed in without}
    end = len(series) if until is None else series.index(_full_name(image, series, until)) + 1
    return [name for index, name in enumerate(series) if name in named or index >= end]


def _full_name(image: str, series: list[str], typed: str) -> str:
    """`patches/`, the pin and `.patch` may each be left off."""
    wanted = typed.strip().removeprefix("patches/")
    spellings = (wanted, f"{wanted}.patch", f"{wanted}.diff")
    found = [name for name in series if name in spellings or name.partition("/")[2] in spellings]
    if wanted in series:
        return wanted
    if len(found) > 1:
        raise UsageError(f"{typed} could be {' or '.join(found)}", hint="give the whole name")
    if not found:
        known = series if "/" in wanted else [name.partition("/")[2] for name in series]
        raise unknown(f"patch in {image}", typed, known, hint="name a patch of that series")
    return found[0]


def leave_out(patches: Sequence[Patch], left_out: Collection[str], read: Read) -> list[Patch]:
    """The other patches of one pin, with their line numbers corrected. Refuses if one needs a patch left out."""
    whole, reduced = _NumberedFiles(read), _NumberedFiles(read)
    missing_from: dict[str, list[str]] = {}
    """For each path, the patches so far that would have changed it."""
    unplaced: set[str] = set()
    """The paths where some diff did not apply, so that later line numbers say nothing."""
    kept = []
    serials = count(-1, -1)  # a file's own lines count up from 0
    for patch in patches:
        diffs = []
        for diff in patch.diffs:
            added = [[next(serials) for _ in hunk.lines] for hunk in diff.hunks]
            places_in_whole = whole.places(diff, only_once=not unplaced.isdisjoint(diff.paths))
            if places_in_whole is None:
                unplaced.update(diff.paths)
            if patch.name in left_out:
                for path in diff.paths:
                    missing_from.setdefault(path, []).append(patch.name)
            elif missing := [name for path in diff.paths for name in missing_from.get(path, [])]:
                places = reduced.places(diff, only_once=True)
                if places_in_whole is not None:
                    places = reduced.same_places(diff, whole.before(diff), places_in_whole)
                if places is None:
                    raise _needs(patch.name, list(dict.fromkeys(missing)), diff.paths[0])
                hunks = (hunk._replace(start=at) for hunk, at in zip(diff.hunks, places, strict=True))
                diffs.append(diff._replace(hunks=tuple(hunks)))
                reduced.apply(diff, places, added)
                missing_from[diff.paths[-1]] = missing
            else:
                diffs.append(diff)
                reduced.apply(diff, reduced.places(diff), added)
            whole.apply(diff, places_in_whole, added)
        kept += [] if patch.name in left_out else [patch._replace(diffs=tuple(diffs))]
    return kept


def _needs(patch: str, missing: list[str], path: str) -> SeriesError:
    return SeriesError(
        f"{patch} needs {'one of ' * (len(missing) > 1)}{', '.join(missing)}, which is left out",
        details=[f"without it, the text that it changes in {path} is not there", NOTHING_CHANGED],
        hint=f"add --without {shlex.quote(patch)}, or stop earlier with --until PATCH",
        code="patch-needed",
    )


class _NumberedFiles:
    """Files as lists of lines, where a line keeps its serial number however it is shifted."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._files: dict[str, list[_NumberedLine] | None] = {}

    def _get(self, path: str | None) -> list[_NumberedLine] | None:
        if path is not None and path not in self._files:
            file = self._read(path)
            self._files[path] = [(text, n) for n, text in enumerate(split_lines(file.data))] if file else None
        return None if path is None else self._files[path]

    def before(self, diff: FileDiff) -> list[_NumberedLine]:
        return self._get(diff.old_path) or []

    def _has_files_for(self, diff: FileDiff) -> bool:
        is_taken = diff.new_path != diff.old_path and self._get(diff.new_path) is not None
        is_emptied = diff.new_path is not None or len(self.before(diff)) == sum(len(hunk.old) for hunk in diff.hunks)
        return not is_taken and is_emptied and (creates_file(diff) or self._get(diff.old_path) is not None)

    def places(self, diff: FileDiff, *, only_once: bool = False) -> list[int] | None:
        """The line at which each hunk applies, or None if the diff does not apply."""
        lines = Lines([text for text, _ in self.before(diff)])
        places, failures = place_hunks(lines, diff.hunks, only_once=only_once)
        return None if failures or not self._has_files_for(diff) else [places[index] for index in sorted(places)]

    def same_places(self, diff: FileDiff, other: list[_NumberedLine], places: list[int]) -> list[int] | None:
        """Where the lines that the hunks read at `places` in `other` stand here, or None if some are not here."""
        lines = self.before(diff)
        index_of = {line: index for index, line in enumerate(lines)}
        found = []
        for hunk, at in zip(diff.hunks, places, strict=True):
            block = other[at : at + len(hunk.old)]
            start = index_of.get(block[0]) if block else at if other[:at] == lines[:at] else None
            if start is None or lines[start : start + len(block)] != block:
                return None
            found.append(start)
        return found if self._has_files_for(diff) else None

    def apply(self, diff: FileDiff, places: list[int] | None, serials: list[list[int]]) -> None:
        """Does nothing with a diff that has no `places`. `serials` has a number for each line of each hunk."""
        if places is None:
            return
        lines = list(self.before(diff))
        edits = [
            (edit.start, edit.end, [(text, next(unused)) for text in edit.lines])
            for hunk, at, unused in zip(diff.hunks, places, map(iter, serials), strict=True)
            for edit in hunk.edits(at)
        ]
        for start, end, new_lines in sorted(edits, reverse=True):
            lines[start:end] = new_lines
        if diff.old_path:
            self._files[diff.old_path] = None
        if diff.new_path:
            self._files[diff.new_path] = lines
