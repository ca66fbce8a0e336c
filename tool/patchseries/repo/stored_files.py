"""The files under one folder, each read once, so that a command sees one state and can tell if that has changed."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.model.patch.sections import MAX_PATCH_BYTES


class StoredFiles:
    """Paths are relative to `root`."""

    def __init__(self, root: Path) -> None:
        self._root = str(root)
        self._contents: dict[str, bytes | None] = {}
        self._listings: dict[str, frozenset[str]] = {}
        self._real_paths: dict[str, str] = {}

    def read(self, path: str) -> bytes | None:
        if path not in self._contents:
            self._contents[path] = self._read_now(path)
        return self._contents[path]

    def listing(self, folder: str) -> frozenset[str]:
        """The files at any depth of `folder`, relative to it. Symlinks are followed; a broken one is listed."""
        if folder not in self._listings:
            self._listings[folder] = self._list_now(folder)
        return self._listings[folder]

    def real_path(self, path: str) -> str:
        """The absolute path of the file that holds the content, behind any symlinks."""
        if path not in self._real_paths:
            self._real_paths[path] = os.path.realpath(os.path.join(self._root, path))
        return self._real_paths[path]

    def changed(self) -> list[str]:
        """The files that were changed, added or removed since they were read or listed."""
        paths = {path for path, data in self._contents.items() if self._read_now(path) != data}
        for folder, names in self._listings.items():
            paths.update(f"{folder}/{name}" for name in names ^ self._list_now(folder))
        return sorted(paths)

    def _read_now(self, path: str) -> bytes | None:
        try:
            status = os.stat(full := os.path.join(self._root, path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            raise SeriesError(f"{path} is not a regular file", hint="move it out of the way")
        # The tool's own state, under vendor/, may hold several patches.
        if status.st_size > MAX_PATCH_BYTES and not path.startswith("vendor/"):
            raise SeriesError(
                f"{path} is over the limit of {MAX_PATCH_BYTES >> 20} MiB", hint="split it", code="too-large"
            )
        with open(full, "rb") as stream:
            return stream.read()

    def _list_now(self, folder: str) -> frozenset[str]:
        base = os.path.join(self._root, folder)
        names: list[str] = []
        waiting = [("", [os.path.realpath(base)])] if os.path.isdir(base) else []
        while waiting:
            prefix, above = waiting.pop()
            for item in list(os.scandir(os.path.join(base, prefix))):
                if not item.is_dir():
                    names += [prefix + item.name] if item.is_file() or item.is_symlink() else []
                elif item.name != ".git" and (real := os.path.realpath(item.path)) not in above:
                    waiting.append((f"{prefix}{item.name}/", [*above, real]))
        return frozenset(names)


class FilesAtRevision(StoredFiles):
    """The files as they once were, for reading."""

    def __init__(self, root: Path, files: dict[str, bytes]) -> None:
        super().__init__(root)
        self._files = files

    def _read_now(self, path: str) -> bytes | None:
        return self._files.get(path)

    def _list_now(self, folder: str) -> frozenset[str]:
        return frozenset(path.partition("/")[2] for path in self._files if path.startswith(f"{folder}/"))
