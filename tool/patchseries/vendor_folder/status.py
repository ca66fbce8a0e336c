"""Compare a vendor folder with its series."""

from __future__ import annotations

from collections.abc import Iterable

from patchseries.errors import abridged
from patchseries.install.outcome import State
from patchseries.model.patch.values import Patch, fingerprint
from patchseries.model.tree import Entry
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder


def folder_fingerprint(patches: list[Patch], entries: dict[str, Entry], edited: Iterable[str] = ()) -> str:
    paths = {path for patch in patches for path in patch.paths}.union(edited)
    return fingerprint({path: entries[path].digest if path in entries else None for path in paths})


def folder_state(workspace: Workspace, folder: VendorFolder, patches: list[Patch]) -> tuple[State, list[str]]:
    """How the folder stands to `patches`, and the notes that say why."""
    pins, checkout = workspace.repo.pins_of(folder.image), folder.checkout
    if folder.edited:
        pinned = {path: digest for pin in pins.values() for path, digest in pin.files.items()}
        if all(path in folder.on_disk and folder.on_disk[path].digest == pinned.get(path) for path in folder.edited):
            return "partial", [f"{path} is not patched" for path in folder.edited]
        return "drifted", abridged([f"{path} has unsaved edits" for path in folder.edited])
    if checkout is None:
        return "pristine", [f"{folder.label} has not been made"]
    count = len(checkout.patches)
    if not checkout.is_of(pins, patches[:count]):
        return "outdated", ["the series or its pins changed since it was applied"]
    if count == len(patches) and not checkout.forced:
        return "applied", []
    return "partial" if count else "pristine", [
        f"{count - bool(checkout.forced)} of {len(patches)} patches are applied"
    ]
