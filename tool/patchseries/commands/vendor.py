"""Fill the cache for offline work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.sources.saved import restore_trees, save_trees
from patchseries.workspace.workspace import Workspace


class Vendored(NamedTuple):
    pin: str
    version: str
    files: int


def vendor(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    full: bool = False,
    save: str | None = None,
    restore: str | None = None,
) -> list[Vendored]:
    """`full` reads whole artifacts and checks their digests. `save` and `restore` name a file of the trees."""
    with workspace.reading():
        pins = [workspace.repo.pin(name) for name in names or workspace.repo.pins]
        if restore:
            held = restore_trees(workspace.access, workspace.start / restore)
            pins = [pin for pin in pins if names or held.intersection(pin.content)]
            if not pins:
                raise SeriesError(f"{restore} holds none of these pins", hint="save it from the same vendor-pins.toml")
        trees = list(map(workspace.tree, pins))
        for tree in trees:
            if full:
                tree.verify_whole()
            tree.stream(tree.entries, lambda path, file: None)
            tree.cache_keys()
        if save:
            save_trees(workspace.access, trees, workspace.start / save)
        return [Vendored(pin.name, pin.version, len(tree.entries)) for pin, tree in zip(pins, trees, strict=True)]
