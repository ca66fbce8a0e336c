"""Sources that have no RECORD are read whole. The pin's `tree` is the digest of their listing."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Mapping
from typing import NamedTuple

from patchseries.core.formats.metadata import normalized
from patchseries.core.formats.pins import Pin
from patchseries.core.patch.model import sha256
from patchseries.core.trees.paths import checked_path
from patchseries.core.trees.tree import Entry
from patchseries.errors import SeriesError, abridged
from patchseries.sources.access import Access
from patchseries.sources.cached_tree import CachedTree
from patchseries.sources.spelling import Source


class Snapshot(NamedTuple):
    source: Source
    """Resolved, so that reading it again gives the same."""
    version: str
    entries: dict[str, Entry]
    """Their content is in the cache."""

    @property
    def listing(self) -> bytes:
        return json.dumps(self.entries, sort_keys=True, separators=(",", ":")).encode()


Read = Callable[[Access, Source, bool], Snapshot]
"""The last argument says to trust nothing that was cached."""


def pin_snapshot(access: Access, source: Source, read: Read) -> Pin:
    snapshot = read(access, source, False)
    for path in snapshot.entries:
        checked_path(path, str(snapshot.source))
    package, digest = normalized(source.name), access.cache.put(snapshot.listing)
    return Pin(package, package, snapshot.version, (), str(snapshot.source), {"tree": digest}, {})


def check_links(access: Access, links: Mapping[str, str], source: Source) -> None:
    """`links` are a tree's symlinks and what they point at. A tree holds none, and none may leave it."""
    for path, target in sorted(links.items()):
        if posixpath.normpath(posixpath.join(posixpath.dirname(path), target)).partition("/")[0] in ("", ".."):
            raise SeriesError(
                f"{source.name}: the link {path} points at {target}, which leaves the tree",
                hint="pin a copy in which that is a real file or folder (`cp -rL` makes one)",
            )
    if links:
        access.reporter.warn(f"{source.name}: symlinks are left out: {', '.join(abridged(sorted(links), 3))}")


class SnapshotTree(CachedTree):
    def __init__(self, access: Access, source: Source, pin: Pin, read: Read) -> None:
        self._access, self._source, self._pin, self._read = access, source, pin, read
        listing = access.cache.get(pin.digests["tree"]) or self._read_again(afresh=False)
        entries = {checked_path(path, pin.name): Entry(*entry) for path, entry in json.loads(listing).items()}
        super().__init__(entries, access.cache)

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        self._read_again(afresh=False)
        for path in paths:
            if (data := self._cache.get(self.entries[path].digest)) is None:
                raise SeriesError(f"the cache lost {path} as soon as it was written", hint="check the cache's disk")
            take(path, data)

    def verify_whole(self) -> None:
        self._read_again(afresh=True)

    def cache_keys(self) -> tuple[list[str], list[str]]:
        return [self._pin.digests["tree"]], []

    def _read_again(self, *, afresh: bool) -> bytes:
        try:
            listing = self._read(self._access, self._source, afresh).listing
        except SeriesError as error:
            if self._access.is_online:
                error.hints.append(
                    "a teammate who has it cached can pass it on: `series vendor --save`, then --restore"
                )
            raise
        if sha256(listing) != self._pin.digests["tree"]:
            raise SeriesError(
                f"{self._source} does not match the digest of the pin {self._pin.name}",
                details=[f"expected {self._pin.digests['tree']}", f"found    {sha256(listing)}"],
                hint="restore what was pinned, or move the pin to what is there now with `series refresh --to`",
            )
        self._access.cache.put(listing)
        return listing
