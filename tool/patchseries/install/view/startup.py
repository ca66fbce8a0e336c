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
    """Corrects an import that would lead to the install, as by the hook of an editable one. Other hooks still act."""

    def __init__(self, tree: str, modules: "dict[str, str]", changed: "list[str]") -> None:
        self._tree, self._modules, self._changed = tree, modules, changed
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: "list[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        root = self._modules.get(name.partition(".")[0])
        if root is None:
            return None
        found = self._ask_others(name, path)
        if found and not (found.has_location and found.origin and not found.origin.startswith(self._tree + "/")):
            return found
        origin = os.path.realpath(found.origin) if found and found.origin else ""
        if path is not None and found and not origin.startswith(root + "/"):
            return found
        own = PathFinder.find_spec(name, path or [self._tree + root])
        if own and own.origin:
            return own
        if origin in self._changed:
            raise ModuleNotFoundError("No module named " + repr(name), name=name)
        return found

    def _ask_others(self, name: str, path: "list[str] | None") -> "ModuleSpec | None":
        """The guards behind this finder are the install's. The view's own stand before it."""
        if name in self._asking:  # a hook that asks all finders in its turn
            return None
        self._asking.add(name)
        try:
            others = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
            finders = (x for x in others if hasattr(x, "find_spec") and getattr(x, "__name__", "") != "SeriesGuard")
            return next(filter(None, (finder.find_spec(name, path, None) for finder in finders)), None)
        finally:
            self._asking.discard(name)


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
    sys.meta_path.insert(0, ViewFinder(tree, modules, changed))  # type: ignore[arg-type]
    for hook in hooks:
        site.addpackage(tree + os.path.dirname(hook), os.path.basename(hook), None)
    if hidden := PathFinder.find_spec("sitecustomize", path):
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)  # type: ignore[union-attr]
