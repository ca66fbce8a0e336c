"""The tree that a test runs on: the pinned source in a folder, or a view of an install."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.install.bundle import Bundle, Package
from patchseries.install.locate import Site
from patchseries.install.view.view import open_view
from patchseries.languages.python.names import module_name
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.values import Patch
from patchseries.model.pins import outside_package
from patchseries.model.stack import Stack
from patchseries.proving import startup
from patchseries.repo.bundles import declared_prebuilt_modules
from patchseries.reporter import Reporter
from patchseries.vendor_folder.fill import fill_folder

TREE_VARIABLE = "SERIES_TREE"


def source_variables(patch: Patch, stack: Stack, scratch: Path) -> dict[str, str]:
    """Write the stack in `scratch`, and give what makes a command import from there and from no other copy."""
    fill_folder(folder := str(scratch / "tree"), stack)
    tops: set[str] = set()
    for name, tree in stack.trees.items():
        own = {path.partition("/")[0] for path in [*tree.entries, *(patch.paths if name == patch.pin else ())]}
        tops |= {top.removesuffix(".py") for top in own.difference(outside_package(stack.pins[name], own))}
    absent = [module_name(path) for path in absent_paths(patch, stack) if path.endswith(".py")]
    (front := scratch / "python").mkdir()
    program = shutil.copyfile(startup.__file__, front / "sitecustomize.py")
    with open(program, "a") as stream:
        stream.write(f"\n\nenter(*{(folder, sorted(tops), absent)!a})\n")
    path = os.pathsep.join(filter(None, [folder, str(front), os.environ.get("PYTHONPATH")]))
    return {TREE_VARIABLE: folder, "PYTHONPATH": path, "PYTHONPYCACHEPREFIX": ""}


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
