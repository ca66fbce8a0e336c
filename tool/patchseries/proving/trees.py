"""The tree that a test runs on: the pinned source in a folder, or a view of an install."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.install.bundle import Bundle, Package
from patchseries.install.locate import Site
from patchseries.install.view.view import open_view
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.values import Patch
from patchseries.model.paths import parents
from patchseries.model.pins import outside_package
from patchseries.model.stack import Stack
from patchseries.model.tree import Entry
from patchseries.proving import startup
from patchseries.repo.bundles import declared_prebuilt_modules
from patchseries.reporter import Reporter
from patchseries.vendor_folder.fill import fill_folder

TREE_VARIABLE = "SERIES_TREE"


class SourceFolder:
    """A folder that holds one stack after another. Only what differs, or what a test has touched, is written again."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._written: dict[str, tuple[Entry, tuple[int, ...]]] = {}

    def hold(self, stack: Stack) -> None:
        entries = stack.entries()
        folders = {folder for path in entries for folder in parents(path)}
        os.makedirs(self.path, exist_ok=True)
        self._written = {path: self._written[path] for path in self._sweep("", entries, folders)}

        def note(path: str, status: os.stat_result) -> None:
            self._written[path] = entries[path], _stamp(status)

        fill_folder(self.path, stack, note, entries.keys() - self._written.keys())

    def _sweep(self, prefix: str, entries: Mapping[str, Entry], folders: set[str]) -> Iterator[str]:
        """Give the files that can stay, and remove all else."""
        for found in list(os.scandir(f"{self.path}/{prefix}")):
            path = prefix + found.name
            if found.is_dir(follow_symlinks=False):
                os.chmod(found, 0o755)
                yield from self._sweep(f"{path}/", entries, folders)
                if path not in folders:
                    os.rmdir(found)
            elif self._written.get(path) == (entries.get(path), _stamp(found.stat(follow_symlinks=False))):
                yield path
            else:
                os.unlink(found)

    def variables(self, patch: Patch, stack: Stack, scratch: Path) -> dict[str, str]:
        """What makes a command import from this folder, and from no other copy."""
        tops: set[str] = set()
        for name, tree in stack.trees.items():
            own = {path.partition("/")[0] for path in [*tree.entries, *(patch.paths if name == patch.pin else ())]}
            tops |= {top.removesuffix(".py") for top in own.difference(outside_package(stack.pins[name], own))}
        absent = [_module_name(path) for path in absent_paths(patch, stack) if path.endswith(".py")]
        (front := scratch / "python").mkdir()
        program = shutil.copyfile(startup.__file__, front / "sitecustomize.py")
        with open(program, "a") as stream:
            stream.write(f"\n\nenter(*{(self.path, sorted(tops), absent)!a})\n")
        path = os.pathsep.join(filter(None, [self.path, str(front), os.environ.get("PYTHONPATH")]))
        return {TREE_VARIABLE: self.path, "PYTHONPATH": path, "PYTHONPYCACHEPREFIX": ""}


def absent_paths(patch: Patch, stack: Stack) -> list[str]:
    return [path for path in patch.paths if path not in stack.trees[patch.pin].entries]


def view_variables(patch: Patch, stack: Stack, site: Site, reporter: Reporter, scratch: Path) -> dict[str, str]:
    """Make a view in `scratch` that shows the stack, whatever series the install has, and give what leads to it."""
    left_out = [] if patch.name in (x.name for x in stack.applied) else [patch]
    patches = [*stack.applied, *left_out]
    packages = []
    for name in dict.fromkeys(x.pin for x in [patch, *patches]):
        pin, entries = stack.pins[name], stack.trees[name].pristine.entries
        install = site.install_of(normalized(pin.package))
        if not install.is_release(pin.version):
            raise SeriesError(
                f"{pin.package} {install.version} is installed, and the tests are to run on {pin.version}",
                hint="install that release, or name no install, so that they run on the pinned source",
                code="drift",
            )
        own = [x._replace(header=b"") for x in patches if x.pin == name and x.diffs]
        files = {path: entries[path].digest for x in own for path in x.paths if path in entries}
        packages.append(Package(pin.package, pin.version, files, own))
    names, prebuilt = [x.name for x in patches], declared_prebuilt_modules(patches)
    bundle = Bundle("under-test", packages, names, [x.name for x in left_out], prebuilt)
    view = open_view(bundle, site, reporter, str(scratch), replace=True)
    return {**view.environment(os.environ), TREE_VARIABLE: view.trees[0]}


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
