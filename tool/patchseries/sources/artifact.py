"""One wheel's bytes, wherever they are: a local file, the cache, or a server."""

from __future__ import annotations

import threading
from collections.abc import Callable
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.outside.cache import file_digest
from patchseries.sources.access import Access

Locate = Callable[[], tuple[Path | str, int | None]]
"""Gives a path or URL, and the size if it is known. Called only once bytes are needed."""

TAMPER_HINT = "it was changed or damaged since it was pinned; use another index or copy, or pin it again"


class Artifact:
    def __init__(self, access: Access, filename: str, sha256: str | None, locate: Locate) -> None:
        self.filename = filename
        self._access = access
        self._sha256 = sha256
        self._locate = locate
        self._lock = threading.RLock()
        self._found: tuple[Path | str, int | None] | None = None
        self._verified: Path | None = None

    @property
    def sha256(self) -> str:
        """As pinned or as the index states it; else found by reading the whole file."""
        if self._sha256 is None:
            self.whole()
        return str(self._sha256)

    @property
    def size(self) -> int:
        place, size = self._where()
        if size is None and isinstance(place, str):
            probe = self._access.http(self.filename).get_range(place, 0, 1)
            size = probe[1] if probe else self.whole().stat().st_size
            self._found = self._where()[0], size
        return size if size is not None else Path(place).stat().st_size

    def read(self, start: int, end: int) -> bytes:
        """Unverified bytes: the caller checks what it takes from them."""
        place = self._where()[0]
        if isinstance(place, str):
            if answer := self._access.http(self.filename).get_range(place, start, end):
                return answer[0]
            place = self.whole()
        with place.open("rb") as stream:
            stream.seek(start)
            return stream.read(end - start)

    def whole(self) -> Path:
        """The complete file, checked against its digest."""
        with self._lock:
            if self._verified is None:
                place = self._where()[0]
                if isinstance(place, str):
                    with self._access.cache.scratch() as scratch:
                        self._access.http(self.filename).download(place, scratch / "whole", self.filename)
                        place = self._access.cache.put_artifact(scratch / "whole", self._check(scratch / "whole"))
                else:
                    self._check(place)
                self._verified, self._found = place, (place, None)
            return self._verified

    def _check(self, path: Path) -> str:
        digest = file_digest(path)
        if self._sha256 not in (None, digest):
            raise SeriesError(
                f"{self.filename} does not match its sha256 digest",
                details=[f"expected {self._sha256}", f"found    {digest}"],
                hint=TAMPER_HINT,
            )
        self._sha256 = digest
        return digest

    def _where(self) -> tuple[Path | str, int | None]:
        with self._lock:
            if self._found is None:
                self._verified = self._access.cache.get_artifact(self._sha256) if self._sha256 else None
                self._found = (self._verified, None) if self._verified else self._locate()
            return self._found
