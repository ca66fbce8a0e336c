"""The values that flow through the tool. Content is always bytes; only paths are text."""

from __future__ import annotations

import hashlib
import io
import re
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

_MANY_LINES = 200_000
_SHORT_LINE = 12
_MOST_SHARED_LINES = 1 << 16
_PLUS, _MINUS = b"+-"
_SWAPPED = bytes.maketrans(b"+-", b"-+")


class File(NamedTuple):
    data: bytes
    executable: bool = False


Changes = dict[str, File | None]
"""What becomes of each path; None deletes it."""


class Edit(NamedTuple):
    """Replace a file's lines[start:end] with `lines`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


class Hunk(NamedTuple):
    start: int
    """Where the old text is said to begin, counted from 0."""
    lines: tuple[bytes, ...]
    """Each begins with a space, `-` or `+`, and keeps its own line ending, if it has one."""
    heading: bytes = b""

    @property
    def old(self) -> list[bytes]:
        return _without_signs([line for line in self.lines if line[0] != _PLUS])

    @property
    def new(self) -> list[bytes]:
        return _without_signs([line for line in self.lines if line[0] != _MINUS])

    def edits(self, at: int) -> list[Edit]:
        """Each run of changed lines, given that the old text begins at `at`."""
        edits = []
        added_above = 0
        for run in re.finditer(rb"[-+]+", signs_of(self.lines)):
            added = _without_signs([line for line in self.lines[run.start() : run.end()] if line[0] == _PLUS])
            start = at + run.start() - added_above
            edits.append(Edit(start, start + len(run[0]) - len(added), tuple(added)))
            added_above += len(added)
        return edits


def reversed_hunks(hunks: Iterable[Hunk]) -> list[Hunk]:
    """The hunks that undo those of one file."""
    turned, growth = [], 0
    for hunk in hunks:
        lines = tuple(line[:1].translate(_SWAPPED) + line[1:] for line in hunk.lines)
        turned.append(hunk._replace(start=hunk.start + growth, lines=lines))
        growth += len(hunk.new) - len(hunk.old)
    return turned


def signs_of(lines: Iterable[bytes]) -> bytes:
    """The first byte of each line. Searching these is far quicker than a loop over a long hunk."""
    return bytes(map(itemgetter(0), lines))


def _without_signs(lines: list[bytes]) -> list[bytes]:
    if len(lines) > _MANY_LINES:
        return _sharing_equal_lines(map(itemgetter(slice(1, None)), lines))
    return [line[1:] for line in lines]


def _sharing_equal_lines(lines: Iterable[bytes]) -> list[bytes]:
    """A short line takes many times its length in memory, and millions of short lines must repeat."""
    known: dict[bytes, bytes] = {}
    return [known.setdefault(x, x) if len(x) < _SHORT_LINE and len(known) < _MOST_SHARED_LINES else x for x in lines]


class FileDiff(NamedTuple):
    old_path: str | None
    """None for a new file."""
    new_path: str | None
    """None for a deleted file."""
    hunks: tuple[Hunk, ...] = ()
    executable: bool | None = None
    """The mode to set (of a deleted file: the mode it had); None leaves it alone."""

    @property
    def paths(self) -> list[str]:
        return [path for path in dict.fromkeys((self.old_path, self.new_path)) if path]


class Patch(NamedTuple):
    name: str
    """Its path under patches/, as a series file spells it."""
    header: bytes
    diffs: tuple[FileDiff, ...]

    @property
    def pin(self) -> str:
        return pin_of(self.name)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for diff in self.diffs for path in diff.paths))


def pin_of(patch_name: str) -> str:
    return patch_name.partition("/")[0]


def without_pin(patch_name: str) -> str:
    """What is left of a name when a fork or a join gives the patch another pin."""
    return patch_name.partition("/")[2]


def split_lines(data: bytes) -> list[bytes]:
    """Split at line feeds alone, as patch tools do; `splitlines` also splits at a bare CR."""
    if len(data) > _MANY_LINES and data.count(b"\n") > _MANY_LINES:
        return _sharing_equal_lines(io.BytesIO(data))
    return io.BytesIO(data).readlines()


def lines_in(file: File | None) -> list[bytes]:
    """A file that does not exist has none."""
    return split_lines(file.data) if file else []


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest_of(file: File | None) -> str | None:
    return sha256(file.data) if file else None


def fingerprint(digests: dict[str, str | None]) -> str:
    """A short name for the content of some files, the same on every host."""
    listing = "".join(f"{path}\0{digest}\n" for path, digest in sorted(digests.items()))
    return sha256(to_bytes(listing))[:16]


def to_text(data: bytes) -> str:
    """Decode so that `to_bytes` gives the same bytes back, whatever they are."""
    return data.decode("utf-8", "surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
