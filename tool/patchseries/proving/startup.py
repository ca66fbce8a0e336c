"""The `sitecustomize` of a test on the pinned source. It keeps any other copy of the packages from being imported.

Being first on PYTHONPATH is not enough: the current folder comes earlier, and an editable install's hook supplies
the modules that the tree lacks. A copy of this file runs without the tool.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class TreeFinder:
    """`tops` are the tree's top-level modules. `absent` are the modules that it lacks and the patch knows of."""

    def __init__(self, tree: str, tops: "list[str]", absent: "list[str]") -> None:
        self._tree, self._tops, self._absent = tree, tops, absent
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: "list[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        if name.partition(".")[0] not in self._tops or name in self._asking:
            return None
        self._asking.add(name)  # another hook may ask all finders in its turn
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            found = next(filter(None, (finder.find_spec(name, path, None) for finder in finders)), None)
        finally:
            self._asking.discard(name)
        if not found or not found.has_location or str(found.origin).startswith(self._tree + "/"):
            return found
        folder = os.path.join(self._tree, *name.split(".")[:-1])
        if own := PathFinder.find_spec(name, [folder]):
            own.submodule_search_locations = own.submodule_search_locations and list(own.submodule_search_locations)
            return own
        if name in self._absent or os.path.exists(os.path.join(folder, "__init__.py")):
            raise ModuleNotFoundError("No module named " + repr(name), name=name)
        return found  # another project's part of a namespace package


def enter(tree: str, tops: "list[str]", absent: "list[str]") -> None:
    """Run the `sitecustomize` that this one hides, and then go before any finder that it has added."""
    front = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != front]  # or that one, if it does the same, finds this again
    if hidden := PathFinder.find_spec("sitecustomize"):
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)  # type: ignore[union-attr]
    sys.path.append(front)  # for a child that is given this path as its PYTHONPATH
    sys.meta_path.insert(0, TreeFinder(tree, tops, absent))  # type: ignore[arg-type]
