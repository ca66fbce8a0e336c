"""How conflicts are put into words: why each arose, what upstream did there, and the command that fits."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.cli.shared.app import table

if TYPE_CHECKING:
    from patchseries.core.rebase.conflict import Conflict
    from patchseries.workspace.move_report import OpenConflict

_OBSOLETE = {
    "upstream-fixed": "upstream seems to have made these changes in its own way; if so, keep its lines:",
    "code-gone": "the code that these change is gone; if they are no longer needed:",
    "file-gone": "the file that these change is gone; if they are no longer needed:",
    "became-package": "the module that these change became a package; once they are made there, or not needed:",
}
"""By reason code, the conflicts that most often end in taking upstream's side."""


def conflict_lines(conflict: Conflict) -> Iterator[str]:
    yield f"{_at(conflict.path, conflict.line)}: {conflict.reason} [{conflict.code}]"
    yield from (f"  {place}" for place in conflict.places)
    if conflict.upstream_change:
        yield "  what upstream did:"
        yield from (f"    {line}" for line in conflict.upstream_change)


def redirect_lines(conflicts: Sequence[Conflict]) -> Iterator[str]:
    if moves := dict.fromkeys(move for conflict in conflicts for move in conflict.moves):
        yield "pass the one that you mean, or several to patch each place:" if len(moves) > 1 else "if that is right:"
        yield from (f"  --move {shlex.quote(move)}" for move in moves)


def open_lines(folder: str, conflicts: Sequence[OpenConflict]) -> Iterator[str]:
    """One line for each, in the FILE:LINE: form that editors follow."""
    return (f"{folder}/{_at(each.path, each.line)}: {each.reason} [{each.code}]" for each in conflicts)


def ways_to_settle(conflicts: Sequence[OpenConflict], *, has_redirects: bool = False) -> Iterator[str]:
    """The commands that suit these open conflicts, and the ways on."""
    blocks, codes = [each for each in conflicts if each.has_markers], {each.code for each in conflicts}
    for code, advice in _OBSOLETE.items():
        if own := [each for each in blocks if each.code == code]:
            mixed = {each.path for each in blocks if each.code != code}
            places = dict.fromkeys(_at(each.path, each.line if each.path in mixed else None) for each in own)
            yield from (advice, f"  series resolve {shlex.join(places)} --take upstream")
    if "platform-differs" in codes:
        yield "run the same `series refresh --to` with --platform OS/ARCH, to pin the one wheel that you deploy"
    if blocks:
        yield "edit the marked lines, or settle them with:"
        ways = [
            ["series resolve [FILE[:LINE]...] --take upstream|patch|both", "to keep one side, or both"],
            ["series resolve -i", "to go through them with one key each"],
            ["series resolve --tool", "to use your merge tool"],
        ]
        yield from (f"  {line}" for line in table(ways))
    steps = [
        ["series refresh --continue --move OLD=NEW", "to choose among the places listed"] * has_redirects,
        ["series refresh --continue", "once those files are as they should be" if conflicts else "to go on"],
        ["series refresh --continue --accept", "if the checks are mistaken"]
        * (not codes.isdisjoint(("broken-reference", "broken-code"))),
        ["series refresh --skip", "to drop this patch"],
        ["series refresh --abort", "to give up"],
    ]
    yield from ("then run one of:", *(f"  {line}" for line in table([step for step in steps if step])))


def _at(path: str, line: int | None) -> str:
    return f"{path}:{line}" if line else path
