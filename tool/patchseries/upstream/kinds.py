"""Hand a source or a pin to the module for its kind."""

from __future__ import annotations

from pathlib import Path

from patchseries.errors import UsageError
from patchseries.model.packages.metadata import normalized
from patchseries.model.packages.platforms import names_a_platform
from patchseries.model.pins import PINS_FILE, BadPins, Pin
from patchseries.upstream.access import Access
from patchseries.upstream.cached_tree import CachedTree
from patchseries.upstream.snapshots.tree import SnapshotTree, pin_snapshot
from patchseries.upstream.spelling import Source, parse_source
from patchseries.upstream.wheels import release, single_wheel


def resolve(
    access: Access, source: Source, *, base: Path, platform: str | None = None, previous: Pin | None = None
) -> Pin:
    """Pin what `source` means right now. A relative path in it is relative to `base`.

    `platform` is what `--platform` said. `previous` is the pin that is being moved: its platform is kept unless
    another is given, and the index that it records is searched first.
    """
    if platform is not None:
        _require_usable_platform(source, platform)
    if source.url.startswith(("file:", "docker-archive:")):
        source = source.relative_to(access.root, base)
    if source.kind == "wheel":
        return single_wheel.resolve(access, source, platform)
    if previous and source.kind in ("release", "container"):
        platform = platform or previous.platform
    if source.kind == "release":
        recorded_index = previous.index_url if previous else None
        return release.resolve(access, normalized(source.name), source.specifier, platform, recorded_index)
    return pin_snapshot(access, source, platform)


def open_tree(access: Access, pin: Pin) -> CachedTree:
    """The pin's files. Their content is fetched and checked when it is asked for."""
    if pin.source is None:
        return release.open_tree(access, pin)
    source = parse_source(pin.source)
    if source.kind == "release" or (source.kind == "wheel") == ("tree" in pin.digests):
        raise BadPins(f"{PINS_FILE}, pin {pin.name}: its digests do not fit its source", hint="pin it again")
    if source.kind == "wheel":
        return single_wheel.open_tree(access, source, pin)
    return SnapshotTree(access, source, pin)


def installed_in(access: Access, pin: Pin) -> str | None:
    """The folder in a pinned container image that the pin's paths are relative to. None for other kinds of pin.

    A pin that does not record it has its container image read again.
    """
    if pin.installed_in or pin.source is None:
        return pin.installed_in
    source = parse_source(pin.source)
    if source.kind != "container" or "tree" not in pin.digests:
        return None
    if "path" in source.options:
        return f"/{source.options['path'].strip('/')}"
    return SnapshotTree(access, source, pin).read_again().installed_in


def _require_usable_platform(source: Source, platform: str) -> None:
    if source.kind in ("git", "folder"):
        raise UsageError(
            f"--platform means nothing for {source.name}: a {'commit' if source.kind == 'git' else 'folder'} has none",
            hint="leave it out; it chooses among a release's wheels or a container image's platforms",
        )
    if not names_a_platform(platform):
        raise UsageError(f"`{platform}` is not a platform", hint="spell it OS/ARCH, such as linux/amd64 or linux/arm64")
