"""Content that may be needed later in this run, in a temporary file that has no name and so cannot be left behind."""

from __future__ import annotations

import os
import threading
import weakref
from typing import IO


class Spool:
    """Blobs by digest. Threads may share it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[str, tuple[int, int]] = {}
        self._lock = threading.Lock()
        self.size = 0
        weakref.finalize(self, file.close)

    def __contains__(self, digest: str) -> bool:
        return digest in self._places

    def put(self, digest: str, data: bytes) -> None:
        with self._lock:
            if digest not in self._places:
                self._file.write(data)
                self._places[digest] = self.size, len(data)
                self.size += len(data)

    def get(self, digest: str) -> bytes | None:
        if digest not in self._places:
            return None
        with self._lock:
            self._file.flush()
        offset, size = self._places[digest]
        return os.pread(self._file.fileno(), size, offset)
