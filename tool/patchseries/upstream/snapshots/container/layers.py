"""List what one layer adds and removes, and lay several layers over each other."""

from __future__ import annotations

import hashlib
import posixpath
import tarfile
from collections.abc import Collection, Sequence
from functools import cache
from typing import IO, Any, NamedTuple, cast

from patchseries.disk.cache import CHUNK
from patchseries.disk.spool import Spool
from patchseries.errors import SeriesError
from patchseries.model.patch.values import sha256
from patchseries.model.paths import is_litter, is_source, parents
from patchseries.reporter import Reporter
from patchseries.upstream.access import MAX_FILE_BYTES, require_digest
from patchseries.upstream.snapshots.container.manifests import ImageLayer
from patchseries.upstream.snapshots.container.stream import DAMAGE, LayerStream

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_DAMAGED_HINT = "fetch or save the container image again; nothing of that layer was kept"
_LARGEST_SPOOLED_FILE = 32 << 20
_LARGEST_SPOOL = 4 << 30


class LayerFile(NamedTuple):
    digest: str
    """Empty for a symlink, and for a file that is no source or is over the size limit."""
    size: int
    executable: bool
    link: str | None = None


class LayerListing(NamedTuple):
    removed: list[str]
    """Each hides itself and all below it in the lower layers."""
    files: dict[str, LayerFile]


def scan_layer(
    layer: ImageLayer, raw: IO[bytes], spool: Spool, reporter: Reporter, needed_sizes: Collection[int] = ()
) -> LayerListing:
    """Read a layer once, check its digest, and list it.

    Which files are a package's is known only once every layer is listed, so all source files go to `spool` meanwhile.
    A very large one, or any once the spool is full, goes there only if its size is among `needed_sizes`.
    """
    label = f"layer {layer.digest[:19]}"
    reporter.expect(label, layer.size)
    try:
        stream = LayerStream(raw, hash_tar=layer.is_digest_of_tar, progress=lambda n: reporter.advance(label, n))
        listing = _LayerScanner(label, stream, spool, needed_sizes).scan()
        digest = stream.finish()
    except DAMAGE as error:
        message = f"{label} is cut short or damaged, and cannot match its digest: {error}"
        raise SeriesError(message, hint=_DAMAGED_HINT) from None
    require_digest(label, layer.digest, digest, _DAMAGED_HINT)
    return listing


def visible_files(listings: Sequence[LayerListing]) -> dict[str, int]:
    """Each path that a container would see, and the position of the layer that it comes from."""
    visible: dict[str, int] = {}
    hidden: set[str] = set()
    upper_folders: set[str] = set()
    with_parents = cache(lambda folder: ("", folder, *parents(folder)))
    for position, (removed, files) in reversed(list(enumerate(listings))):
        folders = set(map(posixpath.dirname, files))
        open_folders = {folder for folder in folders if hidden.isdisjoint(with_parents(folder))}
        for path in files.keys() - hidden - upper_folders:
            if posixpath.dirname(path) in open_folders:
                visible[path] = position
        hidden.update(removed, files)
        upper_folders.update(*map(with_parents, folders))
    return visible


class _LayerScanner:
    def __init__(self, label: str, stream: LayerStream, spool: Spool, needed_sizes: Collection[int]) -> None:
        self._label, self._stream, self._spool, self._needed_sizes = label, stream, spool, needed_sizes
        self._listing = LayerListing([], {})
        self._litter: dict[str, LayerFile] = {}
        """Not listed, but a hard link may point at it."""

    def scan(self) -> LayerListing:
        stream = self._stream
        try:
            tar: Any = tarfile.TarFile(fileobj=cast("IO[bytes]", stream))
        except tarfile.ReadError:
            if stream.tell():
                raise
            return self._listing
        while member := tar.next():
            tar.members.clear()  # it would keep every header
            self._add(self._path(member.name), member)
            stream.seek(tar.offset)
            if member.offset_data + member.size <= stream.tell() < tar.offset:
                break  # some tools leave out the padding after the last member
        return self._listing

    def _path(self, name: str) -> str:
        path = posixpath.normpath(name.lstrip("/"))
        if ".." in name.split("/"):
            raise SeriesError(
                f"{self._label}: the member {name} leaves the tree", hint="do not trust this container image"
            )
        return "" if path == "." else path

    def _add(self, path: str, member: tarfile.TarInfo) -> None:
        removed, files = self._listing
        folder, _, name = path.rpartition("/")
        executable = bool(member.mode & 0o100)
        if member.isdir() or not path:
            return
        if name.startswith(_WHITEOUT):
            removed.append(folder if name == _OPAQUE else posixpath.join(folder, name[len(_WHITEOUT) :]))
        elif is_litter(path):
            if member.isreg() and not member.size:  # tools that merge equal files link every empty one to the first
                self._litter[path] = LayerFile(self._digest(member), 0, executable)
        elif member.issym():
            files[path] = LayerFile("", 0, False, member.linkname)
        elif member.islnk():
            target = self._path(member.linkname)
            files[path] = files.get(target) or self._litter.get(target) or LayerFile("", 0, False, f"/{target}")
        elif member.isreg() and not member.issparse():
            is_kept = is_source(path, member.size) and member.size <= MAX_FILE_BYTES
            files[path] = LayerFile(self._digest(member) if is_kept else "", member.size, executable)
        else:
            files.pop(path, None)
            removed.append(path)

    def _digest(self, member: tarfile.TarInfo) -> str:
        """Read the member, and spool it if there is room."""
        has_room = member.size <= _LARGEST_SPOOLED_FILE and self._spool.size < _LARGEST_SPOOL
        if has_room or member.size in self._needed_sizes:
            data = self._read(member, member.size)
            self._spool.put(digest := sha256(data), data)
            return digest
        hashed = hashlib.sha256()
        for start in range(0, member.size, CHUNK):
            hashed.update(self._read(member, min(CHUNK, member.size - start)))
        return hashed.hexdigest()

    def _read(self, member: tarfile.TarInfo, size: int) -> bytes:
        data = self._stream.read(size)
        if len(data) < size:
            raise EOFError(f"it ends within {member.name}")
        return data
