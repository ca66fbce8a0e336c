"""`series vendor`: fill the cache for offline work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from patchseries.disk.pruning import size_of
from patchseries.errors import SeriesError, UsageError
from patchseries.repo.workspace import Workspace
from patchseries.upstream.saved import restore_trees, save_trees


@dataclass(frozen=True)
class CachedPin:
    """A pin whose source is in the cache, and how many files that is."""

    pin: str
    version: str
    files: int


@dataclass(frozen=True)
class VendorReport:
    """The pins that are now in the cache."""

    pins: list[CachedPin]
    cache: str
    cache_bytes: int
    """The size of the whole cache, which other repositories share."""


def vendor(
    workspace: Workspace,
    names: Sequence[str] = (),
    *,
    images: Sequence[str] = (),
    full: bool = False,
    save: str | None = None,
    restore: str | None = None,
) -> VendorReport:
    """Put the source of the pins `names` and those of `images`, or of every pin, in the cache for offline work.

    `full` also reads each whole wheel or container image again and checks its digest. `restore` names a file to take
    the source from, and `save` a file to write it to, which a teammate can restore.
    """
    if "" in (save, restore):
        raise UsageError("the name of the file to save or restore is empty", hint="give a file, such as trees.zip")
    with workspace.reading():
        names = list(dict.fromkeys([*names, *workspace.pins_used_by(images)]))
        pins = [workspace.repo.pin(name) for name in (names if names or images else workspace.repo.pins)]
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
            tree.cache_keys()  # reads the other wheels' listings into the cache
        if save:
            save_trees(workspace.access, trees, workspace.start / save)
        pairs = zip(pins, trees, strict=True)
        cached = [CachedPin(pin.name, pin.version, len(tree.entries)) for pin, tree in pairs]
        folder = workspace.access.cache.folder
        return VendorReport(cached, str(folder.parent), size_of(folder))
