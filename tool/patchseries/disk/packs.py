"""Many cached blobs in one file: the blobs, then a row for each, then the number of rows."""

from __future__ import annotations

import os
import struct
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate

from patchseries.model.patch.values import sha256

_ROW = struct.Struct("<32sII")
"""Digest, offset, size."""
_COUNT_BYTES = 4
_LARGEST_BLOB = 1 << 29


def rows_of(path: str) -> list[tuple[bytes, int, int]]:
    """A pack that is damaged or gone has none."""
    try:
        with open(path, "rb") as stream:
            stream.seek(-_COUNT_BYTES, os.SEEK_END)
            size = int.from_bytes(stream.read(), "little") * _ROW.size
            stream.seek(-_COUNT_BYTES - size, os.SEEK_END)
            return list(_ROW.iter_unpack(stream.read(size)))
    except (OSError, struct.error):
        return []


class Packs:
    """The rows are read at the first lookup, and are only hints: the caller checks what they lead to."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._places: dict[bytes, tuple[str, int, int]] = {}
        self._seen: set[str] = set()
        self._damaged: set[str] = set()
        self._is_current = False
        self._lock = threading.Lock()

    def pack(self, blobs: dict[str, bytes]) -> tuple[str, bytes]:
        """The path and content of a new pack."""
        offsets = accumulate(map(len, blobs.values()), initial=0)
        rows = b"".join(_ROW.pack(bytes.fromhex(x), at, len(blobs[x])) for x, at in zip(blobs, offsets, strict=False))
        path = f"{self._folder}/{sha256(rows)}.pack"
        self._damaged.discard(path)
        self._seen.discard(path)
        return path, b"".join([*blobs.values(), rows, len(blobs).to_bytes(_COUNT_BYTES, "little")])

    def rescan(self) -> None:
        """Have the next lookup look for new packs."""
        with self._lock:
            self._is_current = False

    def is_known_to_have(self, digest: str) -> bool:
        return bool(self._places) and bytes.fromhex(digest) in self._places

    def lacking(self, digests: Iterable[str]) -> set[str]:
        with self._lock:
            self._scan()
            return {digest for digest in digests if bytes.fromhex(digest) not in self._places}

    def read(self, digest: str) -> bytes | None:
        """The bytes that a pack holds for the digest, unchecked. None if no pack lists it."""
        with self._lock:
            self._scan()
            place = self._places.get(bytes.fromhex(digest))
        if place is None:
            return None
        try:
            with open(place[0], "rb", buffering=0) as stream:
                return os.pread(stream.fileno(), min(place[2], _LARGEST_BLOB), place[1])
        except FileNotFoundError:
            return b""

    def discard(self, digest: str) -> None:
        """Drop the pack that failed to give this blob; another may have it too."""
        with self._lock:
            if place := self._places.get(bytes.fromhex(digest)):
                self._damaged.add(place[0])
                with suppress(OSError):
                    os.unlink(place[0])
            self._places, self._seen, self._is_current = {}, set(), False

    def _scan(self) -> None:
        if not self._is_current and os.path.isdir(self._folder):
            paths = {f"{self._folder}/{name}" for name in os.listdir(self._folder) if name.endswith(".pack")}
            for path in paths - self._seen - self._damaged:
                if rows := rows_of(path):
                    self._places |= {digest: (path, at, size) for digest, at, size in rows}
                    self._seen.add(path)
        self._is_current = True
