"""The base of every pin's tree: content comes from the cache, and what the cache lacks is fetched."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping
from itertools import filterfalse

from patchseries.disk.cache import Cache
from patchseries.disk.threads import in_parallel
from patchseries.model.packages.metadata import field_values
from patchseries.model.patch.values import File
from patchseries.model.paths import is_metadata
from patchseries.model.tree import Consume, Entry, Tree

_BATCH = 256


class CachedTree(Tree):
    def __init__(self, entries: Mapping[str, Entry], cache: Cache) -> None:
        super().__init__(entries)
        self._cache = cache

    @abstractmethod
    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        """Read these from upstream, verify them and put them in the cache."""

    @abstractmethod
    def verify_whole(self) -> None:
        """Read all of upstream's artifacts and check them against the pin."""

    @abstractmethod
    def cache_keys(self) -> tuple[list[str], list[str]]:
        """What the cache must hold, besides the files, to open this tree offline: blob digests, and note names."""

    def require_same_everywhere(self, paths: Iterable[str]) -> None:
        """Refuse paths whose content depends on the platform."""

    def stream(self, paths: Iterable[str], consume: Consume) -> None:
        def take(path: str, data: bytes) -> None:
            consume(path, File(data, self.entries[path].executable))

        def take_cached(batch: list[str]) -> list[str]:
            missing = []
            for path in batch:
                if (data := self._cache.get(self.entries[path].digest)) is None:
                    missing.append(path)
                else:
                    take(path, data)
            return missing

        wanted = list(dict.fromkeys(paths))
        missing = self._uncached(wanted) if len(wanted) > _BATCH else []
        cached = list(filterfalse(set(missing).__contains__, wanted))
        batches = [cached[start : start + _BATCH] for start in range(0, len(cached), _BATCH)]
        missing += (path for batch in in_parallel(take_cached, batches, workers=2) for path in batch)
        if missing:
            self.fetch(missing, take)

    def fill_cache(self, paths: Iterable[str]) -> None:
        """Fetch those that the cache lacks, and keep none in memory."""
        if missing := self._uncached(list(paths)):
            self.fetch(missing, lambda path, data: None)

    def _uncached(self, paths: list[str]) -> list[str]:
        lacking = self._cache.lacking(self.entries[path].digest for path in paths)
        return [path for path in paths if self.entries[path].digest in lacking]

    def requirements(self) -> list[str]:
        """The package's Requires-Dist lines."""
        paths = [path for path in self.entries if path.endswith(("/METADATA", "/PKG-INFO")) and is_metadata(path)]
        files = filter(None, map(self.get, paths))
        return [value for file in files for value in field_values(file.data, "Requires-Dist")]
