"""Turn what `apply` would write into what a view must show."""

from __future__ import annotations

import os
import re

from patchseries.disk.transaction import Transaction
from patchseries.errors import SeriesError
from patchseries.install.guard import is_guard_file, loader_name
from patchseries.install.package import Installed
from patchseries.install.view import startup
from patchseries.install.view.layout import Wanted
from patchseries.model.packages.metadata import import_names
from patchseries.model.patch.values import Changes, File, to_text


class Recorder(Transaction):
    """Notes the changes by their real paths, and makes none."""

    def __init__(self) -> None:
        self.changes: Changes = {}

    def write(
        self, path: str, data: bytes, *, mode: int | None = None, executable: bool | None = None, durable: bool = False
    ) -> None:
        self.changes[os.path.realpath(path)] = File(data, bool(executable))

    def delete(self, path: str, *, keep: str | None = None) -> None:
        if os.path.lexists(path) and "/__pycache__/" not in path:
            self.changes[os.path.realpath(path)] = None


def wanted_view(packages: dict[Installed, list[str]], changes: Changes, extra: list[str]) -> Wanted:
    """`packages` has the paths that any series touches in each. `extra` is to join the import path."""
    roots: set[str] = set()
    copied: dict[str, bool] = {}
    modules: dict[str, str] = {}
    for found, touched in packages.items():
        roots |= {found.install.site, found.root, _checkout(found)}
        # Compiled code gets Python by importing it. Any other file it may look for beside its own real path.
        has_data = any(not path.endswith((".py", ".pyi", ".pth")) for path in touched)
        copied |= dict.fromkeys(_own_files(found, touched, has_data), has_data)
        modules |= dict.fromkeys(_modules(found, touched), found.root)
    hooks = _hooks(packages, changes)
    settings = (sorted(roots), extra, modules, hooks, {path: bool(changes[path]) for path in sorted(changes)})
    program = startup.__loader__.get_data(startup.__file__)  # type: ignore[union-attr]  # in a pyz too
    front = [f"{root}/{name}{ending}" for name, root in modules.items() for ending in ("", ".py")]
    front += [hook.removesuffix("pth") + "py" for hook in hooks if is_guard_file(os.path.basename(hook))]
    return Wanted(sorted(roots), copied, changes, program + f"\n\nenter(*{settings!a})\n".encode(), front)


def _checkout(found: Installed) -> str:
    """The folder that holds all of an editable install's project; for any other install, its site."""
    project = found.install.editable and found.install.editable.project
    return os.path.realpath(project) if project and found.root != found.install.site else found.root


def _own_files(found: Installed, touched: list[str], has_data: bool) -> list[str]:
    """All of the package that could lead to a patched file by its own path."""
    tops = {path.partition("/")[0] for path in touched}
    tops |= {name + ending for name in _modules(found, touched) for ending in ("", ".py")}
    if found.root == found.install.site:
        tops |= set(re.findall(r'(?m)^"?([^/,.\n][^/,\n]*)[/,]', to_text(found.install.record or b"")))
    paths = {os.path.join(found.root, top) for top in tops - {"__pycache__"}}
    if found.root != found.install.site and has_data:  # a source in one folder may include a header from the next
        entries = (entry.path for entry in os.scandir(_checkout(found)) if not entry.name.startswith((".", "__py")))
        paths |= {x for x in entries if not any(os.path.exists(f"{x}/{sign}") for sign in ("pyvenv.cfg", "conda-meta"))}
    # A link in the package may lead to a patched file elsewhere in the checkout.
    real = (os.path.relpath(os.path.realpath(f"{found.root}/{path}"), _checkout(found)) for path in touched)
    paths |= {os.path.join(_checkout(found), path.partition("/")[0]) for path in real if not path.startswith("../")}
    return sorted({*paths, found.install.info})


def _modules(found: Installed, touched: list[str]) -> list[str]:
    """The top-level modules that must come from the view. A checkout's `tests` and the like are not among them."""
    tops = {path.partition("/")[0].removesuffix(".py") for path in touched}
    own = set(import_names(found.install.package))
    if found.root != found.install.site and found.install.editable:
        mapped = found.install.editable.modules.items()
        own |= {name for name, path in mapped if os.path.realpath(path) == os.path.join(found.root, name)}
        new = {path for path in touched if not found.unpatched(path)}
        tops = {top for top in tops if top in own or not new.isdisjoint([f"{top}.py", f"{top}/__init__.py"])}
    names = tops | {name for name in own if _is_module(found.root, name)}
    return sorted(name for name in names if name.isidentifier() and name != "sitecustomize")


def _is_module(root: str, name: str) -> bool:
    return os.path.isdir(f"{root}/{name}") or os.path.isfile(f"{root}/{name}.py")


def _hooks(packages: dict[Installed, list[str]], changes: Changes) -> list[str]:
    """The .pth files that the view must read: its guards, and those that the series adds."""
    sites = {found.install.site for found in packages}
    roots, loaders = (
        sites | {found.root for found in packages},
        {loader_name(found.install.package) for found in packages},
    )
    guards = (f"{site}/{name}" for site in sites for name in os.listdir(site) if is_guard_file(name))
    hooks = []
    for path in sorted({*guards, *changes}, key=lambda path: (os.path.basename(path), path)):
        folder, name = os.path.split(path)
        if not name.endswith(".pth") or folder not in roots or name in loaders:
            continue
        if os.path.exists(path) and not is_guard_file(name):
            raise SeriesError(
                f"a view cannot change or remove {path}, which Python reads before it enters the view",
                hint="apply the series in place, or let the patch add a .pth file of another name",
                code="view-unseen",
            )
        if changes.get(path, True):
            hooks.append(path)
    return hooks
