"""A folder: site-packages, a checkout, or the package's own."""

from __future__ import annotations

import os
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import import_names
from patchseries.model.paths import is_litter, is_source
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access, check_limits
from patchseries.upstream.file_view import FileView
from patchseries.upstream.selection import select
from patchseries.upstream.snapshot import Expectation, SourceSnapshot, listing_digest
from patchseries.upstream.spelling import Source


def read(access: Access, source: Source, expected: Expectation) -> SourceSnapshot:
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
        return _snapshot(access, source, folder, files, "", expected)
    # It is the package's own folder, which may have been renamed when it was copied.
    top = source.options.get("top") or (folder.name if folder.name in names else names[1])
    if expected.tree is None and top != folder.name and "top" not in source.options:
        access.reporter.warn(f"{folder.name}/ was pinned as {top}/; if it is imported as another name, add #top=NAME")
    snapshot = _snapshot(access, source, folder, files, top, expected)
    if expected.tree in (None, listing_digest(snapshot.entries)):
        return snapshot
    return _snapshot(access, source, folder, files, import_names(source.name)[-1], expected)  # as version 0.1 named it


def _snapshot(
    access: Access, source: Source, folder: Path, files: list[os.DirEntry[str]], top: str, expected: Expectation
) -> SourceSnapshot:
    """`top` is put before every path, unless it is empty."""
    found = {os.path.join(top, os.path.relpath(entry.path, folder)): entry for entry in files}
    links = {path: os.readlink(entry.path) for path, entry in found.items() if entry.is_symlink()}

    def content(path: str) -> bytes:
        return Path(found[path].path).read_bytes()

    def entries_of(tree: dict[str, str]) -> dict[str, Entry]:
        stats = {path: found[origin].stat() for path, origin in tree.items()}
        stats = {path: stat for path, stat in stats.items() if is_source(path, stat.st_size)}
        sizes = [stat.st_size for stat in stats.values()]
        check_limits(str(folder), len(sizes), sum(sizes), max(sizes, default=0))
        with access.cache.batch() as put:
            return {path: Entry(put(content(tree[path])), bool(stat.st_mode & 0o100)) for path, stat in stats.items()}

    selection = select(access, source, FileView(found, links, content, str(folder)), entries_of, expected.tree)
    return SourceSnapshot(source, selection.version, selection.entries)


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
