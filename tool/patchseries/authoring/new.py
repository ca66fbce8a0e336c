"""`series new`: start a patch."""

from __future__ import annotations

from dataclasses import dataclass

from patchseries.errors import SeriesError, UsageError
from patchseries.model.patch.header import header_from
from patchseries.model.patch.parse import check_header
from patchseries.model.pins import pin_named
from patchseries.model.series_file import patch_file_name
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class Named:
    """The patch that `new` started, and its image."""

    image: str
    patch: str


def new(
    workspace: Workspace, name: str, image: str | None = None, *, pin: str | None = None, message: str = ""
) -> Named:
    """Start the patch `name` above the image's top one, and the image too if it is new.

    Unsaved edits stay, and so become the patch's own. `pin` is needed only where neither `name`, as PIN/NAME, nor
    those edits tell it. `message` becomes the header, and its first line the subject.
    """
    with workspace.writing(once=("new", image, name)) as transaction:
        repo = workspace.repo
        if image is not None and (image := image.rstrip("/")) not in repo.images():
            workspace.note_new_image(image)
            repo.write_series(image, repo.series(image, create=True))
        state = VendorState(workspace, image)
        state.require_top_applies()
        name = name.removeprefix("patches/")
        folder, _, rest = name.partition("/") if "/" in name and pin is None else (pin, "", name)
        owner = pin_named(folder, repo.pins).name if folder else _likely_pin(workspace, state)
        name = patch_file_name(owner, rest.removeprefix(f"{owner}/"))
        check_header(header := header_from(message), name)
        count = state.count if state.folder.checkout else len(state.names)
        repo.add_patch(state.image, name, header, position=count)
        stack = workspace.stack(state.image, count + 1)
        if state.folder.checkout:
            state.require_edits_fit(stack)
        else:
            state.folder.require_saved(stack, has_force=False)
        state.folder.stage(transaction, stack, keep=state.folder.edited if state.folder.checkout else ())
        return Named(state.image, name)


def _likely_pin(workspace: Workspace, state: VendorState) -> str:
    """Choose the new patch's pin: the one with unsaved edits, else the only one of the image or the repository."""
    repo = workspace.repo
    pins = list(repo.pins_of(state.image) or repo.pins)
    if len(pins) > 1 and state.folder.checkout and state.folder.edited:
        owners = set(map(workspace.stack(state.image, 0).owner_of, state.folder.edited))
        pins = [pin for pin in pins if pin in owners] or pins
    if not pins:
        raise SeriesError("there is no pin to patch", hint="add one with `series pin add SOURCE`")
    if len(pins) > 1:
        raise UsageError("which pin is the patch for?", hint=f"name it PIN/NAME, with one of {', '.join(pins)}")
    return pins[0]
