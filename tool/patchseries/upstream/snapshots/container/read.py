"""Read a package from docker://REF or docker-archive:FILE."""

from __future__ import annotations

from typing import Any

from patchseries.model.patch.values import sha256
from patchseries.upstream.access import Access
from patchseries.upstream.snapshots.container.archive import open_archive
from patchseries.upstream.snapshots.container.filesystem import ContainerFilesystem
from patchseries.upstream.snapshots.container.manifests import (
    ContainerImage,
    OpenLayer,
    choose,
    images_in,
    verified,
    well_formed,
)
from patchseries.upstream.snapshots.selection import select
from patchseries.upstream.snapshots.snapshot import Snapshot
from patchseries.upstream.spelling import Source


def read_container(access: Access, source: Source, pinned: str | None, *, distrust_cache: bool) -> Snapshot:
    """Choose one container image, find the package in it, and put its source files in the cache."""

    def snapshot(resolved: Source, image: ContainerImage, open_layer: OpenLayer) -> Snapshot:
        with access.one_at_a_time(image.digest):
            files = ContainerFilesystem(access, image.layers(), open_layer, distrust_cache=distrust_cache)
            return select(access, resolved, files.view, files.keep, pinned)

    # The options that choose a container image give way to its digest. Those that find the package in it stay.
    kept = {key: value for key, value in source.options.items() if key in ("path", "top")}
    with well_formed(source.url):
        if source.url.startswith("docker-archive:"):
            with open_archive(source.local_path(access.root), access.cache) as archive:
                image = choose(archive.images(), source.options, source.url)
                return snapshot(source._replace(options=kept | {"digest": image.digest}), image, archive.open_layer)
        from patchseries.upstream.network.registry import Registry

        registry = Registry(access.http(source.url), source.url.removeprefix("docker://"))

        def manifest(digest: str) -> Any:
            return verified(registry.manifest(digest), digest, source.url)

        def configuration(digest: str) -> Any:
            return verified(registry.configuration(digest), digest, source.url)

        data = registry.manifest()
        top = verified(data, registry.digest, source.url)
        images = list(images_in(top, f"sha256:{sha256(data)}", manifest, configuration, []))
        image = choose(images, source.options, source.url)
        resolved = source._replace(url=f"{source.url.partition('@')[0]}@{image.digest}", options=kept)
        return snapshot(resolved, image, lambda layer: registry.open_layer(layer.digest, layer.size))
