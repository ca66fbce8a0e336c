"""The digest of every file in a folder, reading only those whose stat changed since last time."""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Callable, Collection
from typing import Any

from patchseries.disk.transaction import digest_at, read_file
from patchseries.errors import SeriesError, abridged
from patchseries.model.patch.sections import MAX_PATCH_BYTES
from patchseries.model.patch.values import Changes, File
from patchseries.model.paths import is_compiled_library, is_stray
from patchseries.model.tree import Entry
from patchseries.reporter import Reporter

_SPECIAL = Entry("", False)
"""A symlink, socket or device."""
_TOO_LARGE = "too large to read"
"""Stands for the digest of a file that no patch could create or hold."""
_LARGEST_EDITED_FILE = 8 * MAX_PATCH_BYTES
_CLOCK_TICK_NS = 20_000_000
_COARSE_CLOCK_TICK_NS = 2_000_000_000


def read_changes(root: str, found: dict[str, Entry], paths: list[str], label: str) -> Changes:
    """Read the files at `paths` under `root`, as a scan `found` them. Refuses those that no patch can hold."""
    if special := [path for path in paths if found.get(path) == _SPECIAL]:
        raise SeriesError(
            f"{label}/{special[0]} is a symlink or a special file, which a patch cannot hold",
            hint="replace it with a regular file, or remove it",
            code="unsupported-change",
        )
    for path in filter(found.__contains__, paths):
        if found[path].digest == _TOO_LARGE or os.path.getsize(f"{root}/{path}") > _LARGEST_EDITED_FILE:
            raise SeriesError(
                f"{label}/{path} is too large for a patch, which holds up to {MAX_PATCH_BYTES >> 20} MiB",
                hint="move it out of the folder, or name it in .gitignore",
                code="too-large",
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
        self.ignored: list[str] = []
        self._libraries: list[str] = []

    def scan(
        self, root: str, expected: Collection[str], is_ignored: Callable[[str], bool] | None = None
    ) -> dict[str, Entry]:
        """The entry of each file under `root`. Stray and ignored files are left out, unless they are `expected`."""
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
                    elif path in expected:
                        entries[path] = self._entry(path, item, limit=None)
                    elif is_stray(path):
                        self._libraries += [path] if is_compiled_library(path) else []
                    elif is_ignored and is_ignored(path):
                        self.ignored.append(path)
                    else:
                        entries[path] = self._entry(path, item, MAX_PATCH_BYTES if expected else _LARGEST_EDITED_FILE)
        return entries

    def warn_of_libraries(self, reporter: Reporter) -> None:
        """Name the compiled files that the scan left out."""
        if self._libraries:
            names = ", ".join(abridged(sorted(self._libraries)))
            reporter.warn(f"left out compiled files, which a patch cannot hold; copy them into the image: {names}")

    def remember(self, path: str, status: os.stat_result, digest: str) -> None:
        self._seen[path] = [*_signature(status), digest]

    def dump(self) -> bytes:
        """The digests and stats, to save for the next scan.

        A file changed within the clock's last tick could change again unseen, so it is left out.
        """
        now = self._started or time.time_ns()
        settled = {
            path: row
            for path, row in self._seen.items()
            if now - row[0] > (_CLOCK_TICK_NS if row[0] % 10**9 else _COARSE_CLOCK_TICK_NS)
        }
        return json.dumps(settled, separators=(",", ":")).encode()

    def _entry(self, path: str, item: os.DirEntry[str], limit: int | None) -> Entry:
        """A file of more than `limit` bytes is not read."""
        if not item.is_file(follow_symlinks=False):
            return _SPECIAL
        status = item.stat(follow_symlinks=False)
        if limit and status.st_size > limit:
            return Entry(_TOO_LARGE, False)
        row, known = _signature(status), self._known.get(path)
        self._seen[path] = row = known if known and known[:4] == row else [*row, digest_at(item.path) or ""]
        return Entry(row[4], bool(status.st_mode & 0o100))


def is_still(path: str, entry: Entry | None) -> bool:
    """Whether a scan would find `entry` at `path` now. None stands for no file."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return entry is None
    if not stat.S_ISREG(mode):
        return entry == (None if stat.S_ISDIR(mode) else _SPECIAL)
    return entry is not None and (
        entry.digest == _TOO_LARGE or entry == Entry(digest_at(path) or "", bool(mode & 0o100))
    )


def _signature(status: os.stat_result) -> list[Any]:
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]
