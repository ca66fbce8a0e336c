"""A folder: site-packages, a checkout, or the package's own."""

from __future__ import annotations

import os
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import import_names
from patchseries.model.paths import is_litter
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access, source_paths
from patchseries.upstream.snapshots.file_view import FileView
from patchseries.upstream.snapshots.selection import select
from patchseries.upstream.snapshots.snapshot import Snapshot
from patchseries.upstream.spelling import Source


def read_folder(access: Access, source: Source, pinned: str | None) -> Snapshot:
    """Find the package in the folder, and put its source files in the cache."""
    folder = source.local_path(access.root)
    if not folder.is_dir():
        raise SeriesError(
            f"{folder} is neither a folder nor a wheel",
            hint="for a saved container image, use docker-archive:FILE",
            code="not-found",
        )
    files = _walk(str(folder), str(access.root))
    names = [*filter(None, [source.options.get("top")]), *import_names(source.name)]
    if not (folder / "__init__.py").is_file() or any((folder / name).is_dir() for name in names):
        return _snapshot(access, source, folder, files, "", pinned)
    # It is the package's own folder, which may have been renamed when it was copied.
    top = source.options.get("top") or (folder.name if folder.name in names else names[1])
    if pinned is None and top != folder.name and "top" not in source.options:
        access.reporter.warn(f"{folder.name}/ was pinned as {top}/; if it is imported as another name, add #top=NAME")
    snapshot = _snapshot(access, source, folder, files, top, pinned)
    if pinned in (None, snapshot.digest):
        return snapshot
    return _snapshot(access, source, folder, files, import_names(source.name)[-1], pinned)  # as version 0.1 named it


def _snapshot(
    access: Access, source: Source, folder: Path, files: list[os.DirEntry[str]], top: str, pinned: str | None
) -> Snapshot:
    """`top` is put before every path, unless it is empty."""
    found = {os.path.join(top, os.path.relpath(entry.path, folder)): entry for entry in files}
    links = {path: os.readlink(entry.path) for path, entry in found.items() if entry.is_symlink()}

    def content(path: str) -> bytes:
        return Path(found[path].path).read_bytes()

    def keep(tree: dict[str, str]) -> dict[str, Entry]:
        stats = {path: found[origin].stat() for path, origin in tree.items()}
        paths = source_paths(str(folder), {path: stat.st_size for path, stat in stats.items()})
        with access.cache.batch() as put:
            return {path: Entry(put(content(tree[path])), bool(stats[path].st_mode & 0o100)) for path in paths}

    view = FileView(found, links, content, str(folder))
    return select(access, source, view, keep, pinned)._replace(installed_in=None)


def _walk(top: str, repository: str) -> list[os.DirEntry[str]]:
    """The regular files and symlinks at any depth, less those of tools' folders and of our own vendor/."""
    files, folders = [], [top]
    for folder in folders:
        for entry in os.scandir(folder):
            if entry.is_symlink() or entry.is_file():
                files.append(entry)
            elif entry.is_dir() and not is_litter(f"{entry.name}/x") and entry.path != f"{repository}/vendor":
                folders.append(entry.path)
    return files
