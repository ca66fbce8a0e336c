"""`series apply`: patch the vendor folder or installed packages."""

from __future__ import annotations

from patchseries.targets.site import operations
from patchseries.targets.status import Written
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.bundles import bundle_and_site
from patchseries.workspace.vendor_status import folder_fingerprint, folder_state
from patchseries.workspace.workspace import Workspace


def apply(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Written:
    with workspace.writing() as transaction:
        image = workspace.image(image)
        folder = VendorFolder(workspace.root, image)
        patches = workspace.repo.patches(image)
        for patch in (patch for patch in patches if not patch.diffs):
            workspace.reporter.warn(f"{patch.name} has no diff yet")
        if folder_state(workspace, folder, patches)[0] == "applied":
            return Written(image, [folder.label], [], folder_fingerprint(patches, folder.on_disk))
        stack = workspace.stack(image)
        if not force:
            folder.require_saved(stack)
        changed = folder.stage(transaction, stack)
        patched = sorted(stack.changes()) if changed else []
        return Written(image, [folder.label], patched or changed, folder_fingerprint(patches, stack.entries()))


def apply_installed(
    workspace: Workspace,
    image: str | None = None,
    *,
    site: str | None = None,
    python: str | None = None,
    allow_drift: bool = False,
    allow_prebuilt: bool = False,
    replace: bool = False,
    force: bool = False,
) -> Written:
    """Patch the packages in the folder `site`, else those of `python`, else this interpreter's."""
    return operations.apply(
        *bundle_and_site(workspace, image, site, python),
        workspace.reporter,
        allow_drift=allow_drift,
        allow_prebuilt=allow_prebuilt,
        replace=replace,
        force=force,
    )
