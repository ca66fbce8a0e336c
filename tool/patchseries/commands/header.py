"""`series header`: read or change a patch's header."""

from __future__ import annotations

from codecs import BOM_UTF8

from patchseries.core.patch.parse import check_header
from patchseries.core.patch.render import join_header
from patchseries.workspace.vendor_state import Named, VendorState
from patchseries.workspace.workspace import Workspace


def header(workspace: Workspace, image: str | None = None, patch: str | None = None) -> tuple[str, bytes]:
    """The patch's name and its header."""
    with workspace.reading():
        name = VendorState(workspace, image).patch_named(patch)
        return name, workspace.repo.patch(name).header


def set_header(
    workspace: Workspace, text: bytes, image: str | None = None, patch: str | None = None, *, append: bool = False
) -> Named:
    with workspace.writing(once=("header", image, patch, text)):
        state = VendorState(workspace, image)
        name = state.patch_named(patch)
        old = workspace.repo.patch(name).header
        text = text.removeprefix(BOM_UTF8)
        text = join_header(old, text) if append else text
        check_header(text, name)
        workspace.repo.write_patch(name, join_header(text, workspace.repo.patch_bytes(name)[len(old) :]))
        workspace.repo.patch(name)
        return Named(state.image, name)
