"""Upstream content, shared between repositories.

Everything is checked against its digest when it is read, so a damaged entry is only a missing one.
Entries appear by rename, so commands can share the cache; only pruning needs it alone. Blobs that arrive together
share a pack, because creating ten thousand small files takes longer than downloading them.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from isal import isal_zlib as zlib

from patchseries.disk.packs import Packs
from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError
from patchseries.model.patch.values import sha256

CHUNK = 1 << 18
_WORTH_A_PACK = 16
_PACK_BYTES = 8 << 20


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


def _inflated(deflated: bytes, digest: str) -> bytes | None:
    try:
        data = zlib.decompress(deflated, -zlib.MAX_WBITS)
    except zlib.error:  # type: ignore[misc]  # the stub calls the class an instance
        return None
    return data if sha256(data) == digest else None


class Cache:
    """`user` is the repository that it is opened for. The cache lists those, so that pruning can spare their pins."""

    def __init__(self, folder: Path, user: Path | None = None) -> None:
        self.folder = folder / "v1"
        self._packs = Packs(f"{self.folder}/packs")
        self._user = user
        self._unlock: Callable[[], object] | None = None
        self._turn = threading.RLock()

    def release(self) -> None:
        """Let the cache be pruned, until this object is next used."""
        with self._turn:
            if self._unlock:
                self._unlock()
            self._unlock = None
            self._packs.rescan()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep every other command out of the cache. Refuses if one is in it."""
        self.release()
        try:
            self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
        except BlockingIOError:
            hint = "run this again once that command has ended"
            raise SeriesError(f"another command is using {self.folder.parent}", hint=hint, code="in-use") from None
        finally:
            self.release()

    def users(self) -> list[Path]:
        """The repositories that have used the cache. Some may be gone."""
        return [Path(os.fsdecode(path.read_bytes())) for path in self.folder.glob("users/*.path")]

    def get(self, digest: str) -> bytes | None:
        """The blob with that SHA-256, if the cache has it undamaged."""
        path = self._blob(digest)
        loose = None if self._packs.is_known_to_have(digest) else read_file(path)
        if loose is not None and (data := _inflated(loose, digest)) is not None:
            return data
        while (packed := self._packs.read(digest)) is not None:
            if (data := _inflated(packed, digest)) is not None:
                return data
            self._packs.discard(digest)
        return None

    def lacking(self, digests: Iterable[str]) -> set[str]:
        """Those for which there is no blob, sound or damaged. For many, this is much quicker than asking `get`."""
        folder, lacking = f"{self._hold()}/blobs", self._packs.lacking(digests)
        for start in {digest[:2] for digest in lacking}:
            with suppress(OSError):
                lacking -= {start + rest for rest in os.listdir(f"{folder}/{start}")}
        return lacking

    def put_all(self, deflated: dict[str, bytes]) -> None:
        """Store blobs by digest. Each is a raw deflate stream, so that a wheel's members are kept as they came."""
        if len(deflated) >= _WORTH_A_PACK:
            self._hold()
            self.write(*self._packs.pack(deflated))
            self._packs.rescan()
        else:
            for digest, data in deflated.items():
                self.write(self._blob(digest), data)

    @contextmanager
    def batch(self) -> Iterator[Callable[[bytes], str]]:
        """Like `put`, for many blobs. They can be read back once the block ends."""
        waiting: dict[str, bytes] = {}
        size = 0

        def put(data: bytes) -> str:
            nonlocal size
            waiting[digest := sha256(data)] = deflate(data)
            size += len(waiting[digest])
            if size > _PACK_BYTES:
                self.put_all(waiting)
                waiting.clear()
                size = 0
            return digest

        yield put
        self.put_all(waiting)

    def put(self, data: bytes) -> str:
        """Store a blob, and give its SHA-256."""
        digest = sha256(data)
        self.put_all({digest: deflate(data)})
        return digest

    def get_note(self, name: str) -> Any:
        """A note is JSON about upstream, such as a wheel's listing, that is found by a name and not by its digest."""
        return json.loads(self._read_sealed(f"notes/{name}") or b"null")

    def put_note(self, name: str, value: Any) -> None:
        self._write_sealed(f"notes/{name}", json.dumps(value).encode())

    def get_result(self, key: str) -> bytes | None:
        """Results are stored and read through `result_cache.py`."""
        return self._read_sealed(f"results/{key}")

    def put_result(self, key: str, data: bytes) -> None:
        self._write_sealed(f"results/{key}", data)

    def get_artifact(self, digest: str) -> Path | None:
        """The path of a whole downloaded file, if the cache has it undamaged."""
        path = Path(self._hold(), "artifacts", digest)
        return path if path.is_file() and file_digest(path) == digest else None

    def put_artifact(self, download: Path, digest: str) -> Path:
        path = Path(self._hold(), "artifacts", digest)
        path.parent.mkdir(exist_ok=True)
        return download.replace(path)

    def history(self, name: str) -> Path:
        """The folder for a part of upstream's git history. It may not exist yet."""
        return Path(self._hold(), "history", name)

    def temporary_file(self) -> IO[bytes]:
        """A file on the cache's disk that is gone once it is closed, or the process is killed."""
        import tempfile

        os.makedirs(self._hold(), exist_ok=True)
        return tempfile.TemporaryFile(dir=self.folder)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the cache's disk."""
        import tempfile

        os.makedirs(self._hold(), exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.folder) as folder:
            yield Path(folder)

    def _hold(self) -> str:
        """Gives the cache's folder, which cannot be pruned from now until `release`."""
        with self._turn:
            if not self._unlock:
                with suppress(OSError):  # what cannot be made or locked cannot be pruned either
                    self._lock(fcntl.LOCK_SH)
        return str(self.folder)

    def _lock(self, kind: int) -> None:
        os.makedirs(self.folder, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        self._unlock = weakref.finalize(self, os.close, descriptor)
        fcntl.flock(descriptor, kind)
        user = os.fsencode(self._user or "")
        if user and not os.path.exists(entry := f"{self.folder}/users/{sha256(user)}.path"):
            self.write(entry, user)

    def _blob(self, digest: str) -> str:
        return f"{self._hold()}/blobs/{digest[:2]}/{digest[2:]}"

    def _read_sealed(self, name: str) -> bytes | None:
        digest, _, data = (read_file(f"{self._hold()}/{name}") or b"").partition(b"\n")
        return data if sha256(data).encode() == digest else None

    def _write_sealed(self, name: str, data: bytes) -> None:
        """The first line is the digest of the rest, by which damage shows."""
        self.write(f"{self._hold()}/{name}", sha256(data).encode() + b"\n" + data)

    def write(self, path: str, data: bytes) -> None:
        """A file of the cache appears whole or not at all."""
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
