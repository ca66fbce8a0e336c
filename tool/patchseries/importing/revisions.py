"""Find the stored patches that a new revision of a diff replaces, and the trees that it must apply to."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from patchseries.errors import SeriesError, UsageError
from patchseries.importing.batch import with_origin
from patchseries.model.patch.header import header_field
from patchseries.model.patch.values import Patch, without_pin
from patchseries.model.series_file import find_patch
from patchseries.model.stack import Stack
from patchseries.repo.patch_comparison import substance
from patchseries.repo.workspace import Workspace


class Replaced(NamedTuple):
    image: str
    """The series on which the new revision is read."""
    patches: dict[str, Patch]
    """By pin: the named patch first, then those that were split from the same diff."""
    base: Stack
    """The series, with each of those pins as it is just below its patch."""


def find_replaced(workspace: Workspace, typed: str, images: Sequence[str]) -> Replaced:
    """`images` are series that must list the patch; with none, every series is searched."""
    repo = workspace.repo
    names = {name for image in images or repo.images() for name in repo.series(image).patches}
    name = find_patch(typed, names, "listed patch", hint="import it with --into IMAGE first")
    users = repo.images_using(name)
    if strangers := [image for image in images if image not in users]:
        raise UsageError(
            f"{strangers[0]} does not list {name}", hint="leave out --into: --replace reaches every series"
        )
    image, named = (images or users)[0], repo.patch(name)
    listed, origin = repo.patches(image), header_field(named.header, "Origin")
    patches = {named.pin: named} | {
        patch.pin: patch
        for patch in listed
        if without_pin(patch.name) == without_pin(name) and header_field(patch.header, "Origin") == origin
        if origin
    }
    ends = {patch.pin: index for index, patch in enumerate(listed) if patch in patches.values()}
    below = [patch for index, patch in enumerate(listed) if index < ends.get(patch.pin, len(listed))]
    return Replaced(image, patches, workspace.pristine(repo.pins_of(image), below).push(below))


def copies_left_behind(workspace: Workspace, replaced: Replaced) -> list[str]:
    """The patches of other pins that have the name, the `Origin:` and the old revision of the replaced one."""
    repo, named = workspace.repo, next(iter(replaced.patches.values()))
    origin = header_field(named.header, "Origin")
    others = (f"{pin}/{named.name.partition('/')[2]}" for pin in repo.pins if pin not in replaced.patches)
    return [
        name
        for name in others
        if origin and repo.images_using(name) and header_field(repo.patch(name).header, "Origin") == origin
        if substance(repo.patch(name)) == substance(named)
    ]


def recorded_origin(patch: Patch) -> str:
    if origin := header_field(patch.header, "Origin"):
        return origin
    raise SeriesError(
        f"{patch.name} has no `Origin:` line to fetch",
        hint=f"give the new revision: `series import FILE --replace {shlex.quote(patch.name)}`",
        code="no-origin",
    )


def as_revisions(replaced: Replaced, adopted: Sequence[Patch], label: str, origin: str | None) -> list[Patch]:
    """The diffs of `adopted`, under the names and headers of the stored patches. `origin` is their new `Origin:`."""
    by_pin = {patch.pin: patch for patch in adopted}
    if extra := [path for pin, patch in by_pin.items() if pin not in replaced.patches for path in patch.paths]:
        raise SeriesError(
            f"{label} also changes another pin, which {next(iter(replaced.patches.values())).name} cannot hold",
            details=extra,
            hint="take one pin's part at a time, with --pin PIN --drop-unshipped",
        )
    return [
        old._replace(header=with_origin(old.header, origin), diffs=by_pin[pin].diffs)
        for pin, old in replaced.patches.items()
        if pin in by_pin
    ]
