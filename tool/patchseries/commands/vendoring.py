"""Fill the cache for offline work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.commands.workspace import Workspace


class Vendored(NamedTuple):
    pin: str
    version: str
    files: int


def vendor(workspace: Workspace, names: Sequence[str] = (), *, full: bool = False) -> list[Vendored]:
    """`full` reads whole artifacts and checks their digests."""
    with workspace.reading():
        done = []
        for pin in [workspace.repo.pin(name) for name in names or workspace.repo.pins]:
            tree = workspace.tree(pin)
            if full:
                tree.verify_whole()
            tree.stream(tree.entries, lambda path, file: None)
            tree.cache_keys()
            done.append(Vendored(pin.name, pin.version, len(tree.entries)))
        return done
