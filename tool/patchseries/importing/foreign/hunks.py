"""Read and place the hunks of a foreign diff: recounted, reversed, told apart by order, or with fuzz."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from patchseries.errors import SeriesError, counted
from patchseries.importing.foreign.headings import Definitions
from patchseries.model.patch.align import align
from patchseries.model.patch.diff import CONTEXT
from patchseries.model.patch.hunk_text import Miscounted, hunk_from_body, read_hunk
from patchseries.model.patch.match import Lines, Mismatch, is_inserted_already, place_hunk, place_hunks, splice
from patchseries.model.patch.sections import RawHunk, Section, stated_counts
from patchseries.model.patch.unreadable import Unreadable
from patchseries.model.patch.values import Hunk, reversed_hunks, signs_of, to_text

_DEFINITION = re.compile(rb"\s*(?:async def|def|class) \w+")
_IF_MEANT = "if that line is meant, correct the number in the hunk's `@@` line"

_IF_ON_THE_SERIES = "if it was made on top of the series, make it again with git, `diff -p` or more context"


class Placed(NamedTuple):
    data: bytes
    """The file after the hunks that found their place."""
    failures: list[str]
    """Why the others did not."""
    notes: list[str]


class Upstream(NamedTuple):
    """A file as it was before the series changed it."""

    lines: Lines
    is_base: bool
    """Whether the diff's `index` line shows that it was made for this."""


def read_loosely(raws: list[RawHunk], file: Lines, name: str, *, reverse: bool) -> tuple[list[Hunk], bool]:
    """The hunks, and whether any had to be recounted against `file`."""
    hunks, recounted = [], {}
    for index, raw in enumerate(raws):
        try:
            hunks.append(read_hunk(raw, name))
        except Miscounted:
            hunks.append(_recounted(raw, file, f"{name}, line {raw.line_number}", reverse))
            recounted[index] = hunks[-1].start
    hunks = reversed_hunks(hunks) if reverse else hunks
    return [hunk._replace(start=recounted.get(i, hunk.start)) for i, hunk in enumerate(hunks)], bool(recounted)


def _recounted(raw: RawHunk, file: Lines, where: str, reverse: bool) -> Hunk:
    """Read a hunk without its counts, and place it at its only match.

    Every line counts but the blank ones at the end: to take some for prose could lose a change.
    """
    body = list(raw.body)
    while body and not body[-1].strip(b"\r\n"):
        body.pop()
    heading = raw.at_line[2:].rpartition(b"@@")[2].strip()
    hunk = hunk_from_body(0, [line if line.strip(b"\r\n") else b" " + line for line in body], heading, where)
    sought = hunk.new if reverse else hunk.old
    places = file.find(sought, 2)
    if len(places) != 1:
        raise Unreadable(
            f"{where}: the hunk's counts are wrong or missing, and "
            + ("it matches in more than one way" if places else "its lines do not match the file"),
            hint="correct its `@@` line and its lines' first characters; --from names another release",
        )
    stated = stated_counts(raw.at_line)
    is_open = hunk.lines[-1][:1] in b"+-" and (not sought or places[0] + len(sought) < len(file.lines))
    if stated and is_open and len(hunk.new) < stated[1]:
        raise _cut_short(where)
    return hunk._replace(start=places[0])


def refuse_cut_short(last: Section, name: str) -> None:
    """Refuse a diff from git whose last hunk lacks more than some context. Recounting would lose the rest of it."""
    if not (last.old_blob and last.hunks and (stated := stated_counts(last.hunks[-1].at_line))):
        return
    signs = signs_of(last.hunks[-1].body)
    lacks_old, lacks_new = (count - len(signs) + signs.count(other) for count, other in zip(stated, b"+-", strict=True))
    if min(lacks_old, lacks_new) > 0 and (lacks_old != lacks_new or lacks_old > CONTEXT):
        raise _cut_short(f"{name}, line {last.hunks[-1].line_number}")


def _cut_short(where: str) -> SeriesError:
    hint = "fetch or make the diff again; if it is whole, correct its counts"
    return Unreadable(f"{where}: the hunk looks cut short", hint=hint)


def has_initial_tabs(hunks: Sequence[Hunk], file: Lines) -> bool:
    """Whether the hunks only add lines that begin with a tab, to a file with no such line. `diff -T` adds that tab."""
    starts = {line[:2] for hunk in hunks for line in hunk.lines}
    return starts - {b"+\n"} == {b"+\t"} and not any(line.startswith(b"\t") for line in file.lines)


def place_loosely(file: Lines, hunks: Sequence[Hunk], path: str, fuzz: int, upstream: Upstream | None = None) -> Placed:
    """Apply the hunks to the file at `path`, ignoring up to `fuzz` outer context lines of those that match nowhere."""
    notes, doubts = [], {}
    hunks = list(hunks)
    for index, hunk in enumerate(hunks):
        if fuzz and not file.find(hunk.old, 1):
            try:
                hunks[index], at, level = _with_fuzz(file, hunk, fuzz)
            except Mismatch as mismatch:
                doubts[index] = list(mismatch.args)
            else:
                notes.append(f"hunk {index + 1} of {path} {_landing(file, hunk, hunks[index], at, level)}")
    ordered = _placed_by_order(file, hunks)
    places, failures = place_hunks(file, hunks) if ordered is None else (ordered, {})
    if ordered:
        notes.append(f"told equal hunks of {path} apart by their order")
    definitions = Definitions(path, file.lines)
    for index in places:
        if _has_result_elsewhere(file, hunks[index]):
            failures[index] = [
                f"matches only at line {places[index] + 1}, and the file has its new text elsewhere",
                _IF_MEANT,
            ]
        elif _repeats_an_insertion(file, hunks[index], places[index]):
            failures[index] = [f"inserts lines that already stand near line {places[index] + 1}"]
        elif definitions.contradict(hunks[index], places[index]) and not _is_heading_added(hunks, index):
            failures[index] = [
                f"matches at line {places[index] + 1}, outside `{to_text(hunks[index].heading)}`, which it names",
                "correct the number in the hunk's `@@` line; if that place is meant, delete the name after the `@@`",
            ]
    for index, doubt in _twin_doubts(file, hunks, places, upstream.lines) if upstream else ():
        hunk, is_on_its_line = hunks[index], places[index] == hunks[index].start
        may_be_on_the_series = is_on_its_line and upstream and not upstream.is_base
        if upstream and may_be_on_the_series and Definitions(path, upstream.lines.lines).contradict(hunk, hunk.start):
            continue  # its heading shows that it was not made for the pin
        failures[index] = [
            doubt,
            "name the release that it was made for with --from, even if that is the pin's",
            _IF_ON_THE_SERIES if is_on_its_line else _IF_MEANT,
        ]
    reasons = []
    for index, (first, *rest) in sorted(failures.items()):
        reasons += [f"hunk {index + 1} {first}", *rest, *doubts.get(index, ())]
    data = splice(file.lines, (edit for index, at in places.items() for edit in hunks[index].edits(at)))
    return Placed(data, reasons, notes)


def _is_heading_added(hunks: Sequence[Hunk], index: int) -> bool:
    """A reversed diff's headings are those of the file that it makes, where an earlier hunk may define the name."""
    added = (line[1:].strip() for hunk in hunks[:index] for line in hunk.lines if line[:1] == b"+")
    return any(line.startswith(hunks[index].heading) for line in added)


def _twin_doubts(
    file: Lines, hunks: Sequence[Hunk], places: dict[int, int], upstream: Lines
) -> Iterator[tuple[int, str]]:
    """Each hunk that the series may have sent to a twin, by changing or shifting the code that it was made for."""
    kept = set(align(upstream.lines, file.lines))
    for index, at in places.items():
        old, stated = hunks[index].old, hunks[index].start
        if old and upstream.has(old, stated):
            if kept.isdisjoint((stated + n, at + n) for n in range(len(old))):
                yield index, f"matches at line {at + 1}, but fits other code without the series"
        elif at != stated:
            count = len(file.find(old, len(file.lines)))
            if len(upstream.find(old, count + 1)) > count:
                yield index, f"matches at line {at + 1}, but also fits other code without the series"


def _placed_by_order(file: Lines, hunks: Sequence[Hunk]) -> dict[int, int] | None:
    """Each hunk's line, if some have equal old text that stands exactly as often, and all then keep their order."""
    equal: dict[tuple[bytes, ...], list[int]] = {}
    for index, hunk in enumerate(hunks):
        equal.setdefault(tuple(hunk.old), []).append(index)
    if len(equal) == len(hunks) or all(file.has(hunk.old, hunk.start) for hunk in hunks):
        return None
    places: dict[int, int] = {}
    for old, indexes in equal.items():
        found = file.find(list(old), len(indexes) + 1)
        if len(found) != len(indexes):
            if not all(file.has(list(old), hunks[index].start) for index in indexes):
                return None
            found = [hunks[index].start for index in indexes]
        places |= dict(zip(indexes, found, strict=True))
    checked, failures = place_hunks(file, [hunk._replace(start=places[index]) for index, hunk in enumerate(hunks)])
    is_in_order = all(places[a] < places[b] for a, b in pairwise(sorted(places, key=lambda i: hunks[i].start)))
    return checked if is_in_order and not failures else None


def _with_fuzz(file: Lines, hunk: Hunk, most: int) -> tuple[Hunk, int, int]:
    """The hunk less as few outer context lines as let it match, its one place, and how many lines that took."""
    above, below = _context_length(hunk.lines), _context_length(hunk.lines[::-1])
    for level in range(1, min(most, max(above, below)) + 1):
        top, bottom = min(level, above), min(level, below)
        trimmed = Hunk(hunk.start + top, hunk.lines[top : len(hunk.lines) - bottom], hunk.heading)
        if not any(line.strip() for line in trimmed.old):
            break
        if file.find(trimmed.old, 1):
            try:
                at = place_hunk(file, trimmed, only_once=True)
            except Mismatch as mismatch:
                raise Mismatch(f"with fuzz {level}, it {mismatch.args[0]}") from None
            if _adds_what_stands_nearby(file, hunk, at - top):
                raise Mismatch(f"with fuzz {level}, it would add lines that already stand near line {at + 1}")
            return trimmed, at, level
    raise Mismatch(f"it matches nowhere with fuzz {most} either")


def _adds_what_stands_nearby(file: Lines, hunk: Hunk, at: int) -> bool:
    """Whether the context may differ because the file has the hunk's new lines already, a little above or below."""

    def without_blanks(lines: Sequence[bytes]) -> list[bytes]:
        return [line for line in lines if line.strip()]

    reach, old = len(hunk.lines), Lines(without_blanks(hunk.old))
    nearby = Lines(without_blanks(file.lines[max(at - reach, 0) : at + 2 * reach]))
    inserted = [without_blanks(edit.lines) for edit in hunk.edits(0) if edit.start == edit.end]
    return any(block and nearby.find(block, 1) and not old.find(block, 1) for block in inserted)


def _context_length(lines: Sequence[bytes]) -> int:
    return sum(1 for _ in takewhile(lambda line: line[:1] == b" ", lines))


def _landing(file: Lines, hunk: Hunk, trimmed: Hunk, at: int, level: int) -> str:
    """Where a hunk landed, and which of its context lines were not there."""
    first_change = trimmed.edits(at)[0].start
    heading = next(filter(None, map(_DEFINITION.match, reversed(file.lines[:first_change]))), None)
    start = at - (trimmed.start - hunk.start)
    ignored = [to_text(line).strip() for i, line in enumerate(hunk.old) if not file.has([line], start + i)]
    return (
        f"landed at line {first_change + 1}{f', below `{to_text(heading[0]).strip()}`,' if heading else ''} "
        f"with fuzz {level}; ignored {counted(len(ignored), 'context line')}: "
        + ", ".join(f"`{line[:80]}`" for line in ignored)
    )


def _has_result_elsewhere(file: Lines, hunk: Hunk) -> bool:
    """Whether the hunk is off its line while its new text stands elsewhere. It may then have found only a twin."""
    if file.has(hunk.old, hunk.start) or not hunk.new or not (found := file.find(hunk.old, 1)):
        return False
    return any(at + len(hunk.new) <= found[0] or at >= found[0] + len(hunk.old) for at in file.find(hunk.new, 3)) and (
        file.has(hunk.new, hunk.start) or len(hunk.new) > 2
    )


def _repeats_an_insertion(file: Lines, hunk: Hunk, at: int) -> bool:
    """Whether the hunk was applied here already. It still matches if the lines that it adds repeat its context."""
    is_present = is_inserted_already(file, hunk, at, unverified=True)
    return is_present and any(line.strip() for line in set(hunk.new) - set(hunk.old))
