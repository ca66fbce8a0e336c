"""Append patches to series, for `import` and `capture`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from patchseries.disk.transaction import Transaction
from patchseries.errors import Problems, SeriesError
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Patch
from patchseries.model.pins import pin_named
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.files_tables import update_tables
from patchseries.repo.repository import Repository
from patchseries.repo.shared_patches import misplaced_hunks, unambiguous_everywhere
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.backport import Backport
from patchseries.restack.report import MoveReport


@dataclass(frozen=True)
class Added:
    """What `import` or `capture` did."""

    image: str
    """The first of `images`."""
    patches: list[str]
    """The patches that were added, or given a new revision."""
    images: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each series that was named or changed, with its share of `patches`."""
    replaced: bool = False
    """Whether `patches` were there before, and got a new revision."""
    carried: Sequence[str] = ()
    """The later patches that were rewritten to follow a new revision."""
    merge: MoveReport | None = None
    """With --merge, after a conflict: how each patch fared. While its `waiting` is set, nothing is saved yet."""


class Addition(NamedTuple):
    """Patches for the end of one series."""

    stack: Stack
    """The series so far."""
    patches: list[Patch]


_Forms = dict[str, tuple[Patch, Patched]]
"""By image: its own form of one patch, and the tree that this goes on."""


def stack_so_far(workspace: Workspace, image: str, named: Sequence[str], *, every_package: bool) -> Stack:
    """The series applied, beside the pins that are `named` or, with `every_package`, those of other packages."""
    repo = workspace.repo
    repo.series(image, create=True)  # refuses a name that no image may have
    is_new = image not in repo.images()
    patches, pins = ([], {}) if is_new else (repo.patches(image), repo.pins_of(image))
    packages = {pin.package for pin in pins.values()}
    more = [
        pin_named(name, pins | {k: v for k, v in repo.pins.items() if v.package not in packages or k == name})
        for name in named
    ]
    more += [pin for pin in repo.pins.values() if every_package and pin.package not in packages]
    pins = pins | {pin.name: pin for pin in more}
    if not pins:
        raise SeriesError("there is no pin to patch", hint="add one with `series pin add SOURCE`")
    return workspace.pristine(pins, patches).push(patches)


def append_patches(workspace: Workspace, additions: Mapping[str, Addition]) -> Added:
    """Stage each image's patches. Images that get a patch of one name share its file.

    So does an image whose new patch has the name and the effect of a stored one.
    """
    repo = workspace.repo
    forms = _forms_by_name(additions)
    shared = {name: _shared_form(by_image) for name, by_image in forms.items()}
    stored = [name for name in shared if repo.has_patch(name) or repo.images_using(name)]
    if taken := [name for name in stored if not _can_share(repo, name, forms[name])]:
        raise Problems(
            [SeriesError(f"patches/{name} exists already", code="name-taken") for name in taken],
            hint="give it another name with --name; `series import --replace PATCH` takes a new revision of it",
        )
    for name in stored:
        workspace.reporter.note(f"patches/{name} makes this change already, so it is shared as it is")
    for image, (_, patches) in additions.items():
        if patches and image not in repo.images():
            workspace.note_new_image(image)
        for patch in patches:
            if repo.has_patch(patch.name):
                series = repo.series(image, create=True)
                series.insert(patch.name, position=len(series.patches))
                repo.write_series(image, series)
            else:
                repo.add_patch(image, patch.name, render_patch(shared[patch.name]))
    update_tables(workspace, {patch.pin for patch in shared.values()})
    for image in (image for image, addition in additions.items() if addition.patches):
        workspace.stack(image)
    if (stored or len(additions) > 1) and (errors := list(misplaced_hunks(workspace, shared))):
        raise Problems(errors)
    images = {image: [patch.name for patch in addition.patches] for image, addition in additions.items()}
    return Added(next(iter(additions)), list(shared), images=images)


def merge_in(
    workspace: Workspace,
    transaction: Transaction,
    images: Sequence[str],
    patches: Sequence[Patch],
    backport: Backport,
    moves: Sequence[str],
    *,
    replaces: str | None = None,
) -> Added:
    """Hand patches that conflict over to the machinery of a pin move, which waits with markers."""
    from patchseries.restack.waiting.finish_or_wait import merge_patches

    for image in (image for image in images if image not in workspace.repo.images()):
        workspace.note_new_image(image)
    origins, quick = backport.origins, backport.quick
    report = merge_patches(
        workspace, transaction, images, patches, origins=origins, replaces=replaces, moves=moves, quick=quick
    )
    saved = [patch.name for patch in patches if not report.waiting and workspace.repo.has_patch(patch.name)]
    return Added(images[0], saved, images=dict.fromkeys(images, saved), replaced=bool(replaces), merge=report)


def _forms_by_name(additions: Mapping[str, Addition]) -> dict[str, _Forms]:
    forms: dict[str, _Forms] = {}
    for image, (stack, patches) in additions.items():
        for patch in patches:
            if image in forms.setdefault(patch.name, {}):
                raise SeriesError(
                    f"two of these would be named {patch.name}",
                    hint="import one of them with --name",
                    code="name-taken",
                )
            forms[patch.name][image] = patch, stack.trees[patch.pin]
            stack = stack.push([patch])
    return forms


def _shared_form(forms: _Forms) -> Patch:
    """One text that does in every image what that image's own form of the patch does."""
    home = next(iter(forms))
    shared = unambiguous_everywhere(*forms[home], [tree for _, tree in forms.values()])
    for image, form in forms.items():
        if not _does_the_same(shared, *form):
            raise SeriesError(
                f"{shared.name} needs one form in {home} and another in {image}",
                hint=f"import it into {image} on its own, with another --name",
                code="shared-patch-misplaced",
            )
    return shared


def _can_share(repo: Repository, name: str, forms: _Forms) -> bool:
    """Whether the stored patch `name` is new to each image that is to get one so named, and does the same there."""
    if not repo.has_patch(name) or any(name in repo.series(x, create=True).patches_and_parked for x in forms):
        return False
    return all(_does_the_same(repo.patch(name), *form, only_once=True) for form in forms.values())


def _does_the_same(patch: Patch, own: Patch, tree: Patched, *, only_once: bool = False) -> bool:
    attempt = tree.attempt(patch, only_once=only_once)
    return not attempt.errors and attempt.changes == tree.attempt(own).changes
