"""What every source needs to reach upstream."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.disk.cache import Cache, default_folder
from patchseries.disk.spool import Spool
from patchseries.errors import SeriesError
from patchseries.model.paths import is_source
from patchseries.reporter import Reporter

if TYPE_CHECKING:
    from patchseries.upstream.network.http import Http
    from patchseries.upstream.wheels.index import Indexes

TEAMMATE_HINT = "a teammate who has it cached can pass it on: `series vendor --save FILE`, then `--restore FILE`"

MAX_UNPACKED_BYTES = 8 << 30
MAX_FILE_BYTES = 256 << 20
MAX_FILES = 500_000


def check_limits(what: str, sizes: Collection[int]) -> None:
    """Refuse a source with too many files, too many bytes in all, or too large a file."""
    for amount, limit, unit in (
        (len(sizes), MAX_FILES, "files"),
        (sum(sizes), MAX_UNPACKED_BYTES, "bytes of source"),
        (max(sizes, default=0), MAX_FILE_BYTES, "bytes in one source file"),
    ):
        if amount > limit:
            raise SeriesError(
                f"{what} unpacks to more than the limit of {limit:,} {unit}",
                hint="no real package comes near that; check that this is the source you mean",
                code="too-large",
            )


def source_paths(what: str, sizes: Mapping[str, int]) -> list[str]:
    """Of these files, the ones that a pin holds. They must keep to the limits."""
    kept = {path: size for path, size in sizes.items() if is_source(path, size)}
    check_limits(what, kept.values())
    return list(kept)


def require_digest(what: str, expected: str | None, found: str, hint: str) -> None:
    """Refuse content that has another digest than the expected one, if any is expected."""
    if expected not in (None, found):
        details = [f"expected {expected}", f"found    {found}"]
        raise SeriesError(f"{what} does not match its digest", details=details, hint=hint, code="digest-mismatch")


class Access:
    """The cache, the network and the indexes. Each is set up when it is first used, and threads may share it."""

    def __init__(
        self,
        root: Path,
        reporter: Reporter,
        *,
        offline: bool,
        index_url: str | None,
        cache_dir: Path | None,
    ) -> None:
        self.root = root
        """What a pin's relative path is relative to."""
        self.reporter = reporter
        self.layers_read: set[str] = set()
        """The digests of the container layers that were read and checked through this object."""
        self.with_credentials: dict[str, str] = {}
        """By the URL that a pin keeps, the one that was given."""
        self._spool: Spool | None = None
        self._turns: dict[str, threading.Lock] = {}
        self.is_online = not offline
        self._index_url = index_url
        self._cache_dir = cache_dir
        self._http: Http | None = None
        self._index: Indexes | None = None
        self._lock = threading.RLock()

    @cached_property
    def cache(self) -> Cache:
        return Cache(self._cache_dir or default_folder(), self.root)

    def release(self) -> None:
        """A command has ended."""
        if "cache" in vars(self):
            self.cache.release()

    @property
    def spool(self) -> Spool:
        """The source files of the container layers that were read, which a second pin may need too."""
        with self._lock:
            if self._spool is None:
                self._spool = Spool(self.cache.temporary_file())
            return self._spool

    def one_at_a_time(self, work: str) -> threading.Lock:
        """A lock that keeps two threads from doing the same work."""
        return self._turns.setdefault(work, threading.Lock())

    def require_network(self, what: str) -> None:
        """Refuse under --offline. Here and below, `what` names the thing that is needed, for that message."""
        if not self.is_online:
            raise SeriesError(
                f"{what} is not in the cache, and --offline forbids the network",
                hint="run `series vendor` while online, or `series vendor --restore FILE`",
                code="offline",
            )

    def http(self, what: str) -> Http:
        self.require_network(what)
        with self._lock:
            if self._http is None:
                from patchseries.upstream.network.http import Http

                self._http = Http(self.reporter, self._index_url)
            return self._http

    def index(self, what: str) -> Indexes:
        with self._lock:
            if self._index is None:
                http = self.http(what)
                from patchseries.upstream.wheels.index import Indexes

                self._index = Indexes(http, self.reporter, self._index_url)
            return self._index
