"""Choose among the open conflict blocks of a waiting move, by file, line and reason."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from patchseries.conflicts.blocks import PlacedBlock
from patchseries.errors import SeriesError, UsageError, abridged
from patchseries.model.patch.values import File
from patchseries.rebase.conflict import ReasonCode
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.state import Stop
from patchseries.restack.waiting.stop import describe_blocks, open_blocks
from patchseries.vendor_folder.folder import VendorFolder

Selection = dict[str, tuple[File, list[PlacedBlock], bool]]
"""By path: the file, the blocks that were asked for, and whether those are all that it has."""


class Wanted(NamedTuple):
    """FILE[:LINE] arguments and reason codes. Either may be empty, and then chooses every block."""

    places: Sequence[str]
    reasons: Sequence[str]


def select_blocks(workspace: Workspace, folder: VendorFolder, stop: Stop, wanted: Wanted) -> Selection:
    """The open blocks that are wanted. Refuses an argument that matches none."""
    places, reasons = wanted
    for reason in set(reasons).difference(get_args(ReasonCode)):
        raise UsageError(f"--reason {reason} is no reason code", hint=f"choose from {', '.join(get_args(ReasonCode))}")
    files = open_blocks(workspace, folder.image, stop)
    chosen: dict[str, set[int]] = {} if places else {path: {x.start for x in files[path][1]} for path in files}
    for place in places:
        typed, _, number = place.rpartition(":")
        typed, line = (typed, int(number)) if typed and number.isdecimal() else (place, None)
        paths = _paths_named(workspace, folder, typed, list(files))
        if not paths:
            raise SeriesError(
                f"{typed} has no open conflict block",
                details=abridged([f"{path} has" for path in files]) if files else [],
                hint="`series resolve` lists what is open",
                code="no-such-conflict",
            )
        for path in paths:
            blocks = files[path][1]
            starts = {placed.start for placed in blocks if line is None or placed.start < line <= placed.end}
            if not starts:
                raise SeriesError(
                    f"no conflict block is at line {line} of {folder.label}/{path}",
                    details=[f"one is at lines {placed.start + 1} to {placed.end}" for placed in blocks],
                    hint="give a line of the file as it is now; settling a block shifts those below it",
                    code="no-such-conflict",
                )
            chosen.setdefault(path, set()).update(starts)
    selection: Selection = {}
    for path, (file, blocks) in files.items():
        pairs = zip(blocks, describe_blocks(stop, path, blocks), strict=True)
        if own := [x for x, why in pairs if x.start in chosen.get(path, ()) and (not reasons or why.code in reasons)]:
            selection[path] = file, own, len(own) == len(blocks)
    if reasons and not selection:
        raise SeriesError(
            f"no open block {'there ' * bool(places)}has the reason {' or '.join(reasons)}",
            hint="`series resolve` lists what is open",
            code="no-such-conflict",
        )
    return selection


def _paths_named(workspace: Workspace, folder: VendorFolder, typed: str, paths: Sequence[str]) -> list[str]:
    """A file or folder, relative to the current folder or to the tree's top; else the one file whose path ends so."""
    for start in (workspace.start, Path(folder.path)):
        wanted = os.path.relpath(start / typed, folder.path)
        if found := [path for path in paths if wanted == "." or f"{path}/".startswith(f"{wanted}/")]:
            return found
    found = [path for path in paths if path.endswith(f"/{typed}")]
    if len(found) > 1:
        raise UsageError(f"{typed} could be {' or '.join(found)}", hint="give more of the path")
    return found
