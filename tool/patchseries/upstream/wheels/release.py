"""A release on a package index: the wheels of every platform, or of one."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.disk.threads import in_parallel
from patchseries.errors import SeriesError, abridged
from patchseries.model.packages.platforms import are_for_one_machine, wheel_tags
from patchseries.model.pins import Pin, Wheel
from patchseries.upstream.access import Access
from patchseries.upstream.wheels.artifact import Artifact
from patchseries.upstream.wheels.tree import WheelReader, WheelTree, reading_order

if TYPE_CHECKING:
    from packaging.version import Version

    from patchseries.upstream.wheels.index import Release


def resolve(access: Access, package: str, specifier: str, platform: str | None, recorded_index: str | None) -> Pin:
    """Pin the newest release that fits `specifier`."""
    release = _find(access, package, specifier, platform, recorded_index)
    if release.links[0].yanked:
        access.reporter.warn(f"{package} {release.version} was yanked from the index")
    names = sorted({link.filename for link in release.links})
    wheels = in_parallel(lambda name: _reader(access, release, name).pinned(), names)
    if release.version.is_devrelease:
        access.reporter.note(f"indexes purge nightly builds; `series vendor --save FILE` keeps {package}'s source")
    return _pin(package, release, wheels, platform)


def final_releases(access: Access, pin: Pin) -> list[Version]:
    """The final releases of the pin's package that have a wheel for its platform, oldest first."""
    return access.index(f"the list of {pin.package}'s releases").final_releases(pin)


def preview_release(access: Access, package: str, version: str, *, previous: Pin | None = None) -> Pin:
    """A pin of one wheel of a release, from the cache if it is there. It serves to try a move, not to be stored."""
    platform, recorded_index = (previous.platform, previous.index_url) if previous else (None, None)
    release = _find(access, package, f"=={version}", platform, recorded_index)
    name = min(sorted(link.filename for link in release.links), key=reading_order)
    reader = _reader(access, release, name)
    return _pin(package, release, [Wheel(name, reader.artifact.sha256, reader.listing[0])], platform)


def open_tree(access: Access, pin: Pin) -> WheelTree:
    def reader(wheel: Wheel) -> WheelReader:
        def locate() -> tuple[Path | str, int | None]:
            link = access.index(pin.label).locate(pin, wheel)
            return link.place, link.size

        return WheelReader(access, Artifact(access, wheel.filename, wheel.sha256, locate), wheel.record)

    return WheelTree(access, [reader(wheel) for wheel in pin.wheels])


def _find(access: Access, package: str, specifier: str, platform: str | None, recorded_index: str | None) -> Release:
    from packaging.specifiers import SpecifierSet

    indexes = access.index(f"the list of {package}'s releases")
    release = indexes.release(package, SpecifierSet(specifier), recorded_index, platform)
    if platform and not are_for_one_machine(link.filename for link in release.links):
        raise SeriesError(
            f"{package} {release.version} has wheels for several platforms that fit {platform}",
            details=abridged(sorted({wheel_tags(link.filename) for link in release.links})),
            hint="give --platform both a system and a processor, such as linux/amd64",
            code="ambiguous-platform",
        )
    return release


def _reader(access: Access, release: Release, filename: str) -> WheelReader:
    """A reader for one wheel. If the index lists it under several digests, it is downloaded to see which is true."""
    rows = [link for link in release.links if link.filename == filename]
    digests, last = {link.sha256 for link in rows if link.sha256}, rows[-1]
    if len(digests) < 2:
        return WheelReader(
            access, Artifact(access, filename, min(digests, default=None), lambda: (last.place, last.size)), None
        )
    artifact = Artifact(access, filename, None, lambda: (last.place, None))
    if artifact.sha256 not in digests:
        raise SeriesError(
            f"{filename} matches none of the sha256 digests that the index lists for it",
            details=[*(f"listed {digest}" for digest in sorted(digests)), f"found  {artifact.sha256}"],
            hint="the index may be in the middle of an update; try again later, or use another",
            code="digest-mismatch",
        )
    return WheelReader(access, artifact, None)


def _pin(package: str, release: Release, wheels: list[Wheel], platform: str | None) -> Pin:
    version = str(release.version)
    return Pin(package, package, version, tuple(wheels), None, {}, {}, index_url=release.index_url, platform=platform)
