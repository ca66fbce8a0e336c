"""A release's Python files, kept in the cache as plain files because the type checker reads only from disk."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from patchseries.disk.cache import Cache
from patchseries.disk.transaction import read_file
from patchseries.model.patch.values import File, sha256, to_bytes
from patchseries.model.paths import parents
from patchseries.model.tree import Tree

_STAMP = "stamp"


class UnpackedTree:
    """Written once from verified content, and written again if any file's size or time has changed since."""

    def __init__(self, cache: Cache, tree: Tree) -> None:
        # A stub would hide what a patch does to the module beside it.
        self.paths = [
            x for x in tree.entries if x.endswith(".py") or (x.endswith(".pyi") and x[:-1] not in tree.entries)
        ]
        name = sha256(to_bytes("".join(f"{path}\0{tree.entries[path].digest}" for path in sorted(self.paths))))
        with cache.scratch() as scratch:
            home = scratch.parent.absolute() / "unpacked" / name
            self.folder = f"{home}/files"
            stamp = read_file(f"{home}/{_STAMP}")
            if stamp is None or stamp != self._stamp(self.folder):
                home.parent.mkdir(exist_ok=True)
                if stamp is not None or (home.exists() and not (home / _STAMP).exists()):
                    with suppress(FileNotFoundError):
                        home.rename(scratch / "damaged")
                self._write(tree, scratch / "new")
                try:
                    (scratch / "new").rename(home)
                except OSError:
                    if not home.is_dir():  # else another process has just put the same files there
                        raise

    @cached_property
    def texts(self) -> dict[str, bytes]:
        return {path: read_file(f"{self.folder}/{path}") or b"" for path in self.paths}

    def _write(self, tree: Tree, home: Path) -> None:
        texts = {}

        def write(path: str, file: File) -> None:
            texts[path] = file.data
            with open(f"{home}/files/{path}", "wb") as stream:
                stream.write(file.data)

        for folder in {path.rpartition("/")[0] for path in self.paths} | {""}:
            os.makedirs(f"{home}/files/{folder}", exist_ok=True)
        tree.stream(self.paths, write)
        (home / _STAMP).write_bytes(self._stamp(f"{home}/files"))
        self.texts = {path: texts[path] for path in self.paths}

    def _stamp(self, folder: str) -> bytes:
        try:
            statuses = [os.stat(f"{folder}/{path}") for path in sorted(self.paths)]
        except OSError:
            return b"incomplete"
        return sha256(repr([(x.st_size, x.st_mtime_ns) for x in statuses]).encode()).encode()


def lay_out(site: Path, trees: Sequence[UnpackedTree], changes: Mapping[str, bytes | None]) -> None:
    """Make `site` hold all the trees with `changes` made, using links for whatever is unchanged."""
    opened = {"", *(folder for path in changes for folder in parents(path))}
    opened |= _shared_folders(tree.paths for tree in trees)
    files = {path: tree.folder for tree in reversed(trees) for path in tree.paths if path not in changes}
    links = {}
    for path, source in files.items():
        end = path.find("/")
        while end > 0 and path[:end] in opened:
            end = path.find("/", end + 1)
        links[path[:end] if end > 0 else path] = source
    written = {path: data for path, data in changes.items() if data is not None}
    for folder in {path.rpartition("/")[0] for path in (*links, *written)}:
        os.makedirs(site / folder, exist_ok=True)
    for path, source in links.items():
        try:
            os.link(f"{source}/{path}", f"{site}/{path}")  # several times quicker to make and remove
        except OSError:  # it is a folder, or the disk has no hard links
            os.symlink(f"{source}/{path}", f"{site}/{path}")
    for path, data in written.items():
        (site / path).write_bytes(data)


def _shared_folders(listings: Iterable[list[str]]) -> set[str]:
    seen: set[str] = set()
    shared: set[str] = set()
    for paths in listings:
        direct = {path.rpartition("/")[0] for path in paths}
        folders = direct.union(*map(parents, direct))
        shared |= seen & folders
        seen |= folders
    return shared
