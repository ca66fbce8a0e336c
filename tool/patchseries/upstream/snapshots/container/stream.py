"""A layer's bytes, read once from front to back: decompressed, hashed, and never held."""

from __future__ import annotations

import bz2
import gzip
import hashlib
import io
import lzma
import tarfile
import zlib
from collections.abc import Callable
from typing import IO, Any

import zstandard

from patchseries.disk.cache import CHUNK

DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, tarfile.TarError, zlib.error, zstandard.ZstdError)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    zstandard.FRAME_HEADER: lambda stream: zstandard.ZstdDecompressor().stream_reader(
        stream, read_across_frames=True, closefd=False
    ),
}


def decompressed(stream: io.BufferedReader[Any]) -> Any:
    """A reader of the stream's plain bytes. If it is not compressed, that is the stream itself."""
    start = stream.peek(8)
    return next((decompress(stream) for magic, decompress in _DECOMPRESSORS.items() if start.startswith(magic)), stream)


class _Tap(io.RawIOBase):
    """Shows each listener the bytes that are read through it."""

    def __init__(self, stream: Any, *listeners: Callable[[bytes], object]) -> None:
        self._stream, self._listeners = stream, listeners

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        for listener in self._listeners:
            listener(data)
        return len(data)


class LayerStream:
    """Enough of a file for `tarfile`, which in this use only ever seeks forward."""

    def __init__(self, stream: IO[bytes], *, hash_tar: bool, progress: Callable[[int], None]) -> None:
        self._hash = hashlib.sha256()
        packed_listeners, tar_listeners = ([], [self._hash.update]) if hash_tar else ([self._hash.update], [])
        self._packed = io.BufferedReader(_Tap(stream, lambda data: progress(len(data)), *packed_listeners), CHUNK)
        self._plain = io.BufferedReader(_Tap(decompressed(self._packed), *tar_listeners), CHUNK)
        self._position = 0

    def read(self, size: int) -> bytes:
        data = self._plain.read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        while self._position < position and self.read(min(position - self._position, CHUNK)):
            pass

    def finish(self) -> str:
        """Read to the end, and give the layer's digest."""
        while self._plain.read(CHUNK) or self._packed.read(CHUNK):
            pass
        return f"sha256:{self._hash.hexdigest()}"
