"""Show a conflicting patch in the files themselves: what could be carried is applied, and the rest is marked."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from patchseries.conflicts.blocks import Block, Labels, PlacedBlock, find_blocks
from patchseries.model.patch.align import align
from patchseries.model.patch.diff import renames_in
from patchseries.model.patch.match import splice
from patchseries.model.patch.values import Changes, Edit, File, Patch, lines_in, split_lines
from patchseries.model.tree import Patched
from patchseries.rebase.carry import Carried
from patchseries.rebase.decision import Decision
from patchseries.rebase.diagnosis import likely_places
from patchseries.rebase.fit import Misfit, blank_run, fit

_CONTEXT = 3
"""Lines shown around an edit whose file is gone. Blocks that are no further apart than this are joined, as in git."""
_LARGEST_REWRITE = 4
"""How many times longer than the lines that an edit removes a changed place may be, and still stand against them."""

Origin = tuple[str, int | None]
"""The path and line by which a `Conflict` names an edit or a file."""


class Draft(NamedTuple):
    """The files as a person is first shown them."""

    files: Changes
    origins: dict[str, list[Origin]]
    """By the key of each block, the conflicts that it shows."""
    removable: list[str]
    """Files that one side does not have. One that is left blank is deleted."""
    stubs: dict[str, File | None]
    """Files whose blocks hold only fragments, because the code has no place upstream. The value is the whole file as
    the patch had it, or None if that cannot be restored."""

    def blocks_in(self, path: str) -> list[PlacedBlock]:
        return [placed for placed in find_blocks(self.files.get(path)) if placed.block.key in self.origins]

    def unless_blank(self, path: str, file: File | None) -> File | None:
        return None if file and path in self.removable and not file.data.strip() else file


class _Region(NamedTuple):
    """Lines of a new file that become a block."""

    start: int
    end: int
    base: Sequence[bytes]
    patch: Sequence[bytes]
    origins: list[Origin]


def package_that_shadows(tree: Patched, path: str) -> str | None:
    """The `__init__.py` that Python would import instead of a module at `path`."""
    package = f"{path.removesuffix('.py')}/__init__.py"
    return package if path.endswith(".py") and tree.get(package) else None


def draft_of(
    patch: Patch,
    carried: Carried,
    old: Patched,
    new: Patched,
    labels: Labels,
    is_suspect: Callable[[str, range], bool] | None = None,
) -> Draft:
    """Mark each edit and file of `carried` that has trouble.

    `is_suspect` picks edits that were carried, by their file and their line numbers in the result, to mark as well.
    """
    return _Drafter(patch, carried, old, new, labels).draft(is_suspect)


class _Drafter:
    """Gathers, by file, the edits that landed and the regions that become blocks; then writes both."""

    def __init__(self, patch: Patch, carried: Carried, old: Patched, new: Patched, labels: Labels) -> None:
        self._patch, self._carried, self._old, self._new, self._labels = patch, carried, old, new, labels
        self._patched = old.apply(patch)
        files = {path: file for result in carried.file_results for path, file in result.changes.items()}
        self._draft = Draft(files, {}, [], {})
        self._landed: dict[str, dict[Edit, Decision]] = {}
        self._regions: dict[str, list[_Region]] = {}

    def draft(self, is_suspect: Callable[[str, range], bool] | None) -> Draft:
        unplaced: dict[str, list[Decision]] = {}
        for result in self._carried.decisions:
            for landing in result.landings:
                self._landed.setdefault(landing.place.code.path, {})[landing.edit] = result
            if result.stop and not self._mark_candidates(result):
                unplaced.setdefault(result.origin.code.path, []).append(result)
        if is_suspect:
            self._mark_suspects(is_suspect)
        for path, results in unplaced.items():
            (self._mark_clashes if self._new.get(path) else self._mark_in_gone_file)(path, results)
        for path in dict.fromkeys([*self._landed, *self._regions]):
            self._write(path)
        self._finish_whole_files()
        return self._draft

    def _mark_candidates(self, result: Decision) -> bool:
        """Mark each place where the edit may belong. False for a plain clash, which `_mark_clashes` shows better."""
        old, edit, marked = result.origin.code, result.edit, False
        withheld = result.verdict.landings if result.is_located else ()
        for landing in withheld:
            region = _Region(*landing.edit[:2], old.lines[edit.start : edit.end], landing.edit.lines, [_origin(result)])
            self._regions.setdefault(landing.place.code.path, []).append(region)
        if withheld:
            return True
        for place in likely_places(result):
            code, lines = place.code, edit.lines
            start, end = blank_run(code, place.start)[1], blank_run(code, min(place.end, len(code.rows)))[0]
            if place.intact or result.is_located:
                with suppress(Misfit):
                    start, end, lines = fit(edit, result.origin, place)[0]
            elif code.path == old.path and len(result.doubts) <= 2 and not any(x.intact for x in result.doubts):
                continue
            elif end - start > (_LARGEST_REWRITE * (edit.end - edit.start)):
                end = start  # taking the patch's side must not delete a stretch that the edit never touched
            elif place.start == place.end and edit.start == edit.end:
                with suppress(Misfit):
                    lines = fit(edit, result.origin, place)[0].lines
            region = _Region(start, max(start, end), old.lines[edit.start : edit.end], lines, [_origin(result)])
            self._regions.setdefault(code.path, []).append(region)
            marked = True
        return marked

    def _mark_suspects(self, is_suspect: Callable[[str, range], bool]) -> None:
        """Turn the landed edits that `is_suspect` picks into blocks."""
        for path, landed in self._landed.items():
            growth = 0
            for edit, result in sorted(landed.items(), key=lambda item: item[0]):
                first = edit.start + growth + 1
                growth += len(edit.lines) - (edit.end - edit.start)
                if is_suspect(path, range(first, first + len(edit.lines))):
                    base = result.origin.code.lines[result.edit.start : result.edit.end]
                    region = _Region(edit.start, edit.end, base, edit.lines, [(path, None)])
                    self._regions.setdefault(path, []).append(region)
                    del landed[edit]

    def _mark_clashes(self, path: str, results: list[Decision]) -> None:
        """Mark all that lies between the nearest lines which both releases have, as a three-way merge does."""
        old, new = lines_in(self._old.get(path)), lines_in(self._new.get(path))
        pairs = [(-1, -1), *align(old, new), (len(old), len(new))]
        groups: list[tuple[int, int, list[Decision]]] = []
        for result in sorted(results, key=lambda result: result.edit):
            above, below = bisect_left(pairs, (result.edit.start, -1)) - 1, bisect_left(pairs, (result.edit.end, -1))
            members = [result]
            if groups and above < groups[-1][1]:
                above, _, earlier = groups.pop()
                members = [*earlier, result]
            groups.append((above, below, members))
        landed = self._landed.get(path, {})
        for above, below, members in groups:
            (top, start), (bottom, end) = (x + 1 for x in pairs[above]), pairs[below]
            edits = [member.edit for member in members]
            for result in {result.edit: result for result in landed.values()}.values():
                own = [landing.edit for landing in result.landings if landing.place.code.path == path]
                is_from_here = result.origin.code.path == path and top <= result.edit.start <= result.edit.end <= bottom
                if is_from_here and all(edit.start < end and start < edit.end for edit in own):
                    edits.append(result.edit)
                    for edit in own:
                        del landed[edit]
            shifted = (Edit(edit.start - top, edit.end - top, edit.lines) for edit in edits)
            ours = split_lines(splice(old[top:bottom], shifted))
            region = _Region(start, end, old[top:bottom], ours, [*map(_origin, members)])
            self._regions.setdefault(path, []).append(region)

    def _mark_in_gone_file(self, path: str, results: list[Decision]) -> None:
        """Show edits to a file that is gone, each with a little context, in a stub or in the package that it became."""
        old, package = lines_in(self._old.get(path)), package_that_shadows(self._new, path)
        at = len(lines_in(self._new.get(package))) if package else 0
        self._draft.stubs[package or path] = None if package else self._patched.get(path)
        if not package:
            self._draft.removable.append(path)
        for result in results:
            start, end, lines = result.edit
            above, below = old[max(start - _CONTEXT, 0) : start], old[end : end + _CONTEXT]
            region = _Region(at, at, [*above, *old[start:end], *below], [*above, *lines, *below], [_origin(result)])
            self._regions.setdefault(package or path, []).append(region)

    def _write(self, path: str) -> None:
        """Put the file in the draft, with its landed edits and its blocks."""
        file = self._draft.files.get(path) or self._new.get(path) or File(b"")
        lines, edits = lines_in(file), list(self._landed.get(path, ()))
        for start, end, base, ours, origins in self._regions.get(path, ()):
            for other in sorted(edits):
                if other.start < end and start < other.end:  # those lines are spoken for; stand below them
                    start = end = other.end
            block = _block(lines[start:end], base, ours, _newline(lines))
            parts = [block] if path in self._draft.stubs else _without_common_lines(block)
            marked = self._render(parts, origins, _newline(lines))
            if start == len(lines) and lines and not lines[-1].endswith(b"\n"):
                lines[-1] += _newline(lines)
            edits.append(Edit(start, end, marked))
        self._draft.files[path] = file._replace(data=splice(lines, edits))

    def _finish_whole_files(self) -> None:
        """Mark the files that conflict as a whole, and rename those that the patch renames."""
        files, renames = self._draft.files, renames_in(self._patch.diffs)
        for result in self._carried.file_results:
            target = renames.get(result.path)
            if result.trouble:
                for path in filter(None, (result.path, target)):
                    self._mark_whole_file(path, (result.path, None))
            elif target and len(result.changes) == 1 and target not in result.changes:
                (home,) = result.changes
                files[target], files[home] = files.get(target) or files[home], None

    def _mark_whole_file(self, path: str, origin: Origin) -> None:
        theirs, base, ours = (tree.get(path) for tree in (self._new, self._old, self._patched))
        if not theirs and not ours:
            return
        block = _block(lines_in(theirs), lines_in(base), lines_in(ours), None)
        parts = _split(block) if theirs and ours and not base and theirs.data != ours.data else [block]
        data = b"".join(self._render(parts, [origin], _newline(lines_in(theirs or ours))))
        self._draft.files[path] = File(data, any(file.executable for file in (ours or theirs,) if file))
        if not (theirs and ours):
            self._draft.removable.append(path)

    def _render(self, parts: Iterable[Block | bytes], origins: list[Origin], newline: bytes) -> tuple[bytes, ...]:
        lines: list[bytes] = []
        for part in parts:
            if isinstance(part, Block):
                self._draft.origins.setdefault(part.key, []).extend(origins)
            lines += part.render(self._labels, newline) if isinstance(part, Block) else [part]
        return tuple(lines)


def _origin(result: Decision) -> Origin:
    return result.origin.code.path, result.origin.line


def _newline(lines: Sequence[bytes]) -> bytes:
    return b"\r\n" if lines and lines[0].endswith(b"\r\n") else b"\n"


def _block(theirs: Sequence[bytes], base: Sequence[bytes], ours: Sequence[bytes], newline: bytes | None) -> Block:
    """A block whose lines all end in a newline, so that markers can follow. The patch's take upstream's kind."""
    if newline == b"\r\n":
        ours = [line.rstrip(b"\r\n") + newline for line in ours]
    return Block(*(tuple(x if x.endswith(b"\n") else x + b"\n" for x in side) for side in (theirs, base, ours)))


def _without_common_lines(block: Block) -> Sequence[Block | bytes]:
    """Take the lines on which both sides agree out of a block, where the two are versions of the same text.

    Two unrelated insertions stay whole, although they may end alike, since taking both needs all of each.
    """
    theirs, base, ours = block
    shared = sum(not theirs[index].isspace() for index, _ in align(theirs, ours))
    if theirs == ours or shared <= _CONTEXT or 2 * shared < min(len(theirs), len(ours)):
        return [block]
    if not base:
        return _split(block)
    head = _common_start(theirs, ours)
    tail = _common_start(theirs[head:][::-1], ours[head:][::-1])
    base = base[_common_start(base, theirs[:head]) :]
    base = base[: len(base) - _common_start(base[::-1], theirs[::-1][:tail])]
    middle = Block(theirs[head : len(theirs) - tail], base, ours[head : len(ours) - tail])
    return [*theirs[:head], middle, *theirs[len(theirs) - tail :]]


def _common_start(first: Sequence[bytes], second: Sequence[bytes]) -> int:
    pairs = list(zip(first, second, strict=False))
    return next((index for index, (a, b) in enumerate(pairs) if a != b), len(pairs))


def _split(block: Block) -> list[Block | bytes]:
    """One block for each difference between two sides that have no base, with their common lines between."""
    parts: list[Block | bytes] = []
    done = 0
    for top, bottom, left, right in _differences(block.upstream, block.patch):
        parts += [*block.upstream[done:top], Block(block.upstream[top:bottom], (), block.patch[left:right])]
        done = bottom
    return [*parts, *block.upstream[done:]] if parts else [block]


def _differences(first: Sequence[bytes], second: Sequence[bytes]) -> Iterator[tuple[int, int, int, int]]:
    """The spans of `first` and `second` that differ; those with few lines between them are joined."""
    open_span = None
    top = left = 0
    for bottom, right in [*align(first, second), (len(first), len(second))]:
        if top < bottom or left < right:
            if open_span and top - open_span[1] <= _CONTEXT:
                top, left = open_span[0], open_span[2]
            elif open_span:
                yield open_span
            open_span = top, bottom, left, right
        top, left = bottom + 1, right + 1
    if open_span:
        yield open_span
