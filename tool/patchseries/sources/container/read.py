"""docker://REF and docker-archive:FILE."""

from __future__ import annotations

import json
from typing import Any

from patchseries.core.patch.model import sha256
from patchseries.core.trees.tree import Entry
from patchseries.sources.access import Access
from patchseries.sources.container.archive import open_archive
from patchseries.sources.container.layers import merged_files
from patchseries.sources.container.manifests import Image, ReadLayer, choose, images_in, verified, well_formed
from patchseries.sources.layout import Wanted, select
from patchseries.sources.snapshot import Snapshot, check_links
from patchseries.sources.spelling import Source, parse_source


def read(access: Access, source: Source, afresh: bool) -> Snapshot:
    kept = {key: value for key, value in source.options.items() if key in ("path", "top")}
    with well_formed(source.url):
        if source.url.startswith("docker-archive:"):
            with open_archive(source.local_path(access.root)) as archive:
                image = choose(archive.images(), source.options, source.url)
                resolved = source._replace(options=kept | {"digest": image.digest})
                return _snapshot(access, resolved, image, archive.read_layer, afresh)
        from patchseries.outside.registry import Registry

        registry = Registry(access.http(source.url), source.url.removeprefix("docker://"))

        def manifest(digest: str) -> Any:
            return verified(registry.manifest(digest), digest, source.url)

        def config(digest: str) -> Any:
            return verified(registry.configuration(digest), digest, source.url)

        data = registry.manifest()
        verified(data, registry.digest, source.url)
        images = list(images_in(json.loads(data), f"sha256:{sha256(data)}", manifest, config, []))
        image = choose(images, source.options, source.url)
        resolved = source._replace(url=f"{source.url.partition('@')[0]}@{image.digest}", options=kept)
        return _snapshot(
            access, resolved, image, lambda layer, scan: scan(registry.open_layer(layer.digest, layer.size)), afresh
        )


def _snapshot(access: Access, source: Source, image: Image, read_layer: ReadLayer, afresh: bool) -> Snapshot:
    others = [parse_source(text) for text in access.pinned_sources() if " @ docker" in text]
    wanted = list(dict.fromkeys(map(Wanted.of, [source, *others])))
    files = merged_files(access, image.layers(), read_layer, wanted, afresh=afresh)
    version, tree = select(source, files, lambda path: access.cache.get(files[path].digest) or b"")
    members = {path: files[origin] for path, origin in tree.items()}
    check_links(access, {path: member.link for path, member in members.items() if not member.digest}, source)
    return Snapshot(source, version, {path: Entry(*member[:2]) for path, member in members.items() if member.digest})
