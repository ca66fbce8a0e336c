"""Find a package among the files of an image or a folder, as Python would import it."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from patchseries.core.formats.metadata import editable_roots, field_values, import_names, normalized, package_of
from patchseries.core.patch.model import to_text
from patchseries.core.trees.paths import is_litter, parents
from patchseries.errors import SeriesError
from patchseries.sources.spelling import Source

UNKNOWN_VERSION = "0+unknown"
_SITES = ("site-packages", "dist-packages")
_VERSION = re.compile(rb"""^(?:__version__|version)\b[^'"\n]*= *['"](\d[^'"\s]*)['"]|\A(\d[\w.+]*)\s*\Z""", re.M)

ReadPath = Callable[[str], bytes]


class Wanted(NamedTuple):
    package: str
    tops: tuple[str, ...]
    """The names that its top folder may have."""

    @classmethod
    def of(cls, source: Source) -> Wanted:
        named = [source.options["top"]] if "top" in source.options else []
        return cls(normalized(source.name), tuple(dict.fromkeys([*named, *import_names(source.name)])))

    def is_named_by(self, folder_name: str) -> bool:
        return folder_name in self.tops or (folder_name.endswith("-info") and package_of(folder_name) == self.package)


def is_import_hook(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return name.endswith((".pth", "_finder.py")) and (not folder or folder.endswith(_SITES))


class Copy(NamedTuple):
    root: str
    """The folder that holds the package's own; empty, or with a final slash."""
    info: str | None


def select(source: Source, paths: Collection[str], read: ReadPath, *, mount: str = "/") -> tuple[str, dict[str, str]]:
    """The package's version, and by each path in its tree, that file's path among `paths`.

    `mount` is where `paths` stand, for the absolute paths in an editable install.
    """
    wanted = Wanted.of(source)
    found = _only_copy(source, _copies(wanted, paths, read, mount))
    tops = tuple(f"{found.root}{top}{end}" for top in wanted.tops for end in ("/", ".py"))
    tree = {path[len(found.root) :]: path for path in paths if path.startswith(tops) and not is_litter(path)}
    metadata = next((x for name in ("METADATA", "PKG-INFO") if (x := f"{found.info}/{name}") in paths), None)
    if metadata is None:
        return version_in({path: tree[path] for path in tree if path.count("/") == 1}, read), tree
    tree["/".join(metadata.split("/")[-2:])] = metadata
    return next(iter(field_values(read(metadata), "Version")), UNKNOWN_VERSION), tree


def version_in(files: dict[str, str], read: ReadPath) -> str:
    """As a package's own files state it, where no metadata does."""
    for name in ("_version.py", "version.py", "version.txt", "pyproject.toml", "__init__.py"):
        for path in sorted(files):
            if posixpath.basename(path) == name and (found := _VERSION.search(read(files[path]))):
                return to_text(found[1] or found[2])
    return UNKNOWN_VERSION


def _copies(wanted: Wanted, paths: Collection[str], read: ReadPath, mount: str) -> list[Copy]:
    """Those in a site folder; else those with metadata; else bare ones."""
    folders = {
        folder for direct in {posixpath.dirname(path) for path in paths} for folder in (direct, *parents(direct))
    }

    def holds(root: str) -> bool:
        return any(f"{root}{top}" in folders or f"{root}{top}.py" in paths for top in wanted.tops)

    infos = sorted(x for x in folders if x.endswith("-info") and wanted.is_named_by(posixpath.basename(x)))
    described = []
    for info in (info for info in infos if "/.cache/" not in f"/{info}"):
        site = info.removesuffix(posixpath.basename(info))
        editable = (
            f"{posixpath.normpath(posixpath.join(mount, site, x))}/" for x in _editable(info, site, paths, read)
        )
        roots = [*(root.removeprefix(mount) for root in editable), site]
        described += [Copy(root, info) for root in roots if holds(root)][:1]
    in_site = [copy for copy in described if posixpath.dirname(copy.info or "").endswith(_SITES)]
    roots = [x.removesuffix(posixpath.basename(x)) for x in sorted(folders) if _is_outermost_package(x, wanted, paths)]
    return in_site or described or [Copy(root, None) for root in dict.fromkeys(roots)]


def _is_outermost_package(folder: str, wanted: Wanted, paths: Collection[str]) -> bool:
    above, _, name = folder.rpartition("/")
    is_nested = f"{above}/__init__.py".lstrip("/") in paths
    return name in wanted.tops and f"{folder}/__init__.py" in paths and not is_nested and "/.cache/" not in f"/{folder}"


def _editable(info: str, site: str, paths: Collection[str], read: ReadPath) -> Iterator[str]:
    record = to_text(read(f"{info}/RECORD")) if f"{info}/RECORD" in paths else ""
    for name in re.findall(r"^([^/,\n]+(?:\.pth|_finder\.py)),", record, re.MULTILINE):
        yield from editable_roots(name, read(site + name)) if site + name in paths else ()
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        origin = json.loads(read(f"{info}/direct_url.json")) if f"{info}/direct_url.json" in paths else {}
        yield from [unquote(origin["url"].removeprefix("file://"))] if origin["dir_info"]["editable"] else ()


def _only_copy(source: Source, copies: list[Copy]) -> Copy:
    where = source.url
    if "path" in source.options:
        copies = [copy for copy in copies if copy.root.strip("/") == source.options["path"].strip("/")]
        where += f" under {source.options['path']}"
    if not copies:
        raise SeriesError(
            f"{source.name} is not installed in {where}",
            hint="check the name and the source; if it is imported under another name, add #top=NAME",
        )
    if len(copies) > 1:
        is_choice = len({copy.root for copy in copies}) > 1
        raise SeriesError(
            f"{where} holds {len(copies)} copies of {source.name}",
            details=[
                f"/{copy.root.rstrip('/')}" + (f" ({posixpath.basename(copy.info)})" if copy.info else "")
                for copy in copies
            ],
            hint=f"choose the one that is served by adding #path=/{copies[0].root.rstrip('/')} to the source"
            if is_choice
            else "copy the package's folder out, and pin that folder",
        )
    return copies[0]
