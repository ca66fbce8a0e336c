"""Keep the pins."""

from __future__ import annotations

from patchseries.core.formats.pins import Pin
from patchseries.core.formats.series_file import checked_name
from patchseries.errors import SeriesError
from patchseries.sources.kinds import resolve
from patchseries.sources.spelling import parse_source
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.workspace import Workspace


def add_pin(workspace: Workspace, source: str, *, name: str | None = None, platform: str | None = None) -> Pin:
    with workspace.writing():
        pins = workspace.repo.pins
        if name is not None:
            checked_name("a pin", name)
        pin = resolve(workspace.access, parse_source(source), base=workspace.start, platform=platform)
        pin = pin._replace(name=name or pin.name)
        if pins.setdefault(pin.name, pin).content != pin.content:
            raise SeriesError(
                f"the pin {pin.name} exists already, at {pins[pin.name].label}",
                hint="move it with `series refresh --to SOURCE`, or add a second pin with --as NAME",
            )
        return pins[pin.name]


def list_pins(workspace: Workspace) -> list[tuple[Pin, list[str]]]:
    """Each pin, and the images that use it."""
    with workspace.reading():
        return [(pin, workspace.repo.images_using(name)) for name, pin in workspace.repo.pins.items()]


def remove_pin(workspace: Workspace, name: str) -> Pin:
    with workspace.writing(once=("remove", name)):
        pin = workspace.repo.pin(name)
        if images := workspace.repo.images_using(name):
            raise SeriesError(
                f"the pin {name} is used by {', '.join(images)}",
                hint="take its patches out of those series first",
            )
        del workspace.repo.pins[name]
        return pin


def sync_pins(workspace: Workspace) -> list[str]:
    """Rewrite the files tables; gives the pins whose table changed."""
    with workspace.writing():
        for image in workspace.repo.images():
            workspace.repo.pins_of(image)
        return update_tables(workspace, workspace.repo.pins)
