"""A file from `docker save`: an OCI layout, or the older one with only manifest.json."""

from __future__ import annotations

import json
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from patchseries.core.patch.model import sha256
from patchseries.errors import SeriesError
from patchseries.sources.container.manifests import Image, Layer, images_in, platform_of, verified

T = TypeVar("T")
_LARGEST_DOCUMENT = 16 << 20


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    try:
        with tarfile.open(path) as tar:
            yield Archive(tar, path.name)
    except (tarfile.TarError, EOFError, zlib.error):
        raise SeriesError(f"{path} is cut short, or is not a tar file", hint="make it with `docker save`") from None


class Archive:
    def __init__(self, tar: tarfile.TarFile, name: str) -> None:
        self._tar, self._name = tar, name
        self._members = {posixpath.normpath(member.name): member for member in tar}

    def images(self) -> list[Image]:
        if "index.json" not in self._members:
            return [self._older_image(row) for row in json.loads(self._document("manifest.json"))]
        found = images_in(json.loads(self._document("index.json")), "", self._blob, self._blob, [])
        return [image for image in found if _blob_path(image.digest) in self._members]

    def read_layer(self, layer: Layer, read: Callable[[IO[bytes]], T]) -> T:
        return read(self._open(layer.location if layer.is_digest_of_tar else _blob_path(layer.digest)))

    def _older_image(self, row: Any) -> Image:
        data = self._document(row["Config"])
        stem = posixpath.basename(row["Config"]).removesuffix(".json").removeprefix("sha256:")
        config = verified(data, f"sha256:{stem}" if len(stem) == 64 else None, self._name)
        pairs = list(zip(config["rootfs"]["diff_ids"], row["Layers"], strict=True))

        def layers() -> list[Layer]:
            return [Layer(digest, self._member(path).size, path, True) for digest, path in pairs]

        return Image(f"sha256:{sha256(data)}", platform_of(config), row.get("RepoTags") or [], layers)

    def _blob(self, digest: str) -> Any:
        is_there = _blob_path(digest) in self._members
        return verified(self._document(_blob_path(digest)), digest, self._name) if is_there else None

    def _document(self, path: str) -> bytes:
        return self._open(path).read(_LARGEST_DOCUMENT)

    def _member(self, path: str) -> tarfile.TarInfo:
        if posixpath.normpath(path) not in self._members:
            raise SeriesError(f"{self._name} lacks {path}", hint="it may be cut short; make it with `docker save`")
        return self._members[posixpath.normpath(path)]

    def _open(self, path: str) -> IO[bytes]:
        stream = self._tar.extractfile(self._member(path))
        if stream is None:
            raise ValueError
        return stream


def _blob_path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
