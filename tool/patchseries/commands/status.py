"""`series status`: say whether a vendor folder or an install has the series."""

from __future__ import annotations

from patchseries.targets.site import operations
from patchseries.targets.status import Status
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.bundles import bundle_and_site
from patchseries.workspace.vendor_status import folder_fingerprint, folder_state
from patchseries.workspace.workspace import WAITING_MOVE, Workspace


def status(workspace: Workspace, image: str | None = None) -> Status:
    with workspace.reading():
        image = workspace.image(image)
        folder = VendorFolder(workspace.root, image)
        patches = workspace.repo.patches(image)
        state, notes = folder_state(workspace, folder, patches)
        if workspace.repo.read(WAITING_MOVE) is not None:
            notes.append("a pin move waits at a conflict")
        return Status(image, state, folder_fingerprint(patches, folder.on_disk, folder.edited), [folder.label], notes)


def status_installed(
    workspace: Workspace, image: str | None = None, *, site: str | None = None, python: str | None = None
) -> Status:
    return operations.status(*bundle_and_site(workspace, image, site, python), workspace.reporter)
