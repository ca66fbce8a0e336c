"""Choose the source that serves a spelling or a pin. Each is imported only when it is used."""

from __future__ import annotations

from pathlib import Path

from patchseries.core.metadata import normalized
from patchseries.core.pins import PINS_FILE, Pin
from patchseries.errors import SeriesError
from patchseries.outside.threads import in_parallel
from patchseries.sources.access import Access
from patchseries.sources.cached_tree import CachedTree
from patchseries.sources.spelling import Source, parse_source
from patchseries.sources.wheel import open_release, reader_for_link


def resolve(access: Access, source: Source, *, base: Path, platform: str | None = None) -> Pin:
    """Pin what `source` means right now. A relative path in it is relative to `base`."""
    if source.url.startswith(("file:", "docker-archive:")):
        source = source.relative_to(access.root, base)
    if source.kind == "release":
        return _resolve_release(access, source)
    from patchseries.sources import single_wheel

    return single_wheel.resolve(access, source, platform)


def open_tree(access: Access, pin: Pin) -> CachedTree:
    if pin.source is None:
        return open_release(access, pin)
    source = parse_source(pin.source)
    if source.kind == "release" or (source.kind == "wheel") == ("tree" in pin.digests):
        raise SeriesError(f"{PINS_FILE}, pin {pin.name}: its digests do not fit its source", hint="pin it again")
    from patchseries.sources import single_wheel

    return single_wheel.open_tree(access, source, pin)


def _resolve_release(access: Access, source: Source) -> Pin:
    from packaging.specifiers import SpecifierSet

    package = normalized(source.name)
    links = access.index(f"the list of {package}'s releases").release(package, SpecifierSet(source.specifier))
    if links[0].yanked:
        access.reporter.warn(f"{package} {links[0].version} was yanked from the index")
    wheels = in_parallel(lambda link: reader_for_link(access, link).pinned(), links)
    return Pin(package, package, str(links[0].version), tuple(wheels), None, {}, {})
