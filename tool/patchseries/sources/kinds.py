"""Choose the source that serves a spelling or a pin. Each is imported only when it is used."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.core.formats.metadata import normalized
from patchseries.core.formats.pins import PINS_FILE, Pin, Wheel
from patchseries.errors import SeriesError
from patchseries.outside.threads import in_parallel
from patchseries.sources.access import Access
from patchseries.sources.cached_tree import CachedTree
from patchseries.sources.snapshot import Read, Snapshot, SnapshotTree, pin_snapshot
from patchseries.sources.spelling import Source, parse_source
from patchseries.sources.wheel import open_release, preference, reader_for_link

if TYPE_CHECKING:
    from patchseries.sources.index import Link

_SNAPSHOT_MODULES = {"folder": "folder", "git": "commit", "image": "container.read"}


def resolve(access: Access, source: Source, *, base: Path, platform: str | None = None) -> Pin:
    """Pin what `source` means right now. A relative path in it is relative to `base`."""
    if source.url.startswith(("file:", "docker-archive:")):
        source = source.relative_to(access.root, base)
    if source.kind == "release":
        return _resolve_release(access, source)
    if source.kind == "wheel":
        from patchseries.sources import single_wheel

        return single_wheel.resolve(access, source)
    if platform and source.kind == "image":
        source = source._replace(options=source.options | {"platform": platform})
    return pin_snapshot(access, source, _read_snapshot)


def open_tree(access: Access, pin: Pin) -> CachedTree:
    if pin.source is None:
        return open_release(access, pin)
    source = parse_source(pin.source)
    if source.kind == "release" or (source.kind == "wheel") == ("tree" in pin.digests):
        raise SeriesError(f"{PINS_FILE}, pin {pin.name}: its digests do not fit its source", hint="pin it again")
    if source.kind == "wheel":
        from patchseries.sources import single_wheel

        return single_wheel.open_tree(access, source, pin)
    return SnapshotTree(access, source, pin, _read_snapshot)


def _read_snapshot(access: Access, source: Source, afresh: bool) -> Snapshot:
    read: Read = import_module(f"patchseries.sources.{_SNAPSHOT_MODULES[source.kind]}").read
    return read(access, source, afresh)


def preview_release(access: Access, package: str, version: str) -> Pin:
    """One wheel of a release, from the cache if it is there: enough to judge it, not to pin it."""
    link = min(_links(access, package, f"=={version}"), key=lambda link: preference(link.filename))
    reader = reader_for_link(access, link)
    return Pin(
        package, package, version, (Wheel(link.filename, reader.artifact.sha256, reader.listing[0]),), None, {}, {}
    )


def _links(access: Access, package: str, specifier: str) -> list[Link]:
    from packaging.specifiers import SpecifierSet

    return access.index(f"the list of {package}'s releases").release(package, SpecifierSet(specifier))


def _resolve_release(access: Access, source: Source) -> Pin:
    package = normalized(source.name)
    links = _links(access, package, source.specifier)
    if links[0].yanked:
        access.reporter.warn(f"{package} {links[0].version} was yanked from the index")
    wheels = in_parallel(lambda link: reader_for_link(access, link).pinned(), links)
    return Pin(package, package, str(links[0].version), tuple(wheels), None, {}, {})
