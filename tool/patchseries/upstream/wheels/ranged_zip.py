"""Read some members of a zip file with few, merged, parallel range requests."""

from __future__ import annotations

import io
import stat
import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from isal import isal_zlib as zlib

from patchseries.disk.cache import deflate
from patchseries.disk.threads import in_parallel
from patchseries.errors import SeriesError
from patchseries.model.packages.zip_format import data_offset
from patchseries.model.paths import checked_path
from patchseries.reporter import Reporter
from patchseries.upstream.wheels.artifact import TAMPER_HINT, Artifact

_LARGEST_DIRECTORY = 128 << 20
_WORTH_SKIPPING = 1 << 16  # a smaller gap costs less than another request
_REQUEST_SIZE = 1 << 21
_UNPACKERS = threading.Semaphore(2)  # more only contend for the interpreter's lock


class ZipMember(NamedTuple):
    """One file of a zip archive, and where its bytes lie."""

    name: str
    start: int
    end: int
    """Where the next member begins."""
    packed_size: int
    size: int
    deflated: bool
    executable: bool
    crc: int | None = None
    """The cache's notes leave it out, since other releases of the tool read them too."""


class Unpacked(NamedTuple):
    """A member's content, both plain and deflated as the cache stores it."""

    member: ZipMember
    data: bytes
    deflated: bytes


class _TailReader(io.RawIOBase):
    """Lets `zipfile` read the directory, fetching backwards from the end only as far as it looks."""

    def __init__(self, artifact: Artifact) -> None:
        self._artifact = artifact
        self._size = self._position = artifact.size

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._size - self._position > _LARGEST_DIRECTORY:
            raise ValueError("its directory is over the limit")
        self._artifact.keep_tail(self._size - self._position)
        data = self._artifact.read(self._position, self._size if size < 0 else self._position + size)
        self._position += len(data)
        return data


def read_directory(artifact: Artifact) -> list[ZipMember]:
    """The archive's files. Symlinks, repeated names and paths that leave the tree are refused."""
    import zipfile

    try:
        archive = zipfile.ZipFile(_TailReader(artifact))
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise SeriesError(f"{artifact.filename} is not a wheel: {error}", hint=TAMPER_HINT) from None
    infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
    members: dict[str, ZipMember] = {}
    for info, end in zip(infos, [*(info.header_offset for info in infos[1:]), archive.start_dir], strict=False):
        name, mode = (
            checked_path(info.filename.removesuffix("/"), artifact.filename),
            info.external_attr >> 16,
        )
        problem = (
            "is a symlink"
            if stat.S_ISLNK(mode)
            else "is listed twice"
            if name in members
            else "is not stored or deflated plainly"
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or info.header_offset < 0
            else None
        )
        if problem:
            raise SeriesError(f"{artifact.filename}: {name} {problem}", hint="use a wheel that follows the standard")
        if not info.is_dir():
            deflated = info.compress_type == zipfile.ZIP_DEFLATED
            members[name] = ZipMember(
                name,
                info.header_offset,
                end,
                info.compress_size,
                info.file_size,
                deflated,
                bool(mode & 0o100),
                info.CRC,
            )
    return list(members.values())


def read_members(
    artifact: Artifact,
    members: Iterable[ZipMember],
    take: Callable[[Iterator[Unpacked]], None],
    reporter: Reporter,
) -> None:
    """Fetch the members, neighbours in one request, and call `take` with those of each request."""
    batches: list[list[ZipMember]] = []
    for member in sorted(members, key=lambda member: member.start):
        last = batches[-1] if batches else None
        if last and member.start - last[-1].end < _WORTH_SKIPPING and member.end - last[0].start < _REQUEST_SIZE:
            last.append(member)
        else:
            batches.append([member])

    def fetch(batch: list[ZipMember]) -> None:
        span = memoryview(artifact.read(batch[0].start, batch[-1].end))
        with _UNPACKERS:
            take(unpack(batch, span))
        reporter.advance(artifact.filename, len(span))

    def unpack(batch: list[ZipMember], span: memoryview) -> Iterator[Unpacked]:
        for member in batch:
            local = span[member.start - batch[0].start :]
            try:
                packed = bytes(local[data_offset(local) :][: member.packed_size])
                # The bound keeps a member from unpacking to more than the directory declared.
                inflate = zlib.decompressobj(-zlib.MAX_WBITS).decompress
                data = inflate(packed, member.size + 1) if member.deflated else packed
            except (struct.error, zlib.error):  # type: ignore[misc]  # the stub calls the class an instance
                raise SeriesError(
                    f"{artifact.filename}: {member.name} is damaged, and cannot match its digest",
                    hint=TAMPER_HINT,
                    code="digest-mismatch",
                ) from None
            yield Unpacked(member, data, packed if member.deflated else deflate(data))

    reporter.expect(artifact.filename, sum(batch[-1].end - batch[0].start for batch in batches))
    in_parallel(fetch, batches)
