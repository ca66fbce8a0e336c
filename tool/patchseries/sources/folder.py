"""A folder: site-packages, a checkout, or the package's own."""

from __future__ import annotations

import os
from pathlib import Path

from patchseries.core.trees.paths import is_litter, is_source
from patchseries.core.trees.tree import Entry
from patchseries.errors import SeriesError
from patchseries.sources.access import Access, check_limits
from patchseries.sources.layout import Wanted, select
from patchseries.sources.snapshot import Snapshot, check_links
from patchseries.sources.spelling import Source


def read(access: Access, source: Source, afresh: bool) -> Snapshot:
    folder = source.local_path(access.root)
    if not folder.is_dir():
        raise SeriesError(
            f"{folder} is neither a folder nor a wheel", hint="for a saved image, use docker-archive:FILE"
        )
    prefix = f"{Wanted.of(source).tops[-1]}/" if _is_package_itself(folder, source) else ""
    found = {prefix + os.path.relpath(entry.path, folder): entry for entry in _walk(str(folder), str(access.root))}

    def content(path: str) -> bytes:
        return Path(found[path].path).read_bytes() if found[path].is_file() else b""

    version, tree = select(source, found.keys(), content, mount=f"{folder}/")
    check_links(access, {x: os.readlink(found[tree[x]]) for x in tree if found[tree[x]].is_symlink()}, source)
    stats = {path: found[tree[path]].stat() for path in tree if found[tree[path]].is_file(follow_symlinks=False)}
    stats = {path: stat for path, stat in stats.items() if is_source(path, stat.st_size)}
    sizes = [stat.st_size for stat in stats.values()]
    check_limits(str(folder), len(sizes), sum(sizes), max(sizes, default=0))
    with access.cache.batch() as put:
        entries = {x: Entry(put(content(tree[x])), bool(stat.st_mode & 0o100)) for x, stat in stats.items()}
    return Snapshot(source, version, entries)


def _is_package_itself(folder: Path, source: Source) -> bool:
    return (folder / "__init__.py").is_file() and not any((folder / top).is_dir() for top in Wanted.of(source).tops)


def _walk(top: str, repository: str) -> list[os.DirEntry[str]]:
    files, folders = [], [top]
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir(follow_symlinks=False):
                files.append(entry)
            elif not is_litter(f"{entry.name}/x") and entry.path != f"{repository}/vendor":
                folders.append(entry.path)
    return files
