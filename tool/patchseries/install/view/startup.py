"""The `sitecustomize` of a view, which every Python that is started on the view runs.

Until it has run, and if it never does, the links beside it on PYTHONPATH supply the patched packages. A copy of this
file runs without the tool, at every start, so it imports little.
"""

import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

FRONT, TREE, BYTECODE = "python", "tree", "bytecode"
"""The parts of a view: what is on PYTHONPATH; each file at its real path; and what Python compiles."""


class ViewFinder:
    """Asked before any hook of an editable install, and before the guards of the series that the install has."""

    def __init__(self, tree: str, modules: "dict[str, str]") -> None:
        self._tree, self._modules = tree, modules

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name not in self._modules:
            return None
        root = self._tree + self._modules[name]
        spec = PathFinder.find_spec(name, [root])
        if spec is None and root not in sys.path:  # deleted, but a hook would still find it in the checkout
            raise ModuleNotFoundError("No module named " + repr(name), name=name)
        return spec if spec and spec.origin else None  # a namespace package has parts all along the path


def reuse_bytecode(view: str, changed: "list[str]") -> None:
    """Let Python read the install's bytecode, which it ignores once it is told to write its own elsewhere."""
    prefix, tree = os.path.join(view, BYTECODE), os.path.join(view, TREE)
    changed_names = {os.path.basename(path) for path in changed}
    read = SourceFileLoader.get_data

    def get_data(loader: SourceFileLoader, path: str) -> bytes:
        if str(path).startswith(prefix + "/") and not os.path.exists(path):
            folder, name = os.path.split(str(path)[len(prefix) :])
            folder = folder[len(tree) :] if folder.startswith(tree + "/") else folder
            source = name.partition(".")[0] + ".py"
            if source not in changed_names or os.path.realpath(os.path.join(folder, source)) not in changed:
                path = os.path.join(folder, "__pycache__", name)
        return read(loader, path)

    SourceFileLoader.get_data = get_data  # type: ignore[method-assign, assignment]


def enter(
    folders: "list[str]", extra: "list[str]", modules: "dict[str, str]", hooks: "list[str]", changed: "list[str]"
) -> None:
    """Put the view in the install's place. All paths are the install's.

    Args:
        folders: Those that the view stands in for, wherever they are on the import path.
        extra: Those of them that join the path if they are not on it.
        modules: The folder of each top-level module that must come from the view.
        hooks: The .pth files to read.
        changed: The files that differ from the install's.
    """
    front = os.path.dirname(os.path.abspath(__file__))
    tree = os.path.join(os.path.dirname(front), TREE)
    reuse_bytecode(os.path.dirname(front), changed)
    real = [os.path.realpath(entry) for entry in sys.path]
    path = []
    for entry, folder in zip(sys.path, real):  # noqa: B905
        if folder == front:
            path += [tree + each for each in extra if each not in real]
        else:
            path.append(tree + folder if folder in folders else entry)
    sys.path[:] = [*path, front]  # for a child that is given this path as its PYTHONPATH
    sys.meta_path.insert(0, ViewFinder(tree, modules))
    for hook in hooks:
        site.addpackage(tree + os.path.dirname(hook), os.path.basename(hook), None)
    if hidden := PathFinder.find_spec("sitecustomize", path):
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)  # type: ignore[union-attr]
