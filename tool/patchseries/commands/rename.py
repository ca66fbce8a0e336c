"""`series rename`: rename a patch in every series."""

from __future__ import annotations

from patchseries.core.formats.series_file import patch_file_name
from patchseries.core.patch.model import pin_of
from patchseries.errors import SeriesError
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace


def rename(workspace: Workspace, new_name: str, image: str | None = None, patch: str | None = None) -> tuple[str, str]:
    """In every series that lists it. Gives the old name and the new."""
    with workspace.writing(once=("rename", image, patch, new_name)) as transaction:
        repo = workspace.repo
        old = VendorState(workspace, image).patch_named(patch)
        new_name = new_name.removeprefix("patches/").removeprefix(f"{pin_of(old)}/")
        if "/" in new_name and pin_of(new_name) in repo.pins:
            raise SeriesError(f"{old} cannot be renamed into another pin", hint="`series import --pin` copies it there")
        new_name = patch_file_name(pin_of(old), new_name)
        repo.require_unused(new_name)
        for each in repo.images_using(old):
            series = repo.series(each)
            series.rename(old, new_name)
            repo.write_series(each, series)
            VendorFolder(workspace.root, each).stage_rename(transaction, old, new_name)
        repo.write_patch(new_name, repo.patch_bytes(old))
        repo.write_patch(old, None)
        return old, new_name
