"""`series apply`: patch the vendor folder or installed packages."""

from __future__ import annotations

from collections.abc import Sequence

from patchseries.install.apply import apply as apply_to_site
from patchseries.install.outcome import Written
from patchseries.repo.bundles import bundle_and_site, require_fit_to_install
from patchseries.repo.workspace import Workspace


def apply(
    workspace: Workspace,
    image: str | None = None,
    *,
    force: bool = False,
    without: Sequence[str] = (),
    until: str | None = None,
) -> Written:
    """Make vendor/IMAGE/ hold the pinned source with the series applied.

    Args:
        image: By default the current folder's, or the only one.
        force: Discard unsaved edits in the folder.
        without: Patches to leave out.
        until: The last patch to apply.
    """
    # Imported here, because patching an install is timed against quilt and needs none of these.
    from patchseries.repo.selection import Selection
    from patchseries.vendor_folder.folder import VendorFolder
    from patchseries.vendor_folder.status import folder_fingerprint, folder_state

    with workspace.writing() as transaction:
        selection = Selection.of(workspace, image, without, until)
        folder, patches = VendorFolder(workspace.root, selection.image), selection.patches
        for patch in (patch for patch in patches if not patch.diffs):
            workspace.reporter.warn(f"{patch.name} has no diff yet")
        if folder_state(workspace, folder, patches)[0] == "applied":
            files, entries = [], folder.on_disk
        else:
            stack = selection.stack()
            if not force:
                folder.require_saved(stack)
            changed = folder.stage(transaction, stack)
            files, entries = changed and (sorted(stack.changes()) or changed), stack.entries()
        fingerprint = folder_fingerprint(patches, entries)
        return Written(selection.image, [folder.label], files, fingerprint, left_out=selection.left_out)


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
    on_top: bool = False,
    without: Sequence[str] = (),
    until: str | None = None,
) -> Written:
    """Patch installed packages in place, and leave a receipt in each. This needs no network.

    Args:
        image: By default the current folder's, or the only one.
        site: The site-packages folder that holds the packages.
        python: The interpreter that imports them. With neither this nor `site`, the running one.
        allow_drift: Patch another release, or files that differ from the pin, if every hunk matches exactly once.
        allow_prebuilt: Go on although prebuilt modules may bypass a patch.
        replace: First revert any other series that is on the same packages.
        force: Overwrite files that were edited after an earlier `apply`.
        on_top: Keep any other series that is on the same packages, and add this one above it.
        without: Patches to leave out.
        until: The last patch to apply.
    """
    bundle, installs = bundle_and_site(workspace, image, site, python, without, until)
    require_fit_to_install(workspace, bundle, installs)
    return apply_to_site(
        bundle,
        installs,
        workspace.reporter,
        allow_drift=allow_drift,
        allow_prebuilt=allow_prebuilt,
        replace=replace,
        on_top=on_top,
        force=force,
    )
