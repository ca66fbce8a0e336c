"""Upstream content, shared between repositories.

Everything is checked against its digest when it is read, so a damaged entry is only a missing one.
Entries appear by rename, so processes need no lock.
"""

from __future__ import annotations

import hashlib
import json
import os
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from patchseries.core.model import sha256
from patchseries.outside.transaction import read_file

CHUNK = 1 << 18


def default_folder() -> Path:
    if chosen := os.environ.get("SERIES_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("series")


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def deflate(data: bytes) -> bytes:
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return compressor.compress(data) + compressor.flush()


class Cache:
    def __init__(self, folder: Path) -> None:
        self._folder = str(folder / "v1")

    def get(self, digest: str) -> bytes | None:
        try:
            data = zlib.decompress(read_file(self._blob(digest)) or b"", -zlib.MAX_WBITS)
        except zlib.error:
            return None
        return data if sha256(data) == digest else None

    def put(self, data: bytes) -> str:
        digest = sha256(data)
        self.put_deflated(digest, deflate(data))
        return digest

    def put_deflated(self, digest: str, deflated: bytes) -> None:
        """Blobs are raw deflate streams, so that a wheel's members are kept as they came."""
        self._write(self._blob(digest), deflated)

    def get_note(self, name: str) -> Any:
        """A note is JSON that is found by a name rather than by its digest."""
        digest, _, text = (read_file(f"{self._folder}/notes/{name}") or b"").partition(b"\n")
        return json.loads(text) if sha256(text).encode() == digest else None

    def put_note(self, name: str, value: Any) -> None:
        text = json.dumps(value).encode()
        self._write(f"{self._folder}/notes/{name}", sha256(text).encode() + b"\n" + text)

    def get_artifact(self, digest: str) -> Path | None:
        """A whole downloaded file."""
        path = Path(self._folder, "artifacts", digest)
        return path if path.is_file() and file_digest(path) == digest else None

    def put_artifact(self, download: Path, digest: str) -> Path:
        path = Path(self._folder, "artifacts", digest)
        path.parent.mkdir(exist_ok=True)
        return download.replace(path)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the cache's disk."""
        import tempfile

        os.makedirs(self._folder, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self._folder) as folder:
            yield Path(folder)

    def _blob(self, digest: str) -> str:
        return f"{self._folder}/blobs/{digest[:2]}/{digest[2:]}"

    def _write(self, path: str, data: bytes) -> None:
        folder = os.path.dirname(path)
        partial = f"{folder}/partial-{os.getpid()}-{threading.get_ident()}"
        if not os.path.isdir(folder):
            os.makedirs(folder, exist_ok=True)
        try:
            with open(partial, "wb") as stream:
                stream.write(data)
            os.replace(partial, path)
        except OSError as error:
            with suppress(OSError):
                os.unlink(partial)
            raise OSError(error.errno, error.strerror, path) from None
