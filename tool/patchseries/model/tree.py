"""A tree knows every path and digest at once, and fetches content only when asked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.patch.apply import Attempt, attempt_patch, patch_failures
from patchseries.model.patch.values import Changes, File, Patch, sha256
from patchseries.model.paths import parents

Consume = Callable[[str, File], None]


class Entry(NamedTuple):
    digest: str
    executable: bool


def entry_of(file: File) -> Entry:
    return Entry(sha256(file.data), file.executable)


def differing_paths(a: Mapping[str, Entry], b: Mapping[str, Entry]) -> list[str]:
    return [] if a == b else sorted({path for path, _ in a.items() ^ b.items()})  # most often equal, which is quick


class Tree(ABC):
    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self.entries = entries
        self._loaded: dict[str, File] = {}

    @abstractmethod
    def stream(self, paths: Iterable[str], consume: Consume) -> None:
        """Hand over each file, in any order and from any thread, without keeping it."""

    def load(self, paths: Iterable[str]) -> None:
        """Fetch together what `get` is about to be asked for."""
        missing = [path for path in paths if path in self.entries and path not in self._loaded]
        if missing:
            self.stream(missing, self._loaded.__setitem__)

    def get(self, path: str) -> File | None:
        self.load([path])
        return self._loaded.get(path)

    @cached_property
    def folders(self) -> set[str]:
        direct = {path.rpartition("/")[0] for path in self.entries} - {""}
        return direct.union(*map(parents, direct))


class MemoryTree(Tree):
    def __init__(self, files: Mapping[str, File]) -> None:
        super().__init__({path: entry_of(file) for path, file in files.items()})
        self._files = files

    def stream(self, paths: Iterable[str], consume: Consume) -> None:
        for path in paths:
            consume(path, self._files[path])


class Patched:
    """A pristine tree and the changes made to it so far. It never changes; steps give new ones."""

    def __init__(self, pristine: Tree, changes: Changes | None = None) -> None:
        self.pristine = pristine
        self.changes = changes or {}

    def get(self, path: str) -> File | None:
        return self.changes[path] if path in self.changes else self.pristine.get(path)

    def load(self, paths: Iterable[str]) -> None:
        self.pristine.load(path for path in paths if path not in self.changes)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        kept = {path: entry for path, entry in self.pristine.entries.items() if path not in self.changes}
        return kept | {path: entry_of(file) for path, file in self.changes.items() if file}

    def net_changes(self) -> Changes:
        """The changes, less those that a later patch undid."""
        return {
            path: file
            for path, file in sorted(self.changes.items())
            if (entry_of(file) if file else None) != self.pristine.entries.get(path)
        }

    def with_changes(self, changes: Changes) -> Patched:
        return Patched(self.pristine, self.changes | changes)

    def attempt(self, patch: Patch, *, only_once: bool = False) -> Attempt:
        self.load(patch.paths)
        attempt = attempt_patch(patch, self.get, only_once=only_once)
        for path, file in attempt.changes.items():
            if file and not self.get(path) and self._is_blocked(path, attempt.changes):
                attempt.errors.append(
                    SeriesError(
                        f"{patch.name} cannot create {path}: a file and a folder would share a name",
                        hint="give the new file another path",
                        code="does-not-apply",
                    )
                )
        return attempt

    def apply(self, patch: Patch) -> Patched:
        attempt = self.attempt(patch)
        if attempt.errors:
            raise patch_failures(attempt.errors)
        return self.with_changes(attempt.changes)

    def _is_blocked(self, path: str, changes: Changes) -> bool:
        return (
            path in self.pristine.folders
            or any(file and other.startswith(f"{path}/") for other, file in self.changes.items())
            or any(changes.get(folder) or self.get(folder) for folder in parents(path))
        )
