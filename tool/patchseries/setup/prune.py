"""`series vendor --prune`: delete from the cache what no pin needs, and the views that no program is on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from patchseries.disk.cache import Cache
from patchseries.disk.pruning import prune, size_of
from patchseries.errors import SeriesError
from patchseries.install.view.home import views_home
from patchseries.install.view.pruning import prune_views
from patchseries.model.packages.metadata import record_hashes
from patchseries.model.pins import PINS_FILE, Pin
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.state import load_state
from patchseries.upstream.history.fetch import name_in_cache
from patchseries.upstream.wheels.tree import note_of_wheel


@dataclass(frozen=True)
class Pruned:
    """What `prune_cache` deleted, or would delete."""

    cache: str
    cache_bytes: int
    """What is left."""
    freed_bytes: int
    repositories: list[str]
    """Those whose pins were spared."""
    written: bool
    views: str
    """The folder of views."""
    freed_view_bytes: int


def prune_cache(workspace: Workspace, *, dry_run: bool = False) -> Pruned:
    """Delete all that the cache holds, but for the source of the pins of the repositories that have used it.

    That takes other releases, other branches' pins and remembered results. Views that no program is on go too.
    `dry_run` only counts the bytes.
    """
    cache = workspace.access.cache
    with cache.alone(), workspace.reporter.working("pruning the cache"):
        roots = sorted(root for root in {workspace.root, *cache.users()} if (root / PINS_FILE).exists())
        needed = {name for root in roots for name in _needed_at(root, cache)}
        before = size_of(cache.folder)
        freed = prune(cache, needed, dry_run=dry_run)
    home = views_home()
    with workspace.reporter.working("pruning views"):
        views = prune_views(home, dry_run)
    return Pruned(str(cache.folder.parent), before - freed, freed, list(map(str, roots)), not dry_run, home, views)


def _needed_at(root: Path, cache: Cache) -> Iterator[str]:
    """What a repository's pins need, and its waiting move or merge: the releases and the history between them."""
    repo = Repository(root)
    try:
        pins, waiting = list(repo.pins.values()), load_state(repo)
    except SeriesError as error:
        error.details.append(f"{root} shares the cache, and what it needs cannot be told; nothing was pruned")
        raise
    if waiting:
        pins += [*waiting.targets.values(), *(waiting.merge.origins.values() if waiting.merge else ())]
        yield from (name_in_cache(repo.pins[name], new) for name, new in waiting.targets.items() if name in repo.pins)
    for pin in pins:
        yield from _needed_by(pin, cache)


def _needed_by(pin: Pin, cache: Cache) -> Iterator[str]:
    """Its tree is not opened, since that fails offline unless the cache holds the listing of every wheel."""
    yield from pin.content
    if "tree" in pin.digests:
        yield from (digest for digest, _ in json.loads(cache.get(pin.digests["tree"]) or b"{}").values())
        return
    wheels = {wheel.sha256: wheel.record for wheel in pin.wheels} or {pin.digests["sha256"]: pin.digests["record"]}
    for digest, record in wheels.items():
        yield from (digest, note := note_of_wheel(digest))
        yield from (of_file for _, of_file in record_hashes(cache.get(record) or b"").values())
        yield from (cache.get_note(note) or {}).get("sha256", {}).values()
