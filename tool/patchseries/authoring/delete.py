"""`series delete`: take a patch out of a series, or out of all."""

from __future__ import annotations

from dataclasses import dataclass
from shlex import quote

from patchseries.disk.transaction import Transaction
from patchseries.errors import NOTHING_CHANGED, SeriesError, at_most_one
from patchseries.model.patch.values import pin_of
from patchseries.model.series_file import find_patch
from patchseries.repo.files_tables import update_tables
from patchseries.repo.landings import hunks_apart, landings
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class Deleted:
    """The patch that `delete` took out, and whether its file went too."""

    patch: str
    images: list[str]
    """The images whose series it was taken out of."""
    file_removed: bool


def delete(
    workspace: Workspace,
    image: str | None = None,
    patch: str | None = None,
    *,
    following: bool = False,
    everywhere: bool = False,
    remove_file: bool = False,
    force: bool = False,
) -> Deleted:
    """Take `patch` out of the image's series. The default is the top patch, or with `following` the next one.

    `everywhere` takes it out of every series, updates their vendor folders and removes its file; a named patch then
    needs no image. `remove_file` removes the file if no other series has it. `force` discards unsaved edits.
    """
    at_most_one({"-n": following, "a patch": patch is not None})
    with workspace.writing(once=("delete", image, patch, following, everywhere)) as transaction:
        repo = workspace.repo
        if everywhere and patch is not None and image is None:
            name, images = find_patch(patch, sorted({*repo.listed_patches(), *repo.patch_files()}), "patch"), []
        else:
            state = VendorState(workspace, image)
            name, images = _chosen_patch(state, patch, following, everywhere), [state.image]
        if everywhere:
            images = repo.users_of(name)
        states = [VendorState(workspace, each) for each in images]
        for state in states:
            _refuse_displaced_hunks(workspace, state, name)
        repo.unlist(name, images)
        removed = _remove_file_if_unused(workspace, name, remove_file or everywhere)
        update_tables(workspace, repo.pins.keys() & {pin_of(name)})
        for state in states:
            _update_folder(workspace, transaction, state, name, force)
        return Deleted(name, images, removed)


def _chosen_patch(state: VendorState, typed: str | None, following: bool, anywhere: bool) -> str:
    if following:
        if state.count == len(state.names):
            raise SeriesError(f"{state.image} has no unapplied patch", hint="name the patch to delete")
        return state.names[state.count]
    name = state.patch_named(typed, or_parked=True)
    if not anywhere and name in state.names[: max(state.count - 1, 0)]:
        raise SeriesError(
            f"{name} is applied, and is not on top", hint=f"run `series pop -s {state.image} {quote(name)}` first"
        )
    return name


def _refuse_displaced_hunks(workspace: Workspace, state: VendorState, name: str) -> None:
    """Refuse if, without the patch, a later hunk would match a twin of the code that it was made for."""
    repo = workspace.repo
    if name not in state.names[:-1]:
        return
    try:
        patches = repo.patches(state.image)
        pristine = workspace.pristine(repo.pins_of(state.image), patches)
    except SeriesError:
        return  # a patch that is missing or unreadable must still be easy to delete
    others = [patch for patch in patches if patch.name != name]
    with_it = (landing for landing in landings(pristine, patches) if landing.patch != name)
    for before, after in zip(with_it, landings(pristine, others), strict=True):
        for index in hunks_apart(before, after):
            raise SeriesError(
                f"without {name}, {after.patch} would change different code in {state.image}",
                details=[
                    f"hunk {index + 1} of {after.diff.paths[0]} would match a look-alike at line "
                    f"{after.places[index] + 1}",
                    NOTHING_CHANGED,
                ],
                hint=f"undo its changes in the vendor folder and refresh it, so that {after.patch} is carried along; "
                "then delete it",
            )


def _remove_file_if_unused(workspace: Workspace, name: str, remove: bool) -> bool:
    """Remove the patch's file if that is asked for and no series still names it. Gives whether it was removed."""
    repo, note = workspace.repo, workspace.reporter.note
    if others := repo.users_of(name):
        note(f"patches/{name} stays, for {', '.join(others)}")
    elif remove:
        repo.write_patch(name, None)
    elif repo.has_patch(name):
        note(f"patches/{name} stays, and `series check` will call it unused; -r removes it too")
    return remove and not others


def _update_folder(workspace: Workspace, transaction: Transaction, state: VendorState, name: str, force: bool) -> None:
    """Take the deleted patch off the vendor folder, along with any patch that does not apply without it."""
    remaining = [each for each in state.names if each != name]
    try:
        failures = workspace.failing_patches(state.image)
    except SeriesError as error:
        failures = {"": error.parts()}
    for errors in failures.values():
        workspace.reporter.warn(f"{state.image}: without it, {errors[0].message}")
    if name in state.names[: state.count]:
        if not force:
            state.folder.require_saved()
        count = min([state.count - 1, *(index for index, each in enumerate(remaining) if each in failures)])
        state.folder.stage(transaction, workspace.stack(state.image, count))
