"""apply, status and revert, on vendor/IMAGE/."""

from __future__ import annotations

from collections.abc import Iterable

from patchseries.commands.workspace import WAITING_MOVE, Workspace
from patchseries.core.model import Patch, fingerprint
from patchseries.core.tree import Entry
from patchseries.errors import abridged
from patchseries.targets.status import State, Status, Written
from patchseries.targets.vendor import VendorFolder


def apply(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Written:
    with workspace.writing() as transaction:
        image = workspace.image(image)
        folder = VendorFolder(workspace.root, image)
        patches = workspace.repo.patches(image)
        for patch in (patch for patch in patches if not patch.diffs):
            workspace.reporter.warn(f"{patch.name} has no diff yet")
        if _state(workspace, folder, patches)[0] == "applied":
            return Written(image, [folder.label], [], _fingerprint(patches, folder.on_disk))
        stack = workspace.stack(image)
        if not force:
            folder.require_saved(stack)
        changed = folder.stage(transaction, stack)
        patched = sorted(stack.changes()) if changed else []
        return Written(image, [folder.label], patched or changed, _fingerprint(patches, stack.entries()))


def revert(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Written:
    with workspace.writing() as transaction:
        image = workspace.image(image)
        folder = VendorFolder(workspace.root, image)
        changed, entries = [], folder.on_disk
        if entries:
            stack = workspace.stack(image, 0)
            if not force:
                folder.require_saved(stack)
            changed, entries = folder.stage(transaction, stack), stack.entries()
        return Written(image, [folder.label], changed, _fingerprint(workspace.repo.patches(image), entries))


def status(workspace: Workspace, image: str | None = None) -> Status:
    with workspace.reading():
        image = workspace.image(image)
        folder = VendorFolder(workspace.root, image)
        patches = workspace.repo.patches(image)
        state, notes = _state(workspace, folder, patches)
        if workspace.repo.read(WAITING_MOVE) is not None:
            notes.append("a pin move waits at a conflict")
        return Status(image, state, _fingerprint(patches, folder.on_disk, folder.edited), [folder.label], notes)


def _fingerprint(patches: list[Patch], entries: dict[str, Entry], edited: Iterable[str] = ()) -> str:
    paths = {path for patch in patches for path in patch.paths}.union(edited)
    return fingerprint({path: entries[path].digest if path in entries else None for path in paths})


def _state(workspace: Workspace, folder: VendorFolder, patches: list[Patch]) -> tuple[State, list[str]]:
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
