"""Keep each pin's table of the upstream files that patches touch."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from patchseries.model.patch.values import pin_of
from patchseries.model.pins import Pin
from patchseries.repo.workspace import Workspace


def update_tables(workspace: Workspace, names: Iterable[str]) -> list[str]:
    """Bring the named pins' files tables up to date, among the pending changes. Gives the pins that were stale."""
    pins = workspace.repo.pins
    tables = {name: files_table(workspace, pins[name]) for name in names}
    stale = [name for name, files in tables.items() if files != pins[name].files]
    pins.update({name: replace(pins[name], files=tables[name]) for name in stale})
    return stale


def files_table(workspace: Workspace, pin: Pin) -> dict[str, str]:
    """The digest of each upstream file that a series touches through this pin."""
    repo = workspace.repo
    names = {name for name in repo.listed_patches() if pin_of(name) == pin.name}
    paths = sorted({path for name in names for path in repo.patch(name).paths})
    if not paths:
        return {}
    tree = workspace.tree(pin)
    table = {path: tree.entries[path].digest for path in paths if path in tree.entries}
    if table != pin.files:
        tree.require_same_everywhere(paths)
    return table
