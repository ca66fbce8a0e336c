"""Find a package in a container image or a folder, and say which files are its own."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.packages.editable import EditableInstall, is_import_hook, read_editable
from patchseries.model.packages.metadata import field_values, import_names, normalized, package_of, record_paths
from patchseries.model.patch.values import to_text
from patchseries.model.paths import is_litter, is_metadata
from patchseries.upstream.snapshots.file_view import FileView, is_within
from patchseries.upstream.spelling import Source

UNKNOWN_VERSION = "0+unknown"
METADATA_NAMES = ("METADATA", "PKG-INFO")
_SITES = ("site-packages", "dist-packages")
_VERSION = re.compile(rb"""^(?:__version__|version)\b[^'"\n]*= *['"](\d[^'"\s]*)['"]|\A(\d[\w.+]*)\s*\Z""", re.M)


class PackageCopy(NamedTuple):
    """One place where a package is installed or checked out."""

    info: str | None
    """Its .dist-info or .egg-info folder."""
    tops: dict[str, str]
    """The path of each of its top-level folders and files, by the name that it has in site-packages."""
    checkout: str | None
    """The folder in which it is developed. None for an ordinary install."""

    @property
    def root(self) -> str:
        """The folder that holds its first top-level folder."""
        return posixpath.dirname(next(iter(self.tops.values())))


class Layout:
    """The Python packages in a view."""

    def __init__(self, view: FileView) -> None:
        self._view = view
        self._records: dict[str, list[str]] = {}
        self._metadata: dict[str, str] = {}
        """The metadata file of each .dist-info and .egg-info folder."""
        for path in view.below(""):
            info, _, name = path.rpartition("/")
            if name in METADATA_NAMES and _package_of(info) and not _is_in_a_cache(info):
                self._metadata.setdefault(info, path)

    def find(self, source: Source) -> PackageCopy:
        """The only copy of the source's package. One in a site folder goes before a checkout with metadata, and
        that before a bare folder. `#path=` chooses among them all.
        """
        package, top = normalized(source.name), source.options.get("top")
        described = [x for info in self._metadata if _package_of(info) == package and (x := self._described(info, top))]
        in_site = [copy for copy in described if _is_in_a_site(copy.info or "")]
        where, chosen = source.url, source.options.get("path")
        if chosen is None:
            copies = in_site or described or self._bare(package, top)
        else:
            where += f" under {chosen}"
            root = self._view.resolve(chosen.strip("/"))
            ranks = ([x for x in rank if x.root == root] for rank in (in_site, described, self._bare(package, top)))
            copies = next(filter(None, ranks), [])
        # Several environments may have one checkout installed.
        copies = list({(*x.tops.values(), posixpath.basename(x.info or "")): x for x in copies}.values())
        if not copies:
            raise SeriesError(
                f"{source.name} is not installed in {where}",
                hint="check the name and the source; if it is imported under another name, add #top=NAME",
                code="not-installed",
            )
        if len(copies) > 1:
            raise SeriesError(
                f"{where} holds {len(copies)} copies of {source.name}",
                details=[f"/{x.root}" + (f" ({posixpath.basename(x.info)})" if x.info else "") for x in copies],
                hint=f"choose the one that is served by adding #path=/{copies[0].root} to the source"
                if len({copy.root for copy in copies}) > 1
                else "copy the package's folder out, and pin that folder",
                code="several-copies",
            )
        (copy,) = copies
        named = self._existing(copy.root, [top] if top else [])
        if top and not named and top not in copy.tops:
            raise SeriesError(f"there is no {top} in /{copy.root} of {source.url}", hint="correct #top=, or drop it")
        return copy._replace(tops=copy.tops if top in copy.tops else copy.tops | named)

    def installed(self) -> Iterator[PackageCopy]:
        """Every package that a site folder has metadata for."""
        return filter(None, (self._described(info, None) for info in self._metadata if _is_in_a_site(info)))

    def files_of(self, copy: PackageCopy) -> dict[str, str]:
        """The files and symlinks in the copy's top-level folders, and its metadata file: each one's path in the view,
        by its path in the package's tree.

        A file that RECORD does not list counts too, since a later layer may have added it and Python imports it.
        """
        found: dict[str, str] = {}
        for name, path in copy.tops.items():
            found |= self._files_at(name, path)
        if copy.info and copy.checkout is None:
            found = self._without_other_packages(copy.info, found)
        for link in [path for path in found if found[path] in self._view.links]:
            if target := self._linked_source_folder(copy, found[link]):
                del found[link]
                found |= self._files_at(link, target)
        if copy.info:
            metadata = self._metadata[copy.info]
            found["/".join(metadata.split("/")[-2:])] = metadata
        # A submodule has a .git file where a checkout has a folder.
        return {path: origin for path, origin in found.items() if not is_litter(path) and not path.endswith("/.git")}

    def version_of(self, copy: PackageCopy, files: dict[str, str]) -> str:
        if copy.info is None:
            return version_in({path: files[path] for path in files if path.count("/") == 1}, self._read)
        return next(iter(field_values(self._read(self._metadata[copy.info]), "Version")), UNKNOWN_VERSION)

    def _described(self, info: str, top: str | None) -> PackageCopy | None:
        """The copy that a metadata folder describes: by its editable hooks, else by RECORD, else by name."""
        site, info_name = posixpath.split(info)
        package = _package_of(info) or ""
        names = [*([top] if top else []), *to_text(self._read(f"{info}/top_level.txt")).split()]
        listed = dict.fromkeys(path.partition("/")[0] for path in self._record(info))
        recorded = {name: path for name in listed if self._view.exists(path := posixpath.join(site, name))}
        has_own_files = not all(map(is_import_hook, recorded))
        editable = read_editable(info_name, lambda path: self._view.read(posixpath.join(site, path)))
        if editable and (editable.project or not has_own_files):
            tops = _likeliest_first(package, self._editable_tops(editable, site, package, names))
            if tops:
                copy = PackageCopy(info, tops, None)
                project = self._view.resolve(editable.project) if editable.project else None
                return copy._replace(checkout=project if project and is_within(copy.root, project) else copy.root)
        if has_own_files:
            return PackageCopy(info, _likeliest_first(package, recorded), None)
        tops = self._existing(site, names) or self._first_existing(site, self._guesses(package))
        is_checkout = info.endswith(".egg-info") and not _is_in_a_site(info)
        return PackageCopy(info, tops, site if is_checkout else None) if tops else None

    def _editable_tops(self, editable: EditableInstall, site: str, package: str, names: list[str]) -> dict[str, str]:
        tops = {}
        for name, path in editable.modules.items():
            if (folder := self._view.resolve(posixpath.dirname(path), site)) is not None:
                for found in self._existing(folder, [posixpath.basename(path)]).values():
                    tops[f"{name}.py" if found.endswith(".py") else name] = found
        if tops:
            return tops
        for spelled in editable.roots:
            if (root := self._view.resolve(spelled, site)) is not None:
                tops = self._existing(root, names) or self._first_existing(root, import_names(package)[:2])
                if not tops and spelled in editable.search_path:  # it makes every package there importable
                    tops = self._existing(root, [name for at, name in self._packages_in(root) if at == root])
                if tops:
                    break
        return tops

    def _bare(self, package: str, top: str | None) -> list[PackageCopy]:
        """The folders that have no metadata, and only look like the package."""
        names = [top] if top else self._guesses(package)
        roots = {root for root, name in self._packages_in("") if name in names and not _is_in_a_cache(root)}
        return [
            PackageCopy(None, self._first_existing(root, names), None if root.endswith(_SITES) else root)
            for root in sorted(roots)
        ]

    def _packages_in(self, folder: str) -> list[tuple[str, str]]:
        """The parent and name of each folder that has an __init__.py while its parent has none."""
        inits = (path for path in self._view.below(folder) if path.endswith("/__init__.py"))
        packages = (posixpath.split(posixpath.dirname(path)) for path in inits)
        return [(root, name) for root, name in packages if posixpath.join(root, "__init__.py") not in self._view.paths]

    def _guesses(self, package: str) -> list[str]:
        """The names that the package may be imported by, less any that is plainly another installed package's."""
        names = import_names(package)
        others = {_package_of(info) or "" for info in self._metadata} - {package}
        return names[:2] if any(names[2] in import_names(other)[:2] for other in others) else names

    def _existing(self, root: str, names: Iterable[str]) -> dict[str, str]:
        """The folder or module of each of these import names that `root` has."""
        candidates = (candidate for name in names if name.isidentifier() for candidate in (name, f"{name}.py"))
        return {name: path for name in candidates if self._view.exists(path := posixpath.join(root, name))}

    def _first_existing(self, root: str, names: Iterable[str]) -> dict[str, str]:
        return next(filter(None, (self._existing(root, [name]) for name in names)), {})

    def _files_at(self, name: str, path: str) -> dict[str, str]:
        """The file or folder at `path`, under the name `name`."""
        real = self._view.resolve(path)
        if real is None or real in self._view.paths:
            return {name: path}
        return {name + inner[len(real) :]: inner for inner in self._view.below(real)} if real else {}

    def _linked_source_folder(self, copy: PackageCopy, link: str) -> str | None:
        """The target of a link from the package to a folder elsewhere in its checkout, such as its C++ headers.

        A wheel of the package has those files at the link's path, so the tree has them there too.
        """
        target = self._view.resolve(link)
        if copy.checkout is None or not target or not self._view.below(target) or not is_within(target, copy.checkout):
            return None
        overlaps = any(is_within(target, top) or is_within(top, target) for top in copy.tops.values())
        return None if overlaps else target

    def _without_other_packages(self, info: str, found: dict[str, str]) -> dict[str, str]:
        """`found` less the files of other packages, and less unlisted files in folders that only others use."""
        own = set(self._record(info))
        if own.issuperset(found):
            return found
        neighbours = [x for x in self._metadata if x != info and posixpath.dirname(x) == posixpath.dirname(info)]
        theirs = {path for other in neighbours for path in self._record(other) if path in found} - own
        their_folders = set(map(posixpath.dirname, theirs)) - set(map(posixpath.dirname, own))
        return {
            path: origin
            for path, origin in found.items()
            if path not in theirs and not (own and posixpath.dirname(path) in their_folders)
        }

    def _record(self, info: str) -> list[str]:
        """The paths in the site folder that RECORD lists, less metadata and bytecode."""
        if info not in self._records:
            paths = record_paths(self._read(f"{info}/RECORD"))
            outside = ("/", "../", "__pycache__/")
            self._records[info] = [x for x in paths if x and not x.startswith(outside) and not is_metadata(x)]
        return self._records[info]

    def _read(self, path: str) -> bytes:
        return self._view.read(path) or b""


def version_in(files: dict[str, str], read: Callable[[str], bytes]) -> str:
    """The version that a package's own files state. `read` is given the values of `files`."""
    for name in ("_version.py", "version.py", "version.txt", "pyproject.toml", "__init__.py"):
        for path in sorted(files):
            if posixpath.basename(path) == name and (found := _VERSION.search(read(files[path]))):
                return to_text(found[1] or found[2])
    return UNKNOWN_VERSION


def _likeliest_first(package: str, tops: dict[str, str]) -> dict[str, str]:
    return {name: tops[name] for name in (*import_names(package), *tops) if name in tops}


def _package_of(info: str) -> str | None:
    return package_of(posixpath.basename(info))


def _is_in_a_site(info: str) -> bool:
    return posixpath.dirname(info).endswith(_SITES)


def _is_in_a_cache(path: str) -> bool:
    """Whether the path is below a .cache folder, where installers keep unpacked wheels that nothing imports."""
    return "/.cache/" in f"/{path}/"
