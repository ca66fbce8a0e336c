"""How conflicts are put into words: why each arose, what upstream did there, and the command that fits."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.errors import abridged, file_line
from patchseries.terminal.app import table

if TYPE_CHECKING:
    from patchseries.rebase.conflict import Conflict
    from patchseries.restack.report import OpenConflict

_OBSOLETE = {
    "upstream-fixed": "where upstream has made the same change in its own way, keep its lines:",
    "code-gone": "where the code is gone, drop the changes if they are no longer needed:",
    "file-gone": "where the file is gone, drop the changes if they are no longer needed:",
    "became-package": "where a module became a package, drop the blocks once their changes are made there:",
}
"""By reason code, the conflicts that most often end in taking upstream's side."""


def conflict_lines(conflicts: Sequence[Conflict]) -> Iterator[str]:
    """Describe a patch's conflicts. An upstream change or a --move that neighbours share is shown only once."""
    shown: list[str] | None = None
    for index, conflict in enumerate(conflicts):
        if not (index and _heading(conflicts[index - 1]) == _heading(conflict)):
            yield _heading(conflict)
        yield from (f"  {place}" for place in conflict.places)
        if conflict.upstream_change and shown != _new_side(conflict):
            shown = _new_side(conflict)
            yield "  what upstream did:"
            yield from (f"    {line}" for line in conflict.upstream_change)
        if commits := list(map(str, conflict.commits)):
            yield "  upstream's commits there:"
            yield from (f"    {line}" for line in abridged(commits))
        if (moves := conflict.moves) and moves not in [later.moves for later in conflicts[index + 1 : index + 2]]:
            yield (
                "  pass the one that you mean, or several to patch each place:" if moves[1:] else "  if that is right:"
            )
            yield from (f"    --move {shlex.quote(move)}" for move in moves)


def open_lines(folder: str, conflicts: Sequence[OpenConflict]) -> Iterator[str]:
    """A line for each open conflict, in the FILE:LINE: form that editors follow."""
    return (f"{folder}/{file_line(each.path, each.line)}: {each.reason} [{each.code}]" for each in conflicts)


def ways_to_settle(
    conflicts: Sequence[OpenConflict], *, has_redirects: bool = False, needs_test: bool = False
) -> Iterator[str]:
    """Suggest commands for settling these open conflicts, and for continuing or giving up."""
    blocks, codes = [each for each in conflicts if each.has_markers], {each.code for each in conflicts}
    for code, advice in _OBSOLETE.items():
        if any(each.code == code for each in blocks):
            yield from (advice, f"  series resolve --reason {code} --take upstream")
    if "platform-differs" in codes:
        yield "run the same `series refresh --to` with --platform OS/ARCH, to pin the one wheel that you deploy"
    if conflicts:
        yield "`series resolve --brief` shows each conflict in full, with the code around it in both releases"
    if blocks:
        yield "edit the marked lines, or settle them with:"
        ways = [
            ["series resolve [FILE[:LINE]...] --take upstream|patch|both", "to keep one side, or both"],
            ["series resolve -i", "to go through them with one key each"],
            ["series resolve --tool", "to use your merge tool"],
        ]
        yield from (f"  {line}" for line in table(ways))
    refresh = "series refresh" + " --test" * needs_test
    steps = [
        [f"{refresh} --continue --move OLD=NEW", "to choose among the places listed"] * has_redirects,
        [f"{refresh} --continue", "once those files are as they should be" if conflicts else "to go on"],
        [f"{refresh} --continue --accept", "if the checks are mistaken"]
        * (not codes.isdisjoint(("broken-reference", "broken-code", "test-failed"))),
        [f"{refresh} --skip", "to drop this patch"],
        ["series refresh --abort", "to give up"],
    ]
    yield from ("then run one of:", *(f"  {line}" for line in table([step for step in steps if step])))


def _new_side(conflict: Conflict) -> list[str]:
    """Equal for conflicts in one stretch that upstream rewrote, whichever of its old lines each one shows."""
    return [line for line in conflict.upstream_change if not line.startswith("-")]


def _heading(conflict: Conflict) -> str:
    return f"{file_line(conflict.path, conflict.line)}: {conflict.reason} [{conflict.code}]"
