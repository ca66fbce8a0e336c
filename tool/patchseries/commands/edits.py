"""The user's edits in a vendor folder, sorted by the pin that they belong to."""

from __future__ import annotations

from patchseries.core.model import Changes
from patchseries.core.paths import checked_path, is_metadata
from patchseries.core.stack import Stack
from patchseries.errors import SeriesError, abridged
from patchseries.targets.vendor import VendorFolder


def edits_of_pin(folder: VendorFolder, stack: Stack, pin: str, *, strict: bool = False) -> Changes:
    """A new file outside every package goes with `pin`. `strict` refuses edits that would be left behind."""
    edits = folder.read_edits()
    own = {path: file for path, file in edits.items() if stack.owner_of(path) in (pin, None)}
    for path in own:
        if is_metadata(checked_path(path, folder.label)):
            raise SeriesError(
                f"{folder.label}/{path} is packaging metadata, which a patch cannot change", hint="undo that edit"
            )
    if strict and len(own) < len(edits):
        raise SeriesError(
            f"{folder.label} has edits that do not belong to the pin {pin}",
            details=abridged(sorted(edits.keys() - own.keys())),
            hint="undo them for now; a patch changes one pin's files",
        )
    return own
