"""What each layer adds to and removes from a package's files. The cache remembers, so none is read twice."""

from __future__ import annotations

import posixpath
import tarfile
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple, cast

from patchseries.core.patch.model import sha256, to_bytes
from patchseries.core.trees.paths import is_litter, is_source, parents
from patchseries.errors import SeriesError
from patchseries.sources.access import Access, check_limits
from patchseries.sources.container.manifests import Layer, ReadLayer
from patchseries.sources.container.stream import DAMAGE, LayerStream
from patchseries.sources.layout import Wanted, is_import_hook

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_DAMAGED_HINT = "fetch or save the image again; nothing of that layer was kept"


class Member(NamedTuple):
    digest: str
    """Empty for a link."""
    executable: bool = False
    link: str = ""


class _Contents(NamedTuple):
    removed: list[str]
    """Each hides itself and all below it in the lower layers."""
    folder_names: list[str]
    files: dict[str, Member]


def merged_files(
    access: Access, layers: Sequence[Layer], read_layer: ReadLayer, wanted: Sequence[Wanted], *, afresh: bool
) -> dict[str, Member]:
    """The files that may belong to `wanted[0]`. The others' are noted on the way, for their own pins."""
    files: dict[str, Member] = {}
    done: dict[str, _Contents] = {}
    for layer in layers:
        if layer.digest not in done:
            with access.one_at_a_time(layer.digest):
                known = None if afresh else _recall(access, layer, wanted[0])
                done[layer.digest] = known or _read(access, layer, read_layer, wanted)
        removed, _, added = done[layer.digest]
        hidden = {*removed, *added}
        made_folders = {folder for path in added for folder in parents(path)}
        if hidden:
            files = {x: files[x] for x in files if x not in made_folders and hidden.isdisjoint(("", x, *parents(x)))}
        files |= added
    return files


def _note_name(layer: Layer, wanted: Wanted | None = None) -> str:
    return f"layer-{sha256(to_bytes(repr((layer.digest, wanted and tuple(wanted)))))}"


def _recall(access: Access, layer: Layer, wanted: Wanted) -> _Contents | None:
    """A layer that was read for another package still serves, if it has no folder of this one's."""
    general = access.cache.get_note(_note_name(layer))
    if general is None:
        return None
    contents = _Contents(*general)
    own = access.cache.get_note(_note_name(layer, wanted))
    if own is None and any(map(wanted.is_named_by, contents.folder_names)):
        return None
    files = {path: Member(*member) for path, member in (own or contents.files).items()}
    is_cached = all(access.cache.get(member.digest) is not None for member in files.values() if member.digest)
    return contents._replace(files=files) if is_cached else None


def _read(access: Access, layer: Layer, read_layer: ReadLayer, wanted: Sequence[Wanted]) -> _Contents:
    label = f"layer {layer.digest[:19]}"

    def scan(raw: IO[bytes]) -> _Scan:
        access.reporter.expect(label, layer.size)
        found = _Scan(label, wanted, put)
        try:
            stream = LayerStream(
                raw, hash_tar=layer.is_digest_of_tar, progress=lambda n: access.reporter.advance(label, n)
            )
            found.read(stream)
            digest = stream.finish()
        except (tarfile.TarError, *DAMAGE) as error:
            message = f"{label} is cut short or damaged, and cannot match its digest: {error}"
            raise SeriesError(message, hint=_DAMAGED_HINT) from None
        if digest != layer.digest:
            details = [f"expected {layer.digest}", f"found    {digest}"]
            raise SeriesError(f"{label} does not match its digest", details=details, hint=_DAMAGED_HINT)
        return found

    with access.cache.held_back() as held, held.batch() as put:  # until the layer's digest is checked
        found: _Scan = read_layer(layer, scan)
    for each in wanted:
        access.cache.put_note(_note_name(layer, each), found.contents(each).files)
    access.cache.put_note(_note_name(layer), found.contents(None))
    return found.contents(wanted[0])


class _Scan:
    def __init__(self, label: str, wanted: Sequence[Wanted], put: Callable[[bytes], str]) -> None:
        self._label, self._wanted, self._put = label, wanted, put
        self._removed: list[str] = []
        self._is_wanted: dict[str, bool] = {}
        """By folder name."""
        self._files: dict[str, Member] = {}
        self._empty: set[str] = set()
        self._total = 0

    def read(self, stream: LayerStream) -> None:
        try:
            tar: Any = tarfile.TarFile(fileobj=cast("IO[bytes]", stream))
        except tarfile.ReadError:
            if stream.tell():
                raise
            return
        while member := tar.next():
            tar.members.clear()  # it would keep every header
            self._add(self._path(member.name), member, stream)
            stream.seek(tar.offset)
            if member.offset_data + member.size <= stream.tell() < tar.offset:
                return  # some tools leave out the padding after the last member

    def contents(self, wanted: Wanted | None) -> _Contents:
        def is_kept(path: str) -> bool:
            return is_import_hook(path) or bool(wanted and any(map(wanted.is_named_by, _names_in(path))))

        files = {path: member for path, member in self._files.items() if is_kept(path)}
        return _Contents(self._removed, sorted(self._is_wanted), files)

    def _path(self, name: str) -> str:
        path = posixpath.normpath(name.lstrip("/"))
        if ".." in name.split("/"):
            raise SeriesError(f"{self._label}: the member {name} leaves the tree", hint="do not trust this image")
        return "" if path == "." else path

    def _add(self, path: str, member: tarfile.TarInfo, stream: LayerStream) -> None:
        folder, _, name = path.rpartition("/")
        if member.isdir():
            return
        if name.startswith(_WHITEOUT):
            self._removed.append(folder if name == _OPAQUE else posixpath.join(folder, name[len(_WHITEOUT) :]))
            return
        if member.isreg() and not member.size:
            self._empty.add(path)
        names = _names_in(path)
        for each in names:
            if each not in self._is_wanted:
                self._is_wanted[each] = any(wanted.is_named_by(each) for wanted in self._wanted)
        is_ours = (any(map(self._is_wanted.get, names)) or is_import_hook(path)) and not is_litter(path)
        if not (is_ours and is_source(path, member.size)):
            self._removed += [path] if is_ours or member.issym() else []
        elif member.issym():
            self._files[path] = Member("", link=member.linkname)
        elif member.islnk():
            target = self._path(member.linkname)
            empty = self._keep(b"", member) if target in self._empty else None
            self._files[path] = self._files.get(target) or empty or Member("", link=f"/{target}")
        elif member.isreg() and not member.issparse():
            self._total += member.size
            check_limits(self._label, len(self._files), self._total, member.size)
            self._files[path] = self._keep(stream.read(member.size), member)

    def _keep(self, data: bytes, member: tarfile.TarInfo) -> Member:
        if len(data) < member.size:
            raise EOFError(f"it ends within {member.name}")
        return Member(self._put(data), bool(member.mode & 0o100))


def _names_in(path: str) -> list[str]:
    """Its folders; and, directly in a site folder, its own name, which may be a module's or a link's."""
    *folders, name = path.split("/")
    return [*folders, name.removesuffix(".py")] if folders[-1:] and folders[-1].endswith("-packages") else folders
