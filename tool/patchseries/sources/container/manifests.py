"""From an index or a manifest to one platform's layers, every document checked against its digest."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, TypeVar

from patchseries.core.formats.platforms import fits_platform
from patchseries.core.patch.model import sha256
from patchseries.errors import SeriesError

T = TypeVar("T")


class Layer(NamedTuple):
    digest: str
    size: int
    location: str
    is_digest_of_tar: bool = False
    """The older `docker save` layout names a layer by its content once decompressed."""


class Image(NamedTuple):
    digest: str
    platform: str
    names: list[str]
    layers: Callable[[], list[Layer]]


ReadLayer = Callable[[Layer, Callable[[IO[bytes]], Any]], Any]


@contextmanager
def well_formed(where: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError, IndexError, RecursionError):
        raise SeriesError(
            f"{where} is not a container image in a known format", hint="push or save it again with a current tool"
        ) from None


def verified(data: bytes, digest: str | None, where: str) -> Any:
    if digest not in (None, found := f"sha256:{sha256(data)}"):
        raise SeriesError(
            f"{where}: a manifest or configuration does not match its digest",
            details=[f"expected {digest}", f"found    {found}"],
            hint="the image is damaged or was tampered with; fetch or save it again",
        )
    return json.loads(data)


def platform_of(config: dict[str, str]) -> str:
    return "/".join(config[key] for key in ("os", "architecture", "variant") if config.get(key))


def images_in(
    document: Any, digest: str, manifest: Callable[[str], Any], config: Callable[[str], Any], names: list[str]
) -> Iterator[Image]:
    """`manifest` and `config` fetch by digest; the first gives None for what an archive left out."""

    def layers(own: Any) -> list[Layer]:
        return [Layer(layer["digest"], int(layer["size"]), layer["digest"]) for layer in own["layers"]]

    def listed(each: str) -> Callable[[], list[Layer]]:
        return lambda: layers(manifest(each))

    if "manifests" not in document:
        yield Image(digest, platform_of(config(document["config"]["digest"])), names, lambda: layers(document))
        return
    for row in document["manifests"]:
        own = names + [value for key, value in row.get("annotations", {}).items() if key.endswith(".name")]
        if "platform" not in row:
            inner = manifest(row["digest"])
            yield from images_in(inner, row["digest"], manifest, config, own) if inner else ()
        elif row["platform"]["os"] != "unknown":  # those are attestations
            yield Image(row["digest"], platform_of(row["platform"]), own, listed(row["digest"]))


def choose(images: list[Image], options: dict[str, str], where: str) -> Image:
    images = list({image.digest: image for image in images}.values())
    platform, name, digest = (options.get(key) for key in ("platform", "image", "digest"))
    fitting = [
        image
        for image in images
        if (not platform or fits_platform(platform, image.platform))
        and (not name or any(f"/{each}".endswith(f"/{name}") for each in image.names))
        and digest in (None, image.digest)
    ]
    if len(fitting) != 1:
        is_by_name = len({image.platform for image in fitting or images}) < len(fitting or images) or name
        raise SeriesError(
            f"{where} holds several images" if fitting else f"{where} has no image for {platform or name or digest}",
            details=[" ".join([image.platform, *image.names[:1]]) for image in fitting or images],
            hint="choose one by adding #image=NAME:TAG to the source" if is_by_name else "choose one with --platform",
        )
    return fitting[0]
