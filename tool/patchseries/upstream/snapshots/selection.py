"""From a view of a folder or container image to the files of one pin."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import import_names, normalized, package_of
from patchseries.model.paths import is_litter, is_metadata, parents
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access
from patchseries.upstream.snapshots.file_view import FileView
from patchseries.upstream.snapshots.layout import METADATA_NAMES, UNKNOWN_VERSION, Layout
from patchseries.upstream.snapshots.snapshot import Snapshot, warn_of_links
from patchseries.upstream.spelling import Source

Keep = Callable[[dict[str, str]], dict[str, Entry]]
"""Takes a tree's paths with their paths in the view, caches those that are source, and gives their entries."""


def select(access: Access, source: Source, view: FileView, keep: Keep, pinned: str | None) -> Snapshot:
    """The package's files. `pinned` is the digest of an existing pin's tree, or None for a new pin.

    Version 0.1 chose files by the names of their folders. If the files that are chosen now do not have the pinned
    digest, each choice that it could have made is tried, and the digest tells which it was.
    """
    try:
        snapshot = _select_by_metadata(access, source, view, keep, is_new=pinned is None)
    except SeriesError:
        if pinned and (older := _select_by_names(source, view, keep, pinned, None)):
            return older
        raise
    if pinned is None or snapshot.digest == pinned:
        return snapshot
    return _select_by_names(source, view, keep, pinned, snapshot.installed_in) or snapshot


def _select_by_metadata(access: Access, source: Source, view: FileView, keep: Keep, *, is_new: bool) -> Snapshot:
    layout = Layout(view)
    copy = layout.find(source)
    found = layout.files_of(copy)
    files = {path: origin for path, origin in found.items() if origin not in view.links}
    entries = keep(files)
    if is_new:
        warn_of_links(access, found.keys() - files.keys(), source)
        if all(map(is_metadata, entries)):
            raise SeriesError(
                f"{source.name} has no source files in {source.url}, only binaries or symlinks",
                hint="if it was installed as symlinks, pin a copy with real files (uv: --link-mode=copy)",
            )
        for name, path in copy.tops.items() if copy.info and copy.checkout else ():
            stray = posixpath.join(posixpath.dirname(copy.info or ""), name)
            if view.exists(f"{stray}/__init__.py") and view.resolve(stray) != view.resolve(path):
                access.reporter.warn(
                    f"the editable install's /{path} is pinned, but Python may import /{stray} instead"
                )
        names = import_names(source.name)
        if not copy.info and "top" not in source.options and copy.tops.keys().isdisjoint(names[:2]):
            access.reporter.warn(f"{source.name} has no metadata there, so {min(copy.tops)}/ was taken for it")
    has_one_root = all(path == posixpath.join(copy.root, name) for name, path in copy.tops.items())
    return Snapshot(source, layout.version_of(copy, files), entries, f"/{copy.root}" if has_one_root else None)


def _select_by_names(source: Source, view: FileView, keep: Keep, pinned: str, likeliest: str | None) -> Snapshot | None:
    for root, files in _choices_by_names(source, view, likeliest):
        try:
            snapshot = Snapshot(source, UNKNOWN_VERSION, keep(files), f"/{root}")
        except SeriesError as error:
            if error.code == "too-large":  # as a wrong choice may be
                continue
            raise
        if snapshot.digest == pinned:
            return snapshot
    return None


def _choices_by_names(source: Source, view: FileView, likeliest: str | None) -> Iterator[tuple[str, dict[str, str]]]:
    """For each root: its folders and modules that are named like the package, with one metadata file or none."""
    tops = {*import_names(source.name), *filter(None, [source.options.get("top")])}
    paths = [path for path in view.paths if path not in view.links]
    folders = {folder for direct in set(map(posixpath.dirname, paths)) for folder in (direct, *parents(direct))}
    modules = {path.removesuffix(".py") for path in paths if path.endswith(".py")}
    roots = {posixpath.dirname(path) for path in folders | modules if posixpath.basename(path) in tops}
    if "path" in source.options:
        roots &= {source.options["path"].strip("/")}
    metadata = [
        {"/".join(path.split("/")[-2:]): path}
        for path in paths
        if posixpath.basename(path) in METADATA_NAMES
        and package_of(posixpath.basename(posixpath.dirname(path))) == normalized(source.name)
    ]
    for root in sorted(roots, key=lambda root: (f"/{root}" != likeliest, not root.endswith("-packages"), root)):
        prefix = posixpath.join(root, "")
        in_folders = [path for top in tops for path in view.below(prefix + top) if path not in view.links]
        beside = [f"{prefix}{top}.py" for top in tops if prefix + top in modules]
        for chosen in [in_folders + beside, in_folders] if beside else [in_folders]:
            files = {path.removeprefix(prefix): path for path in chosen if not is_litter(path)}
            yield from ((root, files | one) for one in [*metadata, {}])
