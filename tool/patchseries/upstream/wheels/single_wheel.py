"""One wheel, by URL or path."""

from __future__ import annotations

from pathlib import Path
from urllib.parse import unquote

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import normalized
from patchseries.model.packages.platforms import wheels_for_platform
from patchseries.model.pins import Pin
from patchseries.upstream.access import Access
from patchseries.upstream.network.urls import redacted, without_credentials
from patchseries.upstream.spelling import Source
from patchseries.upstream.wheels.artifact import Artifact
from patchseries.upstream.wheels.tree import WheelReader, WheelTree


def resolve(access: Access, source: Source, platform: str | None) -> Pin:
    """Pin the wheel. It must run on `platform`, if that is given."""
    from packaging.utils import parse_wheel_filename

    artifact = _artifact(access, source, source.options.get("sha256"))
    try:
        package, version, _, _ = parse_wheel_filename(artifact.filename)
    except ValueError:
        raise SeriesError(
            f"{redacted(source.url)} does not end in a wheel's file name", hint="give the URL of a .whl file"
        ) from None
    if package != normalized(source.name):
        raise SeriesError(
            f"{artifact.filename} is a wheel of {package}, not of {source.name}",
            hint=f"spell it '{package} @ ...'",
        )
    if platform and not wheels_for_platform(platform, [artifact.filename]):
        raise SeriesError(
            f"{artifact.filename} is not a wheel for {platform}",
            hint="give that platform's wheel, or leave out --platform",
            code="no-such-platform",
        )
    artifact.whole()
    wheel = WheelReader(access, artifact, None).pinned()
    stored = source._replace(url=without_credentials(source.url), options={})
    if "?" in stored.url:
        access.reporter.warn(
            f"the pin stores the query of {redacted(stored.url)}; "
            "if that holds a token, pin a downloaded copy of the wheel instead, or use ~/.netrc"
        )
    digests = {"sha256": wheel.sha256, "record": wheel.record}
    return Pin(package, package, str(version), (), str(stored), digests, {}, platform=platform)


def open_tree(access: Access, source: Source, pin: Pin) -> WheelTree:
    artifact = _artifact(access, source, pin.digests["sha256"])
    return WheelTree(access, [WheelReader(access, artifact, pin.digests["record"])])


def _artifact(access: Access, source: Source, sha256: str | None) -> Artifact:
    def locate() -> tuple[Path | str, None]:
        return source.local_path(access.root) if source.url.startswith("file:") else source.url, None

    filename = unquote(source.url.partition("?")[0].removeprefix("file:").rpartition("/")[2])
    return Artifact(access, filename, sha256, locate)
