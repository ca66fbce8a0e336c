"""Edits to a real release whose right fate in a later one follows from counting alone."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

MARK = b"series-benchmark"
KINDS = {"line": 1, "block": 3, "insertion": 2}
"""How many neighbouring non-blank lines identify each kind of edit."""
SUFFIXES = (".py", ".cu", ".cuh", ".h")
_MOST_DRAWN = 300_000
Files = dict[str, bytes]


class Case(NamedTuple):
    kind: str
    truth: str
    """`carry`: the lines stand once in the new release. `gone` and `twin`: the move must stop."""
    path: str
    edited: bytes
    keys: list[bytes]
    belongs_in: str | None

    def is_made_in(self, changed: Files) -> bool:
        """Whether these files hold the edit at its one right place, and nowhere else."""
        marked = {path: data for path, data in changed.items() if MARK in data}
        if list(marked) != [self.belongs_in]:
            return False
        lines = [line.strip() for line in marked[self.belongs_in].splitlines() if line.strip()]
        rows = [row for row, line in enumerate(lines) if MARK in line]
        if self.kind == "insertion":
            return len(rows) == 1 and lines[rows[0] - 1 : rows[0] + 2 : 2] == self.keys
        return [lines[row].removesuffix(_comment(self.path)).strip() for row in rows] == self.keys


class Release:
    def __init__(self, files: Files) -> None:
        self.files = files
        self.keys = {path: [line.strip() for line in data.split(b"\n") if line.strip()] for path, data in files.items()}
        self._places = defaultdict(list)
        for path, keys in self.keys.items():
            for at, key in enumerate(keys):
                self._places[key].append((path, at))

    def find(self, block: list[bytes], most: int | None = None) -> list[tuple[str, int]]:
        rarest = min(range(len(block)), key=lambda offset: len(self._places[block[offset]]))
        starts = ((path, at - rarest) for path, at in self._places[block[rarest]])
        return list(islice(((path, at) for path, at in starts if self.keys[path][at : at + len(block)] == block), most))

    def context(self, path: str, at: int, size: int) -> tuple[bytes, ...]:
        return tuple(self.keys[path][max(at - 3, 0) : at + size + 3])


def sample(old: Release, new: Release, kind: str, quota: dict[str, int], seed: int) -> Iterator[Case]:
    """Draw lines evenly from the files that upstream changed, until each truth has its quota or they run out."""
    changed = [path for path, data in sorted(old.files.items()) if new.files.get(path) != data]
    spots = [(path, at) for path in changed for at in range(len(old.keys[path]) - KINDS[kind] + 1)]
    random.Random(f"{seed} {kind}").shuffle(spots)
    left = dict(quota)
    for path, at in spots[:_MOST_DRAWN]:
        keys = old.keys[path][at : at + KINDS[kind]]
        if not any(left.values()):
            return
        if len(old.find(keys, 2)) == 1 and left.get(truth := _truth(new, kind, path, keys)):
            edited = _edit(old.files[path], new.files.get(path, b""), kind, path, at)
            if edited:
                left[truth] -= 1
                yield Case(kind, truth, path, edited, keys, new.find(keys)[0][0] if truth == "carry" else None)


def _truth(new: Release, kind: str, path: str, keys: list[bytes]) -> str:
    places = new.find(keys)
    if len(places) == 1:
        return "carry"
    if not places:  # an insertion that keeps one neighbour has no fate that counting can tell
        return "" if kind == "insertion" and any(new.find([key], 1) for key in keys) else "gone"
    contexts = {new.context(*place, len(keys)) for place in places}
    return "twin" if len(contexts) == 1 and all(other != path for other, _ in places) else ""


def _edit(data: bytes, successor: bytes, kind: str, path: str, at: int) -> bytes | None:
    """None where upstream left the hunk's context alone, since then every tool succeeds."""
    lines = data.split(b"\n")
    rows = [row for row, line in enumerate(lines) if line.strip()][at : at + KINDS[kind]]
    if kind == "block" and rows[-1] - rows[0] >= len(rows):
        return None  # a blank line would make two edits of it
    first, last = (rows[1], rows[1] - 1) if kind == "insertion" else (rows[0], rows[-1])
    if b"\n%s\n" % b"\n".join(lines[max(first - 3, 0) : last + 4]) in b"\n" + successor + b"\n" or b"\r" in data:
        return None
    if kind == "insertion":
        lines.insert(first, lines[first].removesuffix(lines[first].lstrip()) + _comment(path))
    else:
        for row in rows:
            lines[row] += b"  " + _comment(path)
    return b"\n".join(lines)


def _comment(path: str) -> bytes:
    return (b"# " if path.endswith(".py") else b"// ") + MARK
