"""`series pin`: add, list, rename, remove and sync pins."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from patchseries.authoring.rename import Renamed
from patchseries.errors import NOTHING_CHANGED, SeriesError
from patchseries.model.git_conflicts import conflict_sides, has_conflict_markers
from patchseries.model.patch.values import pin_of
from patchseries.model.pins import PINS_FILE, Pin, parse_pins
from patchseries.model.series_file import checked_name
from patchseries.repo.files_tables import update_tables
from patchseries.repo.repository import Repository, decode
from patchseries.repo.workspace import Workspace
from patchseries.upstream.history.fetch import remembered_url
from patchseries.upstream.kinds import resolve
from patchseries.upstream.spelling import parse_source
from patchseries.vendor_folder.folder import VendorFolder


@dataclass(frozen=True)
class PinUse:
    """A pin, and the images that use it."""

    pin: Pin
    images: list[str]

    def json_form(self) -> dict[str, Any]:
        return {**self.pin.json_form(), "images": self.images}


@dataclass(frozen=True)
class PinList:
    """Every pin, in the order of the pins file."""

    pins: list[PinUse]


@dataclass(frozen=True)
class SyncedPins:
    """The names of the pins whose files table was rewritten."""

    changed: list[str]


def add_pin(
    workspace: Workspace,
    source: str,
    *,
    name: str | None = None,
    platform: str | None = None,
    history: str | None = None,
) -> Pin:
    """Pin `source`, as `name` or under its package's name. `platform` picks one wheel or one container image.

    `history` is the URL of upstream's git repository, whose commits explain the conflicts of a move.
    """
    history = None if history is None else remembered_url(workspace.access, history)
    with workspace.writing():
        pins = workspace.repo.pins
        if name is not None:
            checked_name("a pin", name)
        pin = resolve(workspace.access, parse_source(source), base=workspace.start, platform=platform)
        pin = replace(pin, name=name or pin.name, history=history)
        if not pins.setdefault(pin.name, pin).is_same_upstream(pin):
            raise SeriesError(
                f"the pin {pin.name} exists already, at {pins[pin.name].label}",
                hint="move it with `series refresh --to SOURCE`, or add a second pin with --as NAME",
                code="name-taken",
            )
        old = pins[pin.name]  # if it was there already, it may learn more about where its content is
        said = {
            key: getattr(pin, key) or getattr(old, key) for key in ("platform", "index_url", "installed_in", "history")
        }
        pins[pin.name] = replace(old, **said)
        return pins[pin.name]


def list_pins(workspace: Workspace) -> PinList:
    """Each pin, and the images that use it."""
    with workspace.reading():
        return PinList([PinUse(pin, workspace.repo.images_using(name)) for name, pin in workspace.repo.pins.items()])


def remove_pin(workspace: Workspace, name: str) -> Pin:
    """Remove a pin that no series uses, and give it."""
    with workspace.writing(once=("remove", name)):
        repo = workspace.repo
        pin = repo.pin(name)
        if images := repo.users_of(name):
            raise SeriesError(
                f"the pin {name} is used by {', '.join(images)}",
                hint="take its patches, parked ones too, out of those series first",
                code="in-use",
            )
        del repo.pins[name]
        return pin


def rename_pin(workspace: Workspace, name: str, new_name: str) -> Renamed:
    """Rename a pin, its folder in patches/, and its patches in every series. Vendor folders keep their edits."""
    from patchseries.repo.pins_edit import with_pin_renamed

    with workspace.writing(once=("rename pin", name, new_name)) as transaction:
        repo = workspace.repo
        repo.pin(name)
        if checked_name("a pin", new_name) in repo.pins:
            raise SeriesError(f"the pin {new_name} exists already", hint="choose another name", code="name-taken")
        if any(pin_of(path) == new_name for path in repo.files_under("patches")):
            raise SeriesError(
                f"patches/{new_name} exists already",
                hint="choose another name, or remove that folder",
                code="name-taken",
            )
        paths = [path for path in {*repo.files_under("patches"), *repo.listed_patches()} if path.startswith(f"{name}/")]
        new_names = {path: new_name + path.removeprefix(name) for path in sorted(paths)}
        for image in repo.images():
            VendorFolder(workspace.root, image).stage_rename(transaction, new_names, {name: new_name})
        repo.rename_patches(new_names)
        repo.write_pins_text(with_pin_renamed(repo.pins_text(), name, new_name))
        return Renamed(name, new_name)


def sync_pins(workspace: Workspace) -> SyncedPins:
    """Make each pin's files table list, in sorted order, the upstream files that its patches touch.

    Conflict markers that git left within those tables are mended.
    """
    from patchseries.repo.pins_edit import with_sorted_files

    with workspace.writing():
        repo = workspace.repo
        mended = _mend_merge(repo)
        for image in repo.images():
            repo.pins_of(image)
        order = {name: list(pin.files) for name, pin in repo.pins.items()}
        repo.write_pins_text(with_sorted_files(repo.pins_text()))
        changed = {*mended, *update_tables(workspace, repo.pins)}
        return SyncedPins(
            [name for name, pin in repo.pins.items() if name in changed or list(pin.files) != order[name]]
        )


def _mend_merge(repo: Repository) -> list[str]:
    """If the two sides of git's conflicts differ only in files tables, take ours. Gives the pins of those tables."""
    data = repo.read(PINS_FILE) or b""
    if not has_conflict_markers(data):
        return []
    texts = [decode(side, PINS_FILE) for side in conflict_sides(data)]
    try:
        ours, theirs = ({name: replace(pin, files={}) for name, pin in parse_pins(x).items()} for x in texts)
        is_within_tables = ours == theirs
    except SeriesError:
        is_within_tables = False
    if not is_within_tables:
        raise SeriesError(
            f"{PINS_FILE} has git conflict markers outside its files tables",
            details=[NOTHING_CHANGED],
            hint="choose the pins by hand, keeping either side's files tables, then run `series pin sync` again",
            code="git-conflict",
        )
    repo.write_pins_text(texts[0])
    return [name for name, pin in parse_pins(texts[1]).items() if pin.files != repo.pins[name].files]
