"""`series revert`: undo `apply`."""

from __future__ import annotations

from patchseries.targets.site import operations
from patchseries.targets.status import Written
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.bundles import bundle_and_site
from patchseries.workspace.vendor_status import folder_fingerprint
from patchseries.workspace.workspace import Workspace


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
        return Written(image, [folder.label], changed, folder_fingerprint(workspace.repo.patches(image), entries))


def revert_installed(
    workspace: Workspace,
    image: str | None = None,
    *,
    site: str | None = None,
    python: str | None = None,
    force: bool = False,
) -> Written:
    return operations.revert(*bundle_and_site(workspace, image, site, python), workspace.reporter, force=force)
