"""From an index or a manifest to one platform's layers, every document checked against its digest."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.packages.platforms import fits_platform
from patchseries.model.patch.values import sha256
from patchseries.upstream.access import require_digest

_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


class ImageLayer(NamedTuple):
    digest: str
    size: int
    location: str = ""
    """Its path in the older `docker save` layout."""
    is_digest_of_tar: bool = False
    """The older `docker save` layout names a layer by its content once decompressed."""


class ContainerImage(NamedTuple):
    """One platform's container image. Its manifest is fetched only when `layers` is called."""

    digest: str
    platform: str
    names: list[str]
    layers: Callable[[], list[ImageLayer]]


OpenLayer = Callable[[ImageLayer], IO[bytes]]


@contextmanager
def well_formed(where: str) -> Iterator[None]:
    """Turn the errors that a document of the wrong shape causes into one that says so."""
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
        raise SeriesError(
            f"{where} is not a container image in a known format", hint="push or save it again with a current tool"
        ) from None


def verified(data: bytes, digest: str | None, where: str) -> Any:
    """The JSON in `data`, which must have `digest` if that is given."""
    hint = "the container image is damaged or was tampered with; fetch or save it again"
    require_digest(f"{where}: a manifest or configuration", digest, f"sha256:{sha256(data)}", hint)
    return json.loads(data)


def platform_of(config: dict[str, str]) -> str:
    return "/".join(config[key] for key in ("os", "architecture", "variant") if config.get(key))


def images_in(
    document: Any, digest: str, manifest: Callable[[str], Any], config: Callable[[str], Any], names: list[str]
) -> Iterator[ContainerImage]:
    """The container images that a manifest or an index holds, without attestations and signatures.

    `manifest` and `config` fetch a document by its digest, and give None for one that an archive left out.
    """

    def layers(own: Any) -> list[ImageLayer]:
        return [ImageLayer(layer["digest"], int(layer["size"])) for layer in own["layers"]]

    def listed(each: str) -> Callable[[], list[ImageLayer]]:
        return lambda: layers(manifest(each))

    if "manifests" not in document:
        platform = platform_of(config(document["config"]["digest"]) or {})
        if all("tar" in layer.get("mediaType", "tar") for layer in document["layers"]) and "unknown" not in platform:
            yield ContainerImage(digest, platform, names, lambda: layers(document))
        return
    for row in document["manifests"]:
        own = names + [value for key, value in (row.get("annotations") or {}).items() if key in _NAME_KEYS]
        if not row.get("platform") or row.get("mediaType", "").endswith(("index.v1+json", "list.v2+json")):
            inner = manifest(row["digest"])
            yield from images_in(inner, row["digest"], manifest, config, own) if inner else ()
        elif row["platform"]["os"] != "unknown":
            yield ContainerImage(row["digest"], platform_of(row["platform"]), own, listed(row["digest"]))


def choose(images: list[ContainerImage], options: dict[str, str], where: str) -> ContainerImage:
    """The only one that fits the options `platform`, `image` and `digest`. Several tags of one count as one."""
    by_digest: dict[str, ContainerImage] = {}
    for image in images:
        earlier = by_digest.get(image.digest)
        by_digest[image.digest] = image._replace(names=earlier.names + image.names) if earlier else image
    images = list(by_digest.values())
    platform, name, digest = (options.get(key) for key in ("platform", "image", "digest"))
    named = [image for image in (_with_name(images, name) if name else images) if digest in (None, image.digest)]
    fitting = [image for image in named if not platform or fits_platform(platform, image.platform)]
    if len(fitting) == 1:
        return fitting[0]
    shown = fitting or named or images
    if fitting:
        message = f"{where} holds several container images"
    else:
        message = f"{where} has no container image for {platform if named else name or digest or 'any platform'}"
    if named and (not fitting or len({image.platform for image in fitting}) > 1):
        hint = "choose one with --platform"
    elif all(image.names for image in shown):
        hint = "choose one by adding #image=NAME:TAG to the source"
    else:
        hint = "choose one by adding #digest=DIGEST to the source"
    details = [" ".join([image.platform, *dict.fromkeys(image.names or [image.digest])]) for image in shown]
    raise SeriesError(message, details=details, hint=hint)


def _with_name(images: list[ContainerImage], name: str) -> list[ContainerImage]:
    """Those called `name`; or if there are none, those whose name differs only by a registry in front of either."""
    wanted = {name, name if ":" in name.rpartition("/")[2] else f"{name}:latest"}
    local = set(map(_without_registry, wanted))
    return [image for image in images if wanted.intersection(image.names)] or [
        image for image in images if any(_without_registry(own) in wanted or own in local for own in image.names)
    ]


def _without_registry(name: str) -> str:
    """As Docker reads a name, its first part is a host if it has a dot or a port, or is `localhost`."""
    return re.sub(r"^(localhost|[^/]*[.:][^/]*)/(library/)?", "", name)
