"""Start, describe, rename and delete patches."""

from __future__ import annotations

from codecs import BOM_UTF8
from typing import NamedTuple

from patchseries.commands.desk import Desk
from patchseries.commands.pins import update_tables
from patchseries.commands.workspace import Workspace
from patchseries.core.header import header_from
from patchseries.core.model import pin_of
from patchseries.core.parse import check_header
from patchseries.core.pins import pin_named
from patchseries.core.render import join_header
from patchseries.core.series_file import patch_file_name
from patchseries.errors import SeriesError, UsageError
from patchseries.targets.vendor import VendorFolder


class Named(NamedTuple):
    image: str
    patch: str


def new(
    workspace: Workspace, name: str, image: str | None = None, *, pin: str | None = None, message: str = ""
) -> Named:
    """Start a patch above the top one. Unsaved edits stay, and so become its own."""
    with workspace.writing(once=("new", image, name)) as transaction:
        repo = workspace.repo
        if image is not None and (image := image.rstrip("/")) not in repo.images():
            workspace.note_new_image(image)
            repo.write_series(image, repo.series(image, create=True))
        desk = Desk(workspace, image)
        desk.require_top_applies()
        name = name.removeprefix("patches/")
        folder, _, rest = name.partition("/") if "/" in name and pin is None else (pin, "", name)
        owner = pin_named(folder, repo.pins).name if folder else _likely_pin(workspace, desk)
        name = patch_file_name(owner, rest.removeprefix(f"{owner}/"))
        check_header(header := header_from(message), name)
        count = desk.count if desk.folder.checkout else len(desk.names)
        repo.add_patch(desk.image, name, header, position=count)
        stack = workspace.stack(desk.image, count + 1)
        if desk.folder.checkout:
            desk.require_edits_fit(stack)
        else:
            desk.folder.require_saved(stack)
        desk.folder.stage(transaction, stack, keep=desk.folder.edited if desk.folder.checkout else ())
        return Named(desk.image, name)


def _likely_pin(workspace: Workspace, desk: Desk) -> str:
    """The one whose files have unsaved edits, else the image's only one, else the repository's."""
    repo = workspace.repo
    pins = list(repo.pins_of(desk.image) or repo.pins)
    if len(pins) > 1 and desk.folder.checkout and desk.folder.edited:
        owners = set(map(workspace.stack(desk.image, 0).owner_of, desk.folder.edited))
        pins = [pin for pin in pins if pin in owners] or pins
    if not pins:
        raise SeriesError("there is no pin to patch", hint="add one with `series pin add SOURCE`")
    if len(pins) > 1:
        raise UsageError("which pin is the patch for?", hint=f"name it PIN/NAME, with one of {', '.join(pins)}")
    return pins[0]


def header(workspace: Workspace, image: str | None = None, patch: str | None = None) -> tuple[str, bytes]:
    """The patch's name and its header."""
    with workspace.reading():
        name = Desk(workspace, image).patch_named(patch)
        return name, workspace.repo.patch(name).header


def set_header(
    workspace: Workspace, text: bytes, image: str | None = None, patch: str | None = None, *, append: bool = False
) -> Named:
    with workspace.writing(once=("header", image, patch, text)):
        desk = Desk(workspace, image)
        name = desk.patch_named(patch)
        old = workspace.repo.patch(name).header
        text = text.removeprefix(BOM_UTF8)
        text = join_header(old, text) if append else text
        check_header(text, name)
        workspace.repo.write_patch(name, join_header(text, workspace.repo.patch_bytes(name)[len(old) :]))
        workspace.repo.patch(name)
        return Named(desk.image, name)


def rename(workspace: Workspace, new_name: str, image: str | None = None, patch: str | None = None) -> tuple[str, str]:
    """In every series that lists it. Gives the old name and the new."""
    with workspace.writing(once=("rename", image, patch, new_name)) as transaction:
        repo = workspace.repo
        old = Desk(workspace, image).patch_named(patch)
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


def delete(
    workspace: Workspace,
    image: str | None = None,
    patch: str | None = None,
    *,
    following: bool = False,
    remove_file: bool = False,
    force: bool = False,
) -> Named:
    """Take a patch out of one series: the top one, the one `following` it, or an unapplied one."""
    with workspace.writing(once=("delete", image, patch, following)) as transaction:
        repo = workspace.repo
        desk = Desk(workspace, image)
        if following and desk.count == len(desk.names):
            raise SeriesError(f"{desk.image} has no unapplied patch", hint="name the patch to delete")
        name = desk.names[desk.count] if following else desk.patch_named(patch)
        if name in desk.names[: max(desk.count - 1, 0)]:
            raise SeriesError(f"{name} is applied, and is not on top", hint=f"run `series pop {name}` first")
        series = repo.series(desk.image)
        series.remove(name)
        repo.write_series(desk.image, series)
        if others := repo.images_using(name):
            workspace.reporter.note(f"patches/{name} stays: {', '.join(others)} still lists it")
        elif remove_file:
            repo.write_patch(name, None)
        else:
            workspace.reporter.note(f"patches/{name} stays, and `series check` will call it unused; -r removes it too")
        update_tables(workspace, [pin_of(name)] if pin_of(name) in repo.pins else [])
        if name in desk.names[: desk.count]:
            if not force:
                desk.folder.require_saved()
            desk.folder.stage(transaction, workspace.stack(desk.image, desk.count - 1))
        try:
            workspace.stack(desk.image)
        except SeriesError as error:
            workspace.reporter.warn(f"without it, {error.parts()[0].message}")
        return Named(desk.image, name)


def files_to_edit(workspace: Workspace, paths: list[str], image: str | None = None) -> list[str]:
    """Where these files are, for an editor; the top patch will take their changes."""
    with workspace.reading():
        desk = Desk(workspace, image)
        _ = desk.top
        return [f"{desk.folder.path}/{desk.folder.path_of(path, workspace.start)}" for path in paths]
