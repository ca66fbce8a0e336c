"""`series delete`: take a patch out of a series."""

from __future__ import annotations

from patchseries.core.patch.model import pin_of
from patchseries.errors import SeriesError
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.vendor_state import Named, VendorState
from patchseries.workspace.workspace import Workspace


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
        state = VendorState(workspace, image)
        if following and state.count == len(state.names):
            raise SeriesError(f"{state.image} has no unapplied patch", hint="name the patch to delete")
        name = state.names[state.count] if following else state.patch_named(patch)
        if name in state.names[: max(state.count - 1, 0)]:
            raise SeriesError(f"{name} is applied, and is not on top", hint=f"run `series pop {name}` first")
        series = repo.series(state.image)
        series.remove(name)
        repo.write_series(state.image, series)
        if others := repo.images_using(name):
            workspace.reporter.note(f"patches/{name} stays: {', '.join(others)} still lists it")
        elif remove_file:
            repo.write_patch(name, None)
        else:
            workspace.reporter.note(f"patches/{name} stays, and `series check` will call it unused; -r removes it too")
        update_tables(workspace, [pin_of(name)] if pin_of(name) in repo.pins else [])
        if name in state.names[: state.count]:
            if not force:
                state.folder.require_saved()
            state.folder.stage(transaction, workspace.stack(state.image, state.count - 1))
        try:
            workspace.stack(state.image)
        except SeriesError as error:
            workspace.reporter.warn(f"without it, {error.parts()[0].message}")
        return Named(state.image, name)
