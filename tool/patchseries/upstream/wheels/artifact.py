"""One wheel's bytes, wherever they are: a local file, the cache, or a server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.disk.cache import file_digest
from patchseries.errors import SeriesError
from patchseries.upstream.access import TEAMMATE_HINT, Access, require_digest

if TYPE_CHECKING:
    from patchseries.upstream.network.http import Http

Locate = Callable[[], tuple[Path | str, int | None]]
"""Gives a wheel's path or URL, and its size if that is known. It is called only when bytes are needed."""

_LEAST_TAIL = 1 << 13

TAMPER_HINT = "it was changed or damaged since it was pinned; use another index or copy, or pin it again"
WAYS_TO_A_LOST_WHEEL = (
    "pass an --index-url that still has the wheel; a nightly often stays on the index of its own commit",
    TEAMMATE_HINT,
    "or pin a current build with `series pin add SOURCE --as NAME`, and `series import` the patches to it",
)


class WheelGone(SeriesError):
    """No index lists a pinned wheel, or its server no longer has it."""

    code = "wheel-gone"

    def __init__(self, message: str, details: Iterable[str] = ()) -> None:
        super().__init__(f"{message}; it may have been purged, as nightly builds are", details=details)
        self.hints = list(WAYS_TO_A_LOST_WHEEL)


class Artifact:
    """A wheel that is read in parts or whole. `sha256` is None if it is not known yet."""

    def __init__(self, access: Access, filename: str, sha256: str | None, locate: Locate) -> None:
        self.filename = filename
        self._access = access
        self._sha256 = sha256
        self._locate = locate
        self._lock = threading.RLock()
        self._found: tuple[Path | str, int | None] | None = None
        self._verified: Path | None = None
        self._tail = b""

    @property
    def sha256(self) -> str:
        """The digest that the pin or the index states. Without one, the whole file is read to find it."""
        if self._sha256 is None:
            self.whole()
        return str(self._sha256)

    @property
    def size(self) -> int:
        place, size = self._where()
        if size is None and isinstance(place, str):
            with self._server() as http:
                probe = http.get_range(place, 0, 1)
            size = probe[1] if probe else self.whole().stat().st_size
            self._found = self._where()[0], size
        return size if size is not None else Path(place).stat().st_size

    def read(self, start: int, end: int) -> bytes:
        """The bytes from `start` up to `end`. They are not verified: the caller checks what it takes from them."""
        if self._tail and not self._verified and (offset := start - (self.size - len(self._tail))) >= 0:
            return self._tail[offset : offset + end - start]
        place = self._where()[0]
        if isinstance(place, str):
            with self._server() as http:
                if answer := http.get_range(place, start, end):
                    return answer[0]
            place = self.whole()
        with place.open("rb") as stream:
            stream.seek(start)
            return stream.read(end - start)

    def keep_tail(self, size: int) -> None:
        """Have the last `size` bytes at hand, and half as many again, since RECORD stands before the directory."""
        if size > len(self._tail):
            start = max(self.size - max(size * 3 // 2, _LEAST_TAIL), 0)
            self._tail = self.read(start, self.size - len(self._tail)) + self._tail

    def whole(self) -> Path:
        """The complete file, checked against its digest."""
        with self._lock:
            if self._verified is None:
                place = self._where()[0]
                if isinstance(place, str):
                    with self._access.cache.scratch() as scratch, self._server() as http:
                        http.download(place, scratch / "whole", self.filename)
                        place = self._access.cache.put_artifact(scratch / "whole", self._check(scratch / "whole"))
                else:
                    self._check(place)
                self._verified, self._found = place, (place, None)
            return self._verified

    @contextmanager
    def _server(self) -> Iterator[Http]:
        try:
            yield self._access.http(self.filename)
        except SeriesError as error:
            if error.code == "not-found" and self._sha256:
                raise WheelGone(f"the server no longer has {self.filename}", [error.message]) from None
            if error.code == "access-refused" and self._sha256:
                error.hints += ["an S3 bucket also refuses access to a wheel that was purged", *WAYS_TO_A_LOST_WHEEL]
            raise

    def _check(self, path: Path) -> str:
        digest = file_digest(path)
        require_digest(self.filename, self._sha256, digest, TAMPER_HINT)
        self._sha256 = digest
        return digest

    def _where(self) -> tuple[Path | str, int | None]:
        with self._lock:
            if self._found is None:
                self._verified = self._access.cache.get_artifact(self._sha256) if self._sha256 else None
                self._found = (self._verified, None) if self._verified else self._locate()
            return self._found
