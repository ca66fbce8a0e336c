"""What `docker save` wrote: an OCI layout or Docker's older one, as a tar file, compressed or not, or unpacked."""

from __future__ import annotations

import json
import posixpath
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from patchseries.disk.cache import CHUNK, Cache
from patchseries.errors import SeriesError
from patchseries.model.patch.values import sha256
from patchseries.upstream.snapshots.container.manifests import (
    ContainerImage,
    ImageLayer,
    images_in,
    platform_of,
    verified,
)
from patchseries.upstream.snapshots.container.stream import DAMAGE, decompressed

_LARGEST_DOCUMENT = 16 << 20


@contextmanager
def open_archive(path: Path, cache: Cache) -> Iterator[SavedImages]:
    if path.is_dir():
        sizes = {file.relative_to(path).as_posix(): file.stat().st_size for file in path.rglob("*") if file.is_file()}
        yield SavedImages(path.name, sizes, lambda name: (path / name).open("rb"))
        return
    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            stream = plain = decompressed(file)
            if plain is not file:
                # Members are read out of order, and each step back in a compressed file would start it over.
                stream = stack.enter_context(cache.temporary_file())
                shutil.copyfileobj(plain, stream, CHUNK)
                stream.seek(0)
            tar = stack.enter_context(tarfile.open(fileobj=stream, mode="r:"))
            members = {posixpath.normpath(member.name): member for member in tar if not member.isdir()}
            sizes = {name: member.size for name, member in members.items()}
            yield SavedImages(path.name, sizes, lambda name: tar.extractfile(members[name]))
    except DAMAGE:
        raise SeriesError(f"{path} is cut short, or is not a tar file", hint="make it with `docker save`") from None


class SavedImages:
    """The container images in one archive. `sizes` has the path of each file in it, which `open_file` opens."""

    def __init__(self, name: str, sizes: dict[str, int], open_file: Callable[[str], IO[bytes] | None]) -> None:
        self._name, self._sizes, self._open_file = name, sizes, open_file

    def images(self) -> list[ContainerImage]:
        """Those in index.json, or else in manifest.json: Docker 25 leaves the index empty when it saves by ID."""
        index = json.loads(self._document("index.json")) if "index.json" in self._sizes else {}
        listed = images_in(index, "", self._blob, self._blob, []) if index.get("manifests") else ()
        present = [image for image in listed if _blob_path(image.digest) in self._sizes]
        # An index names every platform, but only those that were pulled are saved with their layers.
        whole = [image for image in present if all(_blob_path(x.digest) in self._sizes for x in image.layers())]
        if present:
            return whole or present
        return [self._image_in_older_layout(row) for row in json.loads(self._document("manifest.json"))]

    def open_layer(self, layer: ImageLayer) -> IO[bytes]:
        return self._open(layer.location if layer.is_digest_of_tar else _blob_path(layer.digest))

    def _image_in_older_layout(self, row: Any) -> ContainerImage:
        data = self._document(row["Config"])
        stem = posixpath.basename(row["Config"]).removesuffix(".json").removeprefix("sha256:")
        config = verified(data, f"sha256:{stem}" if len(stem) == 64 else None, self._name)
        pairs = zip(config["rootfs"]["diff_ids"], row["Layers"], strict=True)
        layers = [
            ImageLayer(digest, self._sizes.get(posixpath.normpath(path), 0), path, True) for digest, path in pairs
        ]
        return ContainerImage(f"sha256:{sha256(data)}", platform_of(config), row.get("RepoTags") or [], lambda: layers)

    def _blob(self, digest: str) -> Any:
        is_there = _blob_path(digest) in self._sizes
        return verified(self._document(_blob_path(digest)), digest, self._name) if is_there else None

    def _document(self, path: str) -> bytes:
        with self._open(path) as stream:
            return stream.read(_LARGEST_DOCUMENT)

    def _open(self, path: str) -> IO[bytes]:
        name = posixpath.normpath(path)
        if name not in self._sizes or (stream := self._open_file(name)) is None:
            raise SeriesError(
                f"{self._name} lacks {path}",
                hint="it may be cut short, or come from `docker export`; make it with `docker save`",
            )
        return stream


def _blob_path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
