"""The digest of every file in a folder, reading only those whose stat changed since last time."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Container
from typing import Any

from patchseries.core.patch.model import Changes, File, sha256
from patchseries.core.trees.paths import is_litter
from patchseries.core.trees.tree import Entry
from patchseries.errors import SeriesError
from patchseries.outside.transaction import read_file

_SPECIAL = Entry("", False)
"""A symlink, socket or device."""
_CLOCK_TICK_NS = 20_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000


def read_changes(root: str, found: dict[str, Entry], paths: list[str], label: str) -> Changes:
    """What a scan `found` at these paths."""
    if special := [path for path in paths if found.get(path) == _SPECIAL]:
        raise SeriesError(
            f"{label}/{special[0]} is a symlink or a special file, which a patch cannot hold",
            hint="replace it with a regular file, or remove it",
        )
    return {
        path: File(read_file(f"{root}/{path}") or b"", found[path].executable) if path in found else None
        for path in paths
    }


class Scanner:
    def __init__(self, saved: bytes | None) -> None:
        try:
            self._known: dict[str, list[Any]] = dict(json.loads(saved or b"{}"))
        except (ValueError, TypeError):
            self._known = {}
        self._seen: dict[str, list[Any]] = {}
        self._started = 0

    def scan(self, root: str, expected: Container[str]) -> dict[str, Entry]:
        """Litter is left out, unless it is `expected`: upstream ships some."""
        self._started = time.time_ns()
        entries: dict[str, Entry] = {}
        folders = [""]
        while folders:
            prefix = folders.pop()
            with os.scandir(f"{root}/{prefix}") as listing:
                for item in listing:
                    path = prefix + item.name
                    if item.is_dir(follow_symlinks=False):
                        if item.name != ".git":
                            folders.append(f"{path}/")
                    elif path in expected or not is_litter(path):
                        entries[path] = self._entry(path, item) if item.is_file(follow_symlinks=False) else _SPECIAL
        return entries

    def remember(self, path: str, status: os.stat_result, digest: str) -> None:
        self._seen[path] = [*_signature(status), digest]

    def dump(self) -> bytes:
        """A file changed within the clock's last tick could change again unseen, so it is not kept."""
        now = self._started or time.time_ns()
        settled = {
            path: row
            for path, row in self._seen.items()
            if now - row[0] > (_CLOCK_TICK_NS if row[0] % 10**9 else _COARSE_CLOCK_TICK_NS)
        }
        return json.dumps(settled, separators=(",", ":")).encode()

    def _entry(self, path: str, item: os.DirEntry[str]) -> Entry:
        status = item.stat(follow_symlinks=False)
        row, known = _signature(status), self._known.get(path)
        self._seen[path] = row = known if known and known[:4] == row else [*row, sha256(read_file(item.path) or b"")]
        return Entry(row[4], bool(status.st_mode & 0o100))


def _signature(status: os.stat_result) -> list[Any]:
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]
