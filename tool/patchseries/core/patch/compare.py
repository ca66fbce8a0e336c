"""What differs between two revisions of a patch, leaving out line numbers and context."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patchseries.core.patch.align import align, edits_between
from patchseries.core.patch.model import Patch, to_text
from patchseries.core.syntax.lines import indent_of


class Comparison(NamedTuple):
    files_left: list[str]
    files_entered: list[str]
    lines: list[str]
    """A diff of the patch's own `+` and `-` lines: each begins with `+ ` or `- `."""
    reindented: bool
    header_changed: bool


def compare(old: Patch, new: Patch) -> Comparison:
    before, after = substance(old), substance(new)
    keys = [key for key, _ in before], [key for key, _ in after]
    lines = []
    growth = 0
    for edit in edits_between(*keys):
        added = after[edit.start + growth :][: len(edit.lines)]
        lines += [f"- {_shown(line)}" for _, line in before[edit.start : edit.end]]
        lines += [f"+ {_shown(line)}" for _, line in added]
        growth += len(edit.lines) - (edit.end - edit.start)
    if sorted(_runs(old)) == sorted(_runs(new)):
        lines = []  # the same changes, in the order of their new files
    return Comparison(
        [path for path in old.paths if path not in new.paths],
        [path for path in new.paths if path not in old.paths],
        lines,
        not lines and sorted(line for _, line in before) != sorted(line for _, line in after),
        old.header.split() != new.header.split(),
    )


def substance(patch: Patch) -> list[tuple[bytes, bytes]]:
    """Each changed line: in a form that compares equal when its whole run is re-indented, and as written."""
    return [pair for run in _runs_as_written(patch) for pair in zip(_dedented(run), run, strict=True)]


def moved_in_order(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """The fewest names whose moving explains the new order of those that both have."""
    before, after = ([name.encode() for name in a if name in b] for a, b in ((old, set(new)), (new, set(old))))
    stayed = {after[j] for _, j in align(before, after)}
    return [name.decode() for name in after if name not in stayed]


def _runs(patch: Patch) -> list[list[bytes]]:
    return list(map(_dedented, _runs_as_written(patch)))


def _runs_as_written(patch: Patch) -> Iterator[list[bytes]]:
    for diff in patch.diffs:
        if not diff.old_path or not diff.new_path:
            yield [b"*(creates the file)" if diff.new_path else b"*(deletes the file)"]
        if diff.new_path and diff.executable is not None and (diff.old_path or diff.executable):
            yield [b"*(makes it executable)" if diff.executable else b"*(makes it not executable)"]
        for hunk in diff.hunks:
            old = hunk.old
            for edit in hunk.edits(0):
                yield [*(b"-" + line for line in old[edit.start : edit.end]), *(b"+" + line for line in edit.lines)]


def _dedented(run: list[bytes]) -> list[bytes]:
    depth = min((len(indent_of(line[1:])) for line in run if line[1:].strip()), default=0)
    return [line[:1] + line[1 + depth :] if line[1:].strip() else line for line in run]


def _shown(line: bytes) -> str:
    return to_text(line).removeprefix("*").rstrip("\n")
