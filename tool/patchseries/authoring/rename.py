"""`series rename`: rename a patch in every series."""

from __future__ import annotations

from dataclasses import dataclass

from patchseries.errors import SeriesError
from patchseries.model.patch.values import pin_of
from patchseries.model.series_file import patch_file_name
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class Renamed:
    """The former and the present name of a patch or pin."""

    old: str
    new: str


def rename(workspace: Workspace, new_name: str, image: str | None = None, patch: str | None = None) -> Renamed:
    """Rename `patch` (default: the image's top one) in every series that lists or parks it."""
    with workspace.writing(once=("rename", image, patch, new_name)) as transaction:
        repo = workspace.repo
        old = VendorState(workspace, image).patch_named(patch, or_parked=True)
        new_name = new_name.removeprefix("patches/").removeprefix(f"{pin_of(old)}/")
        if "/" in new_name and pin_of(new_name) in repo.pins:
            raise SeriesError(f"{old} cannot be renamed into another pin", hint="`series import --pin` copies it there")
        new_name = patch_file_name(pin_of(old), new_name)
        repo.require_unused(new_name)
        for each in repo.images_using(old):
            VendorFolder(workspace.root, each).stage_rename(transaction, {old: new_name})
        repo.rename_patches({old: new_name})
        return Renamed(old, new_name)
