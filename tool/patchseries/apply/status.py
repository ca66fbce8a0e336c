"""`series status`: say whether a vendor folder or an install has the series."""

from __future__ import annotations

from collections.abc import Sequence

from patchseries.install.outcome import State, Status
from patchseries.install.status import status as status_of_site
from patchseries.model.finding import note
from patchseries.repo.bundles import bundle_and_site
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import WAITING_MOVE, Workspace
from patchseries.restack.waiting.read_only import waiting_notes
from patchseries.vendor_folder.folder import VendorFolder
from patchseries.vendor_folder.status import folder_fingerprint, folder_state


def status(
    workspace: Workspace, image: str | None = None, *, without: Sequence[str] = (), until: str | None = None
) -> Status:
    """Compare vendor/IMAGE/ with the series.

    Args:
        image: By default the current folder's, or the only one.
        without: Patches that are expected to be left out.
        until: The last patch that is expected to be applied.
    """
    with workspace.reading():
        selection = Selection.of(workspace, image, without, until)
        folder = VendorFolder(workspace.root, selection.image)
        workspace.repo.drafts.update(folder.drafts)
        patches = selection.patches
        waiting = waiting_notes(workspace, selection.image)
        state: State
        state, notes = ("partial", waiting) if waiting else folder_state(workspace, folder, patches)
        if state == "outdated":
            missing = (patch.name for patch in patches if patch.name not in folder.applied)
            notes += [note("not-patched", f"{name} is not applied", patch=name) for name in missing]
        for name in selection.left_out:
            if name in folder.applied:
                notes.append(note("not-asked-for", f"{name} is applied", patch=name))
            else:
                notes.append(note("left-out", f"{name} was left out", patch=name))
        if workspace.repo.read(WAITING_MOVE) is not None:
            notes.append(note("conflict-waits", "a pin move waits at a conflict"))
        applied = [patch for patch in workspace.repo.patches(selection.image) if patch.name in folder.applied]
        fingerprint = folder_fingerprint(applied or patches, folder.on_disk, folder.edited)
        return Status(selection.image, state, fingerprint, [folder.label], edited=folder.edited, findings=notes)


def status_installed(
    workspace: Workspace,
    image: str | None = None,
    *,
    site: str | None = None,
    python: str | None = None,
    without: Sequence[str] = (),
    until: str | None = None,
) -> Status:
    """Compare installed packages with the series, and list every series that they carry.

    Args:
        image: By default the current folder's, or the only one.
        site: The site-packages folder that holds the packages.
        python: The interpreter that imports them. With neither this nor `site`, the running one.
        without: Patches that are expected to be left out.
        until: The last patch that is expected to be applied.
    """
    return status_of_site(*bundle_and_site(workspace, image, site, python, without, until), workspace.reporter)
