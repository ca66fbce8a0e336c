"""Find installed packages from their metadata, without importing them, which may need a GPU."""

from __future__ import annotations

import json
import os
import re
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError, UsageError
from patchseries.install.guard import without_call
from patchseries.model.packages.metadata import field_values, package_of, public_version
from patchseries.model.patch.values import File

if TYPE_CHECKING:
    from patchseries.model.packages.editable import EditableInstall

_PRINT_PATH = "import sys; path = sys.path[:]; import json; print(); print(json.dumps(path))"
_BARE_COMMIT = "0+g"
"""How a pin's version begins if its commit states none. The commit's hash follows."""


def import_path(python: str | None) -> list[str]:
    """The folders that `python` imports from; None is the running interpreter."""
    if python is None:
        folders = sys.path if getattr(sys.flags, "safe_path", False) or sys.flags.isolated else sys.path[1:]
    else:
        import subprocess

        try:
            answer = subprocess.run([python, "-Bc", _PRINT_PATH], capture_output=True, check=True, input=b"")
            folders = json.loads(answer.stdout.splitlines()[-1])
        except (OSError, subprocess.CalledProcessError, ValueError, IndexError):
            raise SeriesError(
                f"{python} does not run as a Python interpreter",
                hint="give the path of the one that serves the model",
            ) from None
    return list(dict.fromkeys(os.path.realpath(folder) for folder in folders if folder and os.path.isdir(folder)))


class Install:
    """One installed distribution, known by its .dist-info or .egg-info folder."""

    def __init__(self, package: str, info: str) -> None:
        self.package = package
        """Its name, normalized."""
        self.info = info
        self.site = os.path.dirname(info)

    @cached_property
    def version(self) -> str:
        metadata = read_file(f"{self.info}/METADATA") or read_file(f"{self.info}/PKG-INFO") or b""
        return next(iter(field_values(metadata, "Version")), "unknown")

    @cached_property
    def record(self) -> bytes | None:
        return read_file(f"{self.info}/RECORD")

    @cached_property
    def origin(self) -> bytes:
        """What the installer noted of the URL, folder or commit that it installed from."""
        return read_file(f"{self.info}/direct_url.json") or b""

    def is_release(self, version: str) -> bool:
        """Whether this is an install of `version`. A local label, such as +cu130, makes no other release."""
        if version.startswith(_BARE_COMMIT):
            commit = version.removeprefix(_BARE_COMMIT)
            named = re.findall(r"[+.]g([0-9a-f]{7,})", self.version)
            named += re.findall(r'"commit_id": *"(\w+)"', self.origin.decode("latin-1"))
            return any(name.startswith(commit) or commit.startswith(name) for name in named)
        return _release(self.version) == _release(version)

    @cached_property
    def editable(self) -> EditableInstall | None:
        if b".pth," not in (self.record or b"") and b'"editable"' not in self.origin:
            return None  # most installs, for which a pyz need not compile the reader
        from patchseries.model.packages.editable import read_editable

        return read_editable(os.path.basename(self.info), lambda path: read_file(os.path.join(self.site, path)))

    def find_root(self, paths: list[str]) -> str:
        """The folder that `paths` are relative to: the site, or the folder in an editable install's checkout."""
        tops = {path.partition("/")[0] for path in paths}
        for root in (os.path.join(self.site, root) for root in (self.editable.roots if self.editable else ())):
            if any(os.path.exists(os.path.join(root, top)) for top in tops):
                return os.path.realpath(root)
        return self.site

    def read(self, root: str, path: str) -> File | None:
        """One of its files. A link to a folder is followed only within `root`, or within an editable's checkout."""
        full = os.path.join(root, path)
        checkout = self.editable.project if self.editable else None
        own_folders = tuple(os.path.join(os.path.realpath(folder), "") for folder in (root, checkout) if folder)
        if os.path.islink(full) or not os.path.realpath(full).startswith(own_folders):
            raise SeriesError(
                f"{full} is a symlink, or lies behind one that leaves the tree",
                hint="patching it would change another copy; reinstall with real files (uv: --link-mode=copy)",
            )
        data = read_file(full)
        return None if data is None else without_call(File(data, bool(os.stat(full).st_mode & 0o100)))


def _release(version: str) -> list[str]:
    """A version's numbers and words, equal for spellings such as 1.0rc1 and 1.0.0-rc.1."""
    without_zeros = re.sub(r"^v?(\d+(?:\.\d+)*?)(?:\.0)*(?!\.?\d)", r"\1", public_version(version).lower())
    return re.findall(r"\d+|[a-z]+", without_zeros)


def _describes_install(info: str) -> bool:
    """False for a dist-info without metadata. conda leaves one when it removes a package that has our receipt."""
    return any(os.path.isfile(os.path.join(info, name)) for name in ("METADATA", "PKG-INFO", "RECORD"))


class Site:
    """The folders that packages are imported from, in order."""

    def __init__(self, folders: list[str], label: str, given: str | None = None) -> None:
        self.folders = folders
        self.label = label
        self.given = given
        """The folder that --site named, which need not be on any import path."""
        self.installs: dict[str, list[Install]] = {}
        for folder in folders:
            for name in sorted(os.listdir(folder)):
                if (package := package_of(name)) and _describes_install(info := os.path.join(folder, name)):
                    self.installs.setdefault(package, []).append(Install(package, info))

    @classmethod
    def find(cls, *, folder: str | None, python: str | None) -> Site:
        """The folder `folder`, else the import path of the interpreter `python`, else that of this one."""
        if folder is not None and python is not None:
            raise UsageError("--site and --python name different targets", hint="give one of them")
        if folder is None:
            return cls(import_path(python), f"for {python or sys.executable}")
        if not os.path.isdir(folder):
            raise SeriesError(f"{folder} is not a folder", hint="--site takes a site-packages folder", code="not-found")
        return cls([os.path.realpath(folder)], f"in {folder}", os.path.realpath(folder))

    def afresh(self) -> Site:
        """The same folders, with nothing remembered of what is in them."""
        return Site(self.folders, self.label, self.given)

    def install_of(self, package: str) -> Install:
        """The first install of the package on the path, which is the one whose metadata Python reads."""
        if package not in self.installs:
            raise SeriesError(
                f"{package} is not installed {self.label}",
                hint="install it first, or say where it is with --python EXE or --site DIR",
                code="not-installed",
            )
        first, *others = self.installs[package]
        if twins := [other.info for other in others if other.site == first.site]:
            raise SeriesError(
                f"{package} is installed twice in {first.site}",
                details=[first.info, *twins],
                hint="uninstall it until none is left, then install it again",
            )
        return first

    def require_unshadowed(self, root: str, paths: list[str]) -> None:
        """Refuse if Python would import another copy of `paths` than the one in `root`."""
        # The import finder of an editable install is asked only after every folder on the path.
        is_on_path = root in self.folders
        for top in sorted({path.partition("/")[0] for path in paths}):
            signs = [f"{top}/__init__.py", f"{top}.py"]
            if not (is_on_path and os.path.isfile(f"{root}/{top}/__init__.py")):
                signs += [path for path in paths if path.partition("/")[0] == top]  # a bare folder can win too
            for folder in self.folders[: self.folders.index(root)] if is_on_path else self.folders:
                copies = (sign for sign in signs if os.path.isfile(f"{folder}/{sign}"))
                if any(os.path.realpath(f"{folder}/{x}") != os.path.realpath(f"{root}/{x}") for x in copies):
                    raise SeriesError(
                        f"Python imports {top} from {folder}, not from the install in {root}",
                        hint="remove that copy, or keep that folder off the import path (PYTHONPATH, current folder)",
                    )
