"""Compare a vendor folder with its series."""

from __future__ import annotations

from collections.abc import Iterable

from patchseries.errors import abridged
from patchseries.install.outcome import State
from patchseries.model.finding import Finding, about_files, note
from patchseries.model.patch.values import Patch, fingerprint
from patchseries.model.tree import Entry
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder


def folder_fingerprint(patches: list[Patch], entries: dict[str, Entry], edited: Iterable[str] = ()) -> str:
    paths = {path for patch in patches for path in patch.paths}.union(edited)
    return fingerprint({path: entries[path].digest if path in entries else None for path in paths})


def folder_state(workspace: Workspace, folder: VendorFolder, patches: list[Patch]) -> tuple[State, list[Finding]]:
    """How the folder stands to `patches`, and the notes that say why."""
    pins, checkout = workspace.repo.pins_of(folder.image), folder.checkout
    if folder.edited:
        pinned = {path: digest for pin in pins.values() for path, digest in pin.files.items()}
        if all(path in folder.on_disk and folder.on_disk[path].digest == pinned.get(path) for path in folder.edited):
            return "partial", about_files("not-patched", folder.edited, "is not patched")
        paths = {f"{path} has unsaved edits": path for path in folder.edited}
        return "drifted", [note("edited", text, path=paths.get(text)) for text in abridged(list(paths))]
    if checkout is None:
        return "pristine", [note("not-patched", f"{folder.label} has not been made")]
    count = len(checkout.patches)
    if not checkout.is_of(pins, patches[:count]):
        return "outdated", [note("other-revision", "the series or its pins changed since it was applied")]
    if count == len(patches) and not checkout.forced:
        return "applied", []
    message = f"{count - bool(checkout.forced)} of {len(patches)} patches are applied"
    return "partial" if count else "pristine", [note("not-patched", message)]
