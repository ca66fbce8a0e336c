"""`series files`: list the files that patches change."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.commands.diff import diff
from patchseries.commands.top import position
from patchseries.errors import UsageError
from patchseries.workspace.workspace import Workspace


class ChangedFiles(NamedTuple):
    """Sorted paths, as in site-packages."""

    files: list[str]


def files(
    workspace: Workspace, image: str | None = None, patch: str | None = None, *, every: bool = False
) -> ChangedFiles:
    """The files of `patch` (default: the top one, with its unsaved edits), or of `every` applied patch."""
    if every and patch is not None:
        raise UsageError("-a and a patch do not go together", hint="give one of them")
    names = [*position(workspace, image).applied] if every else [patch]
    return ChangedFiles(sorted({path for name in names for path in diff(workspace, image, name).files}))
