"""Delete from the cache all but what is named."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from patchseries.disk.cache import Cache
from patchseries.disk.packs import Packs, rows_of

_MADE_FROM_THE_REST = ("results", "unpacked", "scratch-*")


def size_of(path: Path) -> int:
    """The bytes in a file, or in all the files of a folder. A running command may remove some meanwhile."""
    total = 0
    inside = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    for file in inside if path.is_dir() else [str(path)]:
        with suppress(FileNotFoundError):
            total += os.lstat(file).st_size
    return total


def prune(cache: Cache, needed: Collection[str], *, dry_run: bool) -> int:
    """Keep the blobs, artifacts, notes and histories with these digests or names; give the bytes that the rest took.

    Call it within `cache.alone()`.
    """
    freed = 0
    for path in list(_unneeded_files(cache.folder, needed)):
        freed += size_of(path)
        if not dry_run:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for path in list(cache.folder.glob("packs/*.pack")):
        data, rows = path.read_bytes(), rows_of(str(path))
        kept = {digest.hex(): data[at : at + size] for digest, at, size in rows if digest.hex() in needed}
        if not kept or len(kept) < len(rows):
            name, smaller = Packs(str(path.parent)).pack(kept)
            freed += len(data) - (len(smaller) if kept else 0)
            if not dry_run:
                if kept:  # first, so that a kill loses nothing
                    cache.write(name, smaller)
                path.unlink()
    return freed


def _unneeded_files(folder: Path, needed: Collection[str]) -> Iterator[Path]:
    for pattern in (*_MADE_FROM_THE_REST, "packs/partial-*"):
        yield from folder.glob(pattern)
    yield from (path for path in folder.glob("blobs/*/*") if path.parent.name + path.name not in needed)
    for pattern in ("artifacts/*", "notes/*", "history/*"):
        yield from (path for path in folder.glob(pattern) if path.name not in needed)
