"""Leave patches out of a series, as `--without` and `--until` ask. Standard library only.

A later hunk must still change the very lines that it changes in the whole series, and not a twin of them. So the
series is played twice side by side, with its lines traced: whole, and without those patches.
"""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from patchseries.errors import NOTHING_CHANGED, SeriesError, UsageError
from patchseries.model.patch.apply import Read, creates_file
from patchseries.model.patch.match import Lines, place_hunks
from patchseries.model.patch.traced import TracedFile, TracedFiles
from patchseries.model.patch.values import FileDiff, Patch
from patchseries.model.series_file import find_patch


def names_left_out(image: str, series: list[str], without: Iterable[str], until: str | None) -> list[str]:
    """The full names of the patches in `without` and of all after `until`, in the order of `series`."""
    if isinstance(without, str):
        raise UsageError("`without` is a list of patches", hint=f"pass [{without!r}]")
    full_name = partial(find_patch, names=series, kind=f"patch in {image}", hint="name a patch of that series")
    named = set(map(full_name, without))
    end = len(series) if until is None else series.index(full_name(until)) + 1
    return [name for index, name in enumerate(series) if name in named or index >= end]


def leave_out(patches: Sequence[Patch], left_out: Collection[str], read: Read) -> list[Patch]:
    """The other patches of one pin, with their line numbers corrected. Refuses if one needs a patch left out."""
    whole, reduced = TracedFiles(read), TracedFiles(read)
    missing_from: dict[str, list[str]] = {}
    """For each path, the patches so far that would have changed it."""
    unplaced: set[str] = set()
    """The paths where some diff did not apply, so that later line numbers say nothing."""
    kept = []
    for patch in patches:
        diffs = []
        for position, diff in enumerate(patch.diffs):
            places_in_whole = _places(whole, diff, only_once=not unplaced.isdisjoint(diff.paths))
            if patch.name in left_out:
                places = None
                for path in diff.paths:
                    missing_from.setdefault(path, []).append(patch.name)
            elif missing := [name for path in diff.paths for name in missing_from.get(path, [])]:
                if places_in_whole is None:
                    places = _places(reduced, diff, only_once=True)
                else:
                    places = _same_places(reduced, diff, whole.before(diff), places_in_whole)
                if places is None:
                    raise _needs(patch.name, list(dict.fromkeys(missing)), diff.paths[0])
                hunks = (hunk._replace(start=places[index]) for index, hunk in enumerate(diff.hunks))
                diffs.append(diff._replace(hunks=tuple(hunks)))
                missing_from[diff.paths[-1]] = missing
            else:
                places = _places(reduced, diff)
                diffs.append(diff)
            if places is not None:
                reduced.apply(patch, position, places)
            if places_in_whole is None:
                unplaced.update(diff.paths)
            else:
                whole.apply(patch, position, places_in_whole)
        kept += [] if patch.name in left_out else [patch._replace(diffs=tuple(diffs))]
    return kept


def _needs(patch: str, missing: list[str], path: str) -> SeriesError:
    return SeriesError(
        f"{patch} needs {'one of ' * (len(missing) > 1)}{', '.join(missing)}, which is left out",
        details=[f"without it, the text that it changes in {path} is not there", NOTHING_CHANGED],
        hint=f"add --without {shlex.quote(patch)}, or stop earlier with --until PATCH",
        code="patch-needed",
    )


def _has_files_for(files: TracedFiles, diff: FileDiff) -> bool:
    is_taken = diff.new_path != diff.old_path and files.get(diff.new_path) is not None
    is_emptied = diff.new_path is not None or len(files.before(diff).lines) == sum(len(x.old) for x in diff.hunks)
    return not is_taken and is_emptied and (creates_file(diff) or files.get(diff.old_path) is not None)


def _places(files: TracedFiles, diff: FileDiff, *, only_once: bool = False) -> dict[int, int] | None:
    """The line at which each hunk applies, or None if the diff does not apply."""
    places, failures = place_hunks(Lines(files.before(diff).lines), diff.hunks, only_once=only_once)
    return None if failures or not _has_files_for(files, diff) else places


def _same_places(files: TracedFiles, diff: FileDiff, other: TracedFile, at: dict[int, int]) -> dict[int, int] | None:
    """Where the lines that the hunks read `at` those places in `other` stand here, or None if some are not here."""
    ids = files.before(diff).ids
    row_of = {line_id: row for row, line_id in enumerate(ids)}
    found = {}
    for index, row in at.items():
        block = other.ids[row : row + len(diff.hunks[index].old)]
        start = row_of.get(block[0]) if block else row if other.ids[:row] == ids[:row] else None
        if start is None or ids[start : start + len(block)] != block:
            return None
        found[index] = start
    return found if _has_files_for(files, diff) else None
