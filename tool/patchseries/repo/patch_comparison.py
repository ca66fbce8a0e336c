"""What differs between two revisions of a patch, leaving out line numbers and context."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import basename
from typing import NamedTuple

from patchseries.languages.lines import indent_of
from patchseries.model.patch.align import align
from patchseries.model.patch.values import FileDiff, Patch, to_text


@dataclass(frozen=True)
class FileLines:
    """How a patch's changes to one file differ from what they were."""

    path: str
    lines: list[str]
    """A diff of the patch's own `+` and `-` lines for this file: each begins with `+ ` or `- `."""


class Comparison(NamedTuple):
    """How a revision of a patch differs from an older one."""

    files_left: list[str]
    files_entered: list[str]
    files: list[FileLines]
    reindented: list[FileLines]
    """The lines that differ only in the indentation of their whole run."""
    header_changed: bool


class _Line(NamedTuple):
    key: bytes
    """A form that compares equal when the line's whole run is re-indented."""
    written: bytes
    path: str


def compare(old: Patch, new: Patch) -> Comparison:
    """Compare the lines that two revisions add and remove. `placement` compares where they do so."""
    before, after = _lines(old), _lines(new)
    by_path: dict[str, list[str]] = {}
    reindented: list[tuple[_Line, _Line]] = []
    # A file that both revisions touch is compared with itself. The others are compared together, since an edit
    # that followed its code into another file has not changed; those of one name, which most likely moved, go first.
    shared = {x.path for x in before} & {x.path for x in after}
    groups = [[[x for x in side if x.path == path] for side in (before, after)] for path in shared]
    rest = [[x for x in side if x.path not in shared] for side in (before, after)]
    moved = {basename(x.path) for x in rest[0]} & {basename(x.path) for x in rest[1]}
    groups += [[[x for x in side if basename(x.path) == name] for side in rest] for name in sorted(moved)]
    groups.append([[x for x in side if basename(x.path) not in moved] for side in rest])
    for old_lines, new_lines in groups:
        pairs = align([x.key for x in old_lines], [x.key for x in new_lines])
        top = left = 0
        for i, j in [*pairs, (len(old_lines), len(new_lines))]:
            for sign, lines in (("-", old_lines[top:i]), ("+", new_lines[left:j])):
                for line in lines:
                    by_path.setdefault(line.path, []).append(f"{sign} {_shown(line.written)}")
            top, left = i + 1, j + 1
        reindented += [(old_lines[i], new_lines[j]) for i, j in pairs]
    if sorted(_runs(old)) == sorted(_runs(new)) and _marks(before, shared) == _marks(after, shared):
        # The same changes in another order or file. Whether that matters is for `placement` to say.
        by_path = {}
        if Counter(x.written for x in before) != Counter(x.written for x in after):
            reindented = _paired_by_key(before, after)
    return Comparison(
        [path for path in old.paths if path not in new.paths],
        [path for path in new.paths if path not in old.paths],
        [FileLines(path, by_path[path]) for path in dict.fromkeys([*old.paths, *new.paths]) if path in by_path],
        _reindented_lines(reindented),
        old.header.split() != new.header.split(),
    )


def substance(patch: Patch) -> list[bytes]:
    """The patch's changed lines, in a form that compares equal when a whole run of them is re-indented."""
    return [line.key for line in _lines(patch)]


def moved_in_order(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """The fewest names whose moving explains the new order of those that both have."""
    before, after = ([name.encode() for name in a if name in b] for a, b in ((old, set(new)), (new, set(old))))
    stayed = {after[j] for _, j in align(before, after)}
    return [name.decode() for name in after if name not in stayed]


def _paired_by_key(before: list[_Line], after: list[_Line]) -> list[tuple[_Line, _Line]]:
    """Each line with its like, where both revisions have the same lines in another order."""
    old, new = (sorted(side, key=lambda line: (line.key, len(line.written))) for side in (before, after))
    return list(zip(old, new, strict=True))


def _reindented_lines(pairs: list[tuple[_Line, _Line]]) -> list[FileLines]:
    by_path: dict[str, tuple[list[str], list[str]]] = {}
    for old, new in (pair for pair in pairs if pair[0].written != pair[1].written):
        removed, added = by_path.setdefault(new.path, ([], []))
        removed.append(f"- {_shown(old.written)}")
        added.append(f"+ {_shown(new.written)}")
    return [FileLines(path, removed + added) for path, (removed, added) in by_path.items()]


def _lines(patch: Patch) -> list[_Line]:
    return [
        _Line(key, line, diff.paths[-1])
        for diff in patch.diffs
        for run in _runs_as_written(diff)
        for key, line in zip(_dedented(run), run, strict=True)
    ]


def _marks(lines: list[_Line], paths: set[str]) -> set[_Line]:
    """The lines that say that one of these files is created or deleted, or changes its mode."""
    return {line for line in lines if line.written.startswith(b"*") and line.path in paths}


def _runs(patch: Patch) -> list[list[bytes]]:
    """The changed lines of each edit, less their common indentation."""
    return [_dedented(run) for diff in patch.diffs for run in _runs_as_written(diff)]


def _runs_as_written(diff: FileDiff) -> Iterator[list[bytes]]:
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
