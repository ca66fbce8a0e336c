"""Where a hunk applies: at its stated line, else at the only place that matches, else nowhere."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from patchseries.model.patch.values import Edit, Hunk, to_text

_MOST_PLACES_NAMED = 6
_MOST_LINES_SCANNED = 4000


class Mismatch(Exception):
    """The hunk has no one place. `args` are the lines that say why."""


class Lines:
    """A file's lines, searchable for blocks of lines."""

    def __init__(self, lines: list[bytes]) -> None:
        self.lines = lines

    @cached_property
    def positions(self) -> dict[bytes, list[int]]:
        positions: dict[bytes, list[int]] = {}
        for number, line in enumerate(self.lines):
            positions.setdefault(line, []).append(number)
        return positions

    @cached_property
    def _text(self) -> bytes:
        return b"".join([b"\n", *self.lines])

    def has(self, block: list[bytes], at: int) -> bool:
        """Whether `block` stands at line `at`, counted from 0."""
        return 0 <= at <= len(self.lines) and self.lines[at : at + len(block)] == block

    def find(self, block: list[bytes], most: int) -> list[int]:
        """The first `most` places where `block` stands."""
        if not block:
            return list(range(min(most, len(self.lines) + 1)))
        if len(self.lines) > _MOST_LINES_SCANNED:
            rarest = block.index(min(dict.fromkeys(block), key=lambda line: len(self.positions.get(line, ()))))
            candidates = self.positions.get(block[rarest], [])
            if len(candidates) * len(block) <= max(len(self.lines) // 50, 2000):
                return list(islice((at - rarest for at in candidates if self.has(block, at - rarest)), most))
        # In a short file, or for a block of common lines, one scan of the whole text is quicker than an index.
        needle = b"".join([b"\n", *block])
        found: list[int] = []
        at, offset = -1, -1
        while len(found) < most and (match := self._text.find(needle, offset + 1)) >= 0:
            at, offset = at + self._text.count(b"\n", offset + 1, match + 1), match
            if self.has(block, at):
                found.append(at)
        return found


def place_hunk(file: Lines, hunk: Hunk, *, drift: int = 0, only_once: bool = False) -> int:
    """The line at which `hunk` applies. `drift` is how far off its line the hunk before it was."""
    old = hunk.old
    # Where both the stated line and the drifted one match, other tools disagree: so look further.
    if not only_once and file.has(old, hunk.start) and not (drift and file.has(old, hunk.start + drift)):
        at = hunk.start
    else:
        places = file.find(old, _MOST_PLACES_NAMED)
        if not places:
            raise Mismatch(*_first_difference(file, hunk))
        if len(places) > 1:
            lines = ", ".join(str(place + 1) for place in places)
            raise Mismatch(f"is for line {hunk.start + 1} and matches in several places: lines {lines}")
        at = places[0]
    if is_inserted_already(file, hunk, at, unverified=only_once):
        raise Mismatch(f"inserts lines that already stand at line {at + 1}")
    last = next((line for line in reversed(hunk.lines) if line[:1] != b"-"), b"\n")
    ends_early = not last.endswith(b"\n") and at + len(old) < len(file.lines)
    if ends_early or (at and not file.lines[at - 1].endswith(b"\n")):
        raise Mismatch(f"would join two lines near line {at + 1}: a final newline is missing")
    return at


def is_inserted_already(file: Lines, hunk: Hunk, at: int, *, unverified: bool) -> bool:
    """Whether the hunk only adds lines, and the file has them there.

    With no context on one side, such a hunk still matches after it was applied. `unverified` tests both sides anyway.
    """
    if len(hunk.lines) > len(file.lines) or any(line[:1] == b"-" for line in hunk.lines):
        return False
    old, new = hunk.old, hunk.new
    open_below = unverified or hunk.lines[-1][:1] == b"+"
    open_above = unverified or hunk.lines[0][:1] == b"+"
    return (open_below and file.has(new, at)) or (open_above and file.has(new, at + len(old) - len(new)))


def likeliest_start(file: Lines, hunk: Hunk) -> int:
    """Where the most of the hunk's old lines stand, rare ones counting more. It may lie outside the file."""
    votes: dict[int, float] = {}
    for index, line in enumerate(hunk.old):
        places = file.positions.get(line, [])
        for place in places[:200]:
            votes[place - index] = votes.get(place - index, 0) + 1 / len(places)
    return max(votes, key=lambda start: (votes[start], -abs(start - hunk.start)), default=hunk.start)


def _first_difference(file: Lines, hunk: Hunk) -> list[str]:
    """For a hunk that matches nowhere: a message's lines on what it expects, and what the file has there."""
    old, at = hunk.old, likeliest_start(file, hunk)
    index = next(i for i, line in enumerate(old) if not file.has([line], at + i))
    number = at + index
    found = file.lines[number] if 0 <= number < len(file.lines) else None
    label = f"expects at line {max(number, 0) + 1}:"
    show = repr if found and found.split() == old[index].split() else str.strip
    lines = [
        f"{label}  {show(to_text(old[index][:300])) or '(an empty line)'}",
        f"{'the file has:':<{len(label) + len('hunk 1 ')}}  "
        + ("(no such line)" if found is None else show(to_text(found[:300])) or "(an empty line)"),
    ]
    if found and found.rstrip(b"\r\n") == old[index].rstrip(b"\r\n"):
        lines.append("only the line ending differs (CRLF, LF or none)")
    elif found and found.split() == old[index].split():
        lines.append("only white space differs; an editor may have added or stripped some")
    elif hunk.new and file.find(hunk.new, 1):
        lines.append("the file already has this hunk's new text")
    return lines


def place_hunks(
    file: Lines, hunks: Sequence[Hunk], *, only_once: bool = False
) -> tuple[dict[int, int], dict[int, list[str]]]:
    """By each hunk's index: the line where it applies, or why it does not."""
    places: dict[int, int] = {}
    failures: dict[int, list[str]] = {}
    drift = 0
    for index, hunk in enumerate(hunks):
        try:
            places[index] = place_hunk(file, hunk, drift=drift, only_once=only_once)
            drift = places[index] - hunk.start
        except Mismatch as mismatch:
            failures[index] = list(mismatch.args)
    reach = changed = inserted = -1
    for index in sorted(places, key=places.__getitem__) if len(places) > 1 else ():
        at, edits = places[index], hunks[index].edits(places[index])
        # Hunks may share context, but none may change what another one reads.
        if at < changed or edits[0].start < reach or edits[0].start == inserted:
            failures[index] = [f"overlaps another hunk at line {at + 1}"]
            del places[index]
        else:
            reach, changed = at + len(hunks[index].old), edits[-1].end
            inserted = changed if edits[-1].start == changed else -1
    return places, failures


def splice(lines: Sequence[bytes], edits: Iterable[Edit]) -> bytes:
    """The file after `edits`, which must not overlap."""
    spliced = io.BytesIO()  # `join` would take 80 bytes for each line
    done = 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        spliced.writelines(lines[done : edit.start])
        spliced.writelines(edit.lines)
        done = edit.end
    spliced.writelines(lines[done:])
    return spliced.getvalue()
