"""`series revert`: undo `apply`."""

from __future__ import annotations

from patchseries.install.outcome import Written
from patchseries.install.revert import revert as revert_site
from patchseries.repo.bundles import bundle_and_site
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder
from patchseries.vendor_folder.status import folder_fingerprint


def revert(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Written:
    """Make vendor/IMAGE/ hold the pinned source with no patch applied.

    Args:
        image: By default the current folder's, or the only one.
        force: Discard unsaved edits in the folder.
    """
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
    """Take the series off installed packages. Any other series stays, and one that depends on this one refuses.

    Args:
        image: By default the current folder's, or the only one.
        site: The site-packages folder that holds the packages.
        python: The interpreter that imports them. With neither this nor `site`, the running one.
        force: Overwrite files that were edited after `apply`.
    """
    return revert_site(*bundle_and_site(workspace, image, site, python), workspace.reporter, force=force)
