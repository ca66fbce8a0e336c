"""Pin a snapshot by the digest of its list of files, and open such a pin."""

from __future__ import annotations

import json
from collections.abc import Callable

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import normalized
from patchseries.model.paths import checked_path
from patchseries.model.pins import Pin
from patchseries.model.tree import Entry
from patchseries.upstream.access import TEAMMATE_HINT, Access, require_digest
from patchseries.upstream.cached_tree import CachedTree
from patchseries.upstream.snapshots.snapshot import Snapshot
from patchseries.upstream.spelling import Source


def pin_snapshot(access: Access, source: Source, platform: str | None) -> Pin:
    if platform:
        source = source._replace(options=source.options | {"platform": platform})
    snapshot = _read(access, source, None)
    for path in snapshot.entries:
        checked_path(path, str(snapshot.source))
    package, digests = normalized(source.name), {"tree": access.cache.put(snapshot.listing)}
    stored, folder = str(snapshot.source), snapshot.installed_in
    return Pin(package, package, snapshot.version, (), stored, digests, {}, platform=platform, installed_in=folder)


class SnapshotTree(CachedTree):
    """The tree of a pin with a `tree` digest. If the cache lacks any of its files, the whole source is read again."""

    def __init__(self, access: Access, source: Source, pin: Pin) -> None:
        self._access, self._source, self._digest = access, source, pin.digests["tree"]
        listing = json.loads(access.cache.get(self._digest) or self.read_again().listing)
        super().__init__({checked_path(path, pin.name): Entry(*entry) for path, entry in listing.items()}, access.cache)

    def read_again(self, *, distrust_cache: bool = False) -> Snapshot:
        """Read the source, and check it against the pin."""
        try:
            snapshot = _read(self._access, self._source, self._digest, distrust_cache=distrust_cache)
        except SeriesError as error:
            if self._access.is_online:
                error.hints.append(TEAMMATE_HINT)
            raise
        hint = "restore what was pinned, or move the pin to what is there now with `series refresh --to`"
        require_digest(str(self._source), self._digest, snapshot.digest, hint)
        self._access.cache.put(snapshot.listing)
        return snapshot

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        self.read_again()
        for path in paths:
            if (data := self._cache.get(self.entries[path].digest)) is None:
                raise SeriesError(f"the cache lost {path} as soon as it was written", hint="check the cache's disk")
            take(path, data)

    def verify_whole(self) -> None:
        self.read_again(distrust_cache=True)

    def cache_keys(self) -> tuple[list[str], list[str]]:
        return [self._digest], []


def _read(access: Access, source: Source, pinned: str | None, *, distrust_cache: bool = False) -> Snapshot:
    """`pinned` is the digest of an existing pin's tree, or None for a new pin. A cached pin imports no reader."""
    if source.kind == "container":
        from patchseries.upstream.snapshots.container.read import read_container

        return read_container(access, source, pinned, distrust_cache=distrust_cache)
    from patchseries.upstream.snapshots.commit import read_commit
    from patchseries.upstream.snapshots.folder import read_folder

    return (read_commit if source.kind == "git" else read_folder)(access, source, pinned)
