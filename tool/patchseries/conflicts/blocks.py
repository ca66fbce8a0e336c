"""Conflict blocks as they stand in a file, between diff3 markers: write them, find them and settle them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from patchseries.model.patch.match import splice
from patchseries.model.patch.values import Edit, File, Patch, sha256, split_lines, to_bytes

Side = Literal["upstream", "patch", "both"]

_MARKER_SIZE = 7
_MARKER = re.compile(rb"^(?:[ \t]*(?:<{7,}|\|{7,}|>{7,}) .*|<{7}|\|{7}|={7}|>{7})\r?$", re.MULTILINE)
_LIKE_A_MARKER = re.compile(rb"(<{7,}|\|{7,}|={7,}|>{7,})(?: .*)?\r?\n?")


@dataclass(frozen=True)
class Labels:
    """The names that follow the markers."""

    upstream: str
    base: str
    patch: str


class Block(NamedTuple):
    """Three versions of the same lines: upstream's new one, the one that the patch was made for, and the patch's."""

    upstream: tuple[bytes, ...]
    base: tuple[bytes, ...]
    patch: tuple[bytes, ...]

    @property
    def key(self) -> str:
        """Equal for the same clash in any file and any release."""
        return sha256(b"\0".join(map(b"".join, self)))

    def for_merge_tool(self, labels: Labels) -> Block:
        """The block as a conflict that no merge tool settles by itself.

        Where upstream left these lines alone, a tool would take the patch's side unasked. The base is then a marker.
        """
        marker = to_bytes(f"{'|' * _MARKER_SIZE} {labels.base} had the same lines as {labels.upstream}\n")
        return self._replace(base=(marker,)) if self.upstream == self.base else self

    def take(self, side: Side) -> tuple[bytes, ...]:
        """The lines of one side, or of both with upstream's first.

        If one side only adds lines above or below the base, both means those lines beside the other side's. The base's
        lines, which that other side has rewritten, do not come back.
        """
        upstream, base, patch = self
        if side != "both":
            return upstream if side == "upstream" else patch
        if size := len(base) if upstream and patch else 0:
            if patch[:size] == base:
                return upstream + patch[size:]
            if upstream[-size:] == base:
                return upstream[:-size] + patch
            if patch[-size:] == base:
                return patch[:-size] + upstream
            if upstream[:size] == base:
                return patch + upstream[size:]
        return upstream + patch

    def render(self, labels: Labels, newline: bytes = b"\n") -> tuple[bytes, ...]:
        """The block with its markers, which are lengthened if one of its own lines could be taken for one."""
        taken = {len(like[1]) for side in self for line in side if (like := _LIKE_A_MARKER.fullmatch(line))}
        size = max(taken) + 1 if _MARKER_SIZE in taken else _MARKER_SIZE

        def marker(sign: bytes, label: str = "") -> bytes:
            return sign * size + to_bytes(label and f" {label}") + newline

        return (
            *(marker(b"<", labels.upstream), *self.upstream),
            *(marker(b"|", labels.base), *self.base),
            *(marker(b"="), *self.patch),
            marker(b">", labels.patch),
        )


class PlacedBlock(NamedTuple):
    """A block and the lines of its file that it spans, markers included, counted from 0."""

    block: Block
    start: int
    end: int


def find_blocks(file: File | None) -> list[PlacedBlock]:
    """Every whole block in a file. One may lack its base, as some merge tools leave it."""
    if not file or b"<" * _MARKER_SIZE not in file.data:
        return []
    lines, found = split_lines(file.data), []
    size, marks = 0, dict[bytes, int]()
    for number, line in enumerate(lines):
        if not (like := _LIKE_A_MARKER.fullmatch(line)):
            continue
        sign = line[:1]
        if sign == b"<" and (not marks or len(like[1]) == size):
            size, marks = len(like[1]), {sign: number}
        elif not marks or len(like[1]) != size:
            continue
        elif sign != b">" and b"=" not in marks:
            marks.setdefault(sign, number)
        elif sign == b">" and b"=" in marks:
            start, middle = marks[b"<"], marks[b"="]
            base = marks.get(b"|", middle)
            sides = lines[start + 1 : base], lines[base + 1 : middle], lines[middle + 1 : number]
            found.append(PlacedBlock(Block(*map(tuple, sides)), start, number + 1))
            marks = {}
    return found


def replace_blocks(file: File, answers: Iterable[tuple[PlacedBlock, Sequence[bytes]]]) -> File:
    """The file with each of these blocks replaced by the lines given for it."""
    edits = [Edit(placed.start, placed.end, tuple(lines)) for placed, lines in answers]
    return file._replace(data=splice(split_lines(file.data), edits))


def with_upstreams_ending(settled: File | None, upstream: File | None) -> File | None:
    """The file without the newline that upstream's last line was given only so that a marker could follow it."""
    if not (settled and upstream and (last := upstream.data.rpartition(b"\n")[2])):
        return settled
    for newline in (b"\n", b"\r\n"):
        if (b"\n" + settled.data).endswith(b"\n" + last + newline):
            return settled._replace(data=settled.data.removesuffix(newline))
    return settled


def gained_markers(before: File | None, after: File | None, patch: Patch) -> bool:
    """Whether `after` has more lines that look like markers than upstream's file and the patch's own lines explain."""
    if not after or not (found := _MARKER.findall(after.data)):
        return False
    added = (line[1:] for diff in patch.diffs for hunk in diff.hunks for line in hunk.lines if line[:1] == b"+")
    own = _MARKER.findall(b"".join(added))
    inherited = _MARKER.findall(before.data) if before else []
    return any(found.count(line) > inherited.count(line) + own.count(line) for line in found)
