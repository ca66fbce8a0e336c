"""The files that a container would see, with each layer read at most once where that can be done."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence

from patchseries.errors import SeriesError
from patchseries.model.patch.values import sha256, to_bytes
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access, source_paths
from patchseries.upstream.snapshots.container.layers import LayerFile, LayerListing, scan_layer, visible_files
from patchseries.upstream.snapshots.container.manifests import ImageLayer, OpenLayer
from patchseries.upstream.snapshots.file_view import FileView
from patchseries.upstream.snapshots.layout import Layout

_LARGEST_SPARE_BINARY = 1 << 20


class ContainerFilesystem:
    """A container image's layers, merged. The cache keeps only their listings and the installed packages' source."""

    def __init__(
        self, access: Access, layers: Sequence[ImageLayer], open_layer: OpenLayer, *, distrust_cache: bool
    ) -> None:
        self._access, self._layers, self._open_layer = access, layers, open_layer
        self._has_scanned = False
        listings: list[LayerListing] = []
        try:
            for layer in layers:
                with access.one_at_a_time(layer.digest):
                    is_trusted = not distrust_cache or layer.digest in access.layers_read
                    listings.append((is_trusted and self._recall(layer)) or self._scan(layer))
        finally:
            # Also after a failure, so that the next try need not read the finished layers again.
            self._positions = visible_files(listings)
            self._files = {path: listings[position].files[path] for path, position in self._positions.items()}
            links = {path: file.link for path, file in self._files.items() if file.link is not None}
            if self._has_scanned:
                self._keep_installed_packages(FileView(self._files, links, self._read_if_at_hand))
        self.view = FileView(self._files, links, self._read)

    def keep(self, tree: dict[str, str]) -> dict[str, Entry]:
        """Put the source files among `tree`'s values in the cache, and give their entries by its keys."""
        sizes = {path: self._files[origin].size for path, origin in tree.items()}
        files = {path: self._files[tree[path]] for path in source_paths("the package in the container image", sizes)}
        entries = {path: Entry(file.digest, file.executable) for path, file in files.items() if file.digest}
        self._fetch(tree[path] for path in entries)
        return entries

    def _fetch(self, paths: Iterable[str]) -> None:
        """Put these files in the cache. A layer is read again only if it has one that is nowhere else."""
        cache, spool = self._access.cache, self._access.spool
        missing = {digest: x for x in paths if cache.get(digest := self._files[x].digest) is None}
        sizes_by_layer: dict[int, set[int]] = {}
        for path in (path for digest, path in missing.items() if digest not in spool):
            sizes_by_layer.setdefault(self._positions[path], set()).add(self._files[path].size)
        for position, sizes in sorted(sizes_by_layer.items()):
            self._scan(self._layers[position], sizes)
        with cache.batch() as put:
            for digest, path in missing.items():
                if (data := spool.get(digest)) is None:
                    raise SeriesError(f"the cache listed /{path} wrongly", hint="run the same command again")
                put(data)

    def _read(self, path: str) -> bytes:
        if self._files[path].digest:
            self._fetch([path])
        return self._read_if_at_hand(path)

    def _read_if_at_hand(self, path: str) -> bytes:
        """A file's content from the cache or the spool, or else nothing. It is in the cache afterwards."""
        cache, digest = self._access.cache, self._files[path].digest
        data = cache.get(digest) if digest else b""
        if data is None and (data := self._access.spool.get(digest)) is not None:
            cache.put(data)
        return data or b""

    def _keep_installed_packages(self, view: FileView) -> None:
        """Cache every installed package's source that was just read, so that a pin of another needs no layer."""
        cache, spool, layout = self._access.cache, self._access.spool, Layout(view)
        paths = (path for copy in layout.installed() for path in layout.files_of(copy).values())
        with cache.batch() as put:
            for digest in dict.fromkeys(self._files[path].digest for path in paths):
                data = spool.get(digest) if digest in spool and cache.get(digest) is None else None
                if data is not None and (len(data) <= _LARGEST_SPARE_BINARY or b"\0" not in data):
                    put(data)

    def _recall(self, layer: ImageLayer) -> LayerListing | None:
        digest = self._access.cache.get_note(_note_name(layer))
        if not (text := digest and self._access.cache.get(digest)):
            return None
        removed, files = json.loads(text)
        return LayerListing(removed, {path: LayerFile(*row) for path, row in files.items()})

    def _scan(self, layer: ImageLayer, needed_sizes: Collection[int] = ()) -> LayerListing:
        access = self._access
        with self._open_layer(layer) as raw:
            listing = scan_layer(layer, raw, access.spool, access.reporter, needed_sizes)
        access.cache.put_note(_note_name(layer), access.cache.put(json.dumps(listing).encode()))
        access.layers_read.add(layer.digest)
        self._has_scanned = True
        return listing


def _note_name(layer: ImageLayer) -> str:
    return f"listing-{sha256(to_bytes(layer.digest))}"
