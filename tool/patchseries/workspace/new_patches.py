"""Append patches to a series, for `import` and `capture`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.core.formats.pins import pin_named
from patchseries.core.patch.model import Patch
from patchseries.core.patch.render import render_patch
from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.workspace import Workspace


class Added(NamedTuple):
    image: str
    patches: list[str]


def stack_so_far(workspace: Workspace, image: str, named: Sequence[str], *, every_package: bool) -> Stack:
    """The series applied, beside the pins that are `named` or, with `every_package`, those of other packages."""
    repo = workspace.repo
    is_new = image not in repo.images()
    patches, pins = ([], {}) if is_new else (repo.patches(image), repo.pins_of(image))
    packages = {pin.package for pin in pins.values()}
    more = [
        pin_named(name, pins | {k: v for k, v in repo.pins.items() if v.package not in packages or k == name})
        for name in named
    ]
    more += [pin for pin in repo.pins.values() if every_package and pin.package not in packages]
    pins |= {pin.name: pin for pin in more}
    if not pins:
        raise SeriesError("there is no pin to patch", hint="add one with `series pin add SOURCE`")
    return workspace.pristine(pins, patches).push(patches)


def append_patches(workspace: Workspace, image: str, patches: Sequence[Patch]) -> Added:
    repo = workspace.repo
    if patches and image not in repo.images():
        workspace.note_new_image(image)
    for patch in patches:
        try:
            repo.add_patch(image, patch.name, render_patch(patch))
        except SeriesError as error:
            error.hints = ["give it another with --name; or list that patch in the series file, to share it"]
            raise
    if patches:
        update_tables(workspace, {patch.pin for patch in patches})
        workspace.stack(image)
    return Added(image, [patch.name for patch in patches])
