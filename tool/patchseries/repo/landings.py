"""Tell whether a patch lands on the same lines in two series.

Equal text is not enough: with different patches below it, a hunk may match one function in one series and that
function's twin in another. So every line is followed from where it began, upstream or in the patch that added it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patchseries.model.patch.align import align
from patchseries.model.patch.match import Lines, place_hunks
from patchseries.model.patch.traced import LineId, TracedFiles
from patchseries.model.patch.values import FileDiff, Patch
from patchseries.model.stack import Stack


class HunkMatches(NamedTuple):
    """Where the hunks of one file's diff matched."""

    patch: str
    diff: FileDiff
    lines: list[bytes]
    ids: list[LineId]
    places: dict[int, int]

    @property
    def off_their_lines(self) -> set[int]:
        """The indexes of the hunks that matched elsewhere than their `@@` lines say."""
        return {index for index, at in self.places.items() if at != self.diff.hunks[index].start}


def landings(stack: Stack, patches: Sequence[Patch]) -> Iterator[HunkMatches]:
    """Apply `patches` in turn to the stack's pristine trees, leaving out the hunks that do not match."""
    files = {pin: TracedFiles(tree.pristine.get) for pin, tree in stack.trees.items()}
    for patch in patches:
        for position, diff in enumerate(patch.diffs):
            lines, ids = files[patch.pin].before(diff)
            places = place_hunks(Lines(lines), diff.hunks)[0]
            yield HunkMatches(patch.name, diff, lines, ids, places)
            files[patch.pin].apply(patch, position, places)


def hunks_apart(one: HunkMatches, other: HunkMatches) -> list[int]:
    """The indexes of the hunks that matched in both, but not on the same lines."""
    if one.lines == other.lines:
        return []
    return [index for index in sorted(one.places.keys() & other.places.keys()) if _is_apart(one, other, index)]


def _is_apart(one: HunkMatches, other: HunkMatches, index: int) -> bool:
    size, here, there = len(one.diff.hunks[index].old), one.places[index], other.places[index]
    ours, theirs = one.ids[here : here + size], other.ids[there : there + size]
    if not size or any(a == b for a, b in zip(ours, theirs, strict=True)):
        return False
    if not set(ours).isdisjoint(other.ids) or not set(theirs).isdisjoint(one.ids):
        return True
    # Each series has these lines from a patch or a pin of its own, so only their text can pair them.
    return set(align(one.lines, other.lines)).isdisjoint((here + n, there + n) for n in range(size))
