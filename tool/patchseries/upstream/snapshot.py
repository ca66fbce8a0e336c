"""A commit, a folder or a container image is read whole. The pin's `tree` is the digest of its list of files."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import NamedTuple

from patchseries.errors import SeriesError, abridged
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.values import sha256
from patchseries.model.paths import checked_path
from patchseries.model.pins import Pin
from patchseries.model.tree import Entry
from patchseries.upstream.access import TEAMMATE_HINT, Access
from patchseries.upstream.cached_tree import CachedTree
from patchseries.upstream.spelling import Source


class SourceSnapshot(NamedTuple):
    """What a source held when it was read. The content of its entries is in the cache."""

    source: Source
    """With a tag or branch replaced by a digest or hash, so that reading it again gives the same."""
    version: str
    entries: dict[str, Entry]
    installed_in: str | None = None


class Expectation(NamedTuple):
    """What is known about a source before it is read."""

    tree: str | None = None
    """The digest of an existing pin's tree. None while a new pin is made."""
    distrust_cache: bool = False


ReadSnapshot = Callable[[Access, Source, Expectation], SourceSnapshot]


def listing_digest(entries: dict[str, Entry]) -> str:
    return sha256(_listing(entries))


def pin_snapshot(access: Access, source: Source, read: ReadSnapshot) -> Pin:
    snapshot = read(access, source, Expectation())
    for path in snapshot.entries:
        checked_path(path, str(snapshot.source))
    package, digests = normalized(source.name), {"tree": access.cache.put(_listing(snapshot.entries))}
    return Pin(
        package, package, snapshot.version, (), str(snapshot.source), digests, {}, installed_in=snapshot.installed_in
    )


def read_pinned(
    access: Access, source: Source, pin: Pin, read: ReadSnapshot, *, distrust_cache: bool = False
) -> SourceSnapshot:
    """Read an existing pin's source again, and check it against the pin."""
    try:
        snapshot = read(access, source, Expectation(pin.digests["tree"], distrust_cache))
    except SeriesError as error:
        if access.is_online:
            error.hints.append(TEAMMATE_HINT)
        raise
    if (found := listing_digest(snapshot.entries)) != pin.digests["tree"]:
        raise SeriesError(
            f"{source} does not match the digest of the pin {pin.name}",
            details=[f"expected {pin.digests['tree']}", f"found    {found}"],
            hint="restore what was pinned, or move the pin to what is there now with `series refresh --to`",
            code="digest-mismatch",
        )
    access.cache.put(_listing(snapshot.entries))
    return snapshot


def warn_of_links(access: Access, links: Iterable[str], source: Source) -> None:
    """Say which symlinks were left out of the tree, and so cannot be patched."""
    if paths := sorted(links):
        access.reporter.warn(f"{source.name}: symlinks are left out: {', '.join(abridged(paths, 3))}")


def _listing(entries: dict[str, Entry]) -> bytes:
    return json.dumps(entries, sort_keys=True, separators=(",", ":")).encode()


class SnapshotTree(CachedTree):
    """The tree of a pin with a `tree` digest. If the cache lacks any of its files, the whole source is read again."""

    def __init__(self, access: Access, source: Source, pin: Pin, read: ReadSnapshot) -> None:
        self._access, self._source, self._pin, self._read = access, source, pin, read
        listing = access.cache.get(pin.digests["tree"]) or _listing(read_pinned(access, source, pin, read).entries)
        entries = {checked_path(path, pin.name): Entry(*entry) for path, entry in json.loads(listing).items()}
        super().__init__(entries, access.cache)

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        read_pinned(self._access, self._source, self._pin, self._read)
        for path in paths:
            if (data := self._cache.get(self.entries[path].digest)) is None:
                raise SeriesError(f"the cache lost {path} as soon as it was written", hint="check the cache's disk")
            take(path, data)

    def verify_whole(self) -> None:
        read_pinned(self._access, self._source, self._pin, self._read, distrust_cache=True)

    def cache_keys(self) -> tuple[list[str], list[str]]:
        return [self._pin.digests["tree"]], []
