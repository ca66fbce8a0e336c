"""The `sitecustomize` of a view, which every Python that is started on the view runs.

Until it has run, and if it never does, the links beside it on PYTHONPATH supply the patched packages. A copy of this
file runs without the tool, at every start, so it imports little.
"""

import fcntl
import os
import site
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

FRONT, TREE, BYTECODE = "python", "tree", "bytecode"
"""The parts of a view: what is on PYTHONPATH; each file at its real path; and what Python compiles."""
LOCKS = (".", "in-use")
"""Programs lock these. systemd's cleaner spares a locked folder, but NFS shares only a file's lock between machines."""


class ViewFinder:
    """Corrects an import that would lead to the install, as by the hook of an editable one. Other hooks still act."""

    def __init__(self, tree: str, modules: "dict[str, str]", changed: "dict[str, bool]") -> None:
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
        """The view's guards stand before this finder. One behind it is about another copy of the package."""
        if name in self._asking:  # a hook that asks all finders in its turn
            return None
        self._asking.add(name)
        try:
            others = sys.meta_path[sys.meta_path.index(self) + 1 :]  # type: ignore[arg-type]
            finders = (x for x in others if hasattr(x, "find_spec") and not guarded_site(x))
            return next(filter(None, (finder.find_spec(name, path, None) for finder in finders)), None)
        finally:
            self._asking.discard(name)


def guarded_site(finder: object) -> str:
    """The folder whose .pth file added this finder, if it is a guard's."""
    is_guard = getattr(finder, "__name__", "") == "SeriesGuard"
    return os.path.realpath(finder.find_spec.__defaults__[-1]) if is_guard else ""  # type: ignore[attr-defined]


def lies_in(path: str, folders: "list[str]") -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def mark_in_use(view: str) -> None:
    """Keep the view from being pruned while this process lives, or the program that it becomes."""
    for name in LOCKS:
        lock = os.open(os.path.join(view, name), os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.set_inheritable(lock, True)


def steer_loader(view: str, changed: "dict[str, bool]") -> None:
    """Keep Python from loading the install's copy of a changed file, and let it read the others' bytecode.

    It would ignore that bytecode, since it is told to write its own elsewhere.
    """
    prefix, tree = os.path.join(view, BYTECODE, ""), os.path.join(view, TREE)
    changed_names = {os.path.basename(path) for path in changed}
    read, write = SourceFileLoader.get_data, SourceFileLoader.set_data

    def is_changed(path: str) -> bool:
        return os.path.basename(path) in changed_names and os.path.realpath(path) in changed

    def get_data(loader: SourceFileLoader, path: str) -> bytes:
        if is_changed(path):  # not an ImportError, which programs take for a missing option
            raise RuntimeError(f"{path} is the install's own file; import it by its name, or load {tree}{path}")
        if str(path).startswith(prefix) and not os.path.exists(path := stamped(path, loader.path)):
            source = str(loader.path)  # a program may have given a Path
            source = source[len(tree) :] if source.startswith(tree + "/") else source
            if not is_changed(source):
                path = os.path.join(os.path.dirname(source), "__pycache__", os.path.basename(path).rpartition("@")[0])
        return read(loader, path)

    def set_data(loader: SourceFileLoader, path: str, data: bytes, **options: int) -> None:
        write(loader, stamped(path, loader.path) if path.startswith(prefix) else path, data, **options)

    SourceFileLoader.get_data, SourceFileLoader.set_data = get_data, set_data  # type: ignore[method-assign, assignment]


def stamped(bytecode: str, source: str) -> str:
    """A view outlives a container image, and the next may have another source of the same size and time."""
    return f"{bytecode}@{os.stat(source).st_ctime_ns}"


def enter(
    roots: "list[str]", extra: "list[str]", modules: "dict[str, str]", hooks: "list[str]", changed: "dict[str, bool]"
) -> None:
    """Put the view in the install's place. All paths are the install's.

    Args:
        roots: The folders that the view stands in for.
        extra: Those of them that join the path if they are not on it.
        modules: The folder of each top-level module that must come from the view.
        hooks: The .pth files to read.
        changed: The files that differ from the install's, and whether the view has each.
    """
    front = os.path.dirname(os.path.abspath(__file__))
    view = os.path.dirname(front)
    tree = os.path.join(view, TREE)
    try:
        mark_in_use(view)
        for needed in [*hooks, *filter(changed.get, changed)]:
            os.stat(tree + needed)
    except OSError as error:  # after any exception but this one, Python would go on without the view
        raise SystemExit(f"the view is damaged ({error}); start the command again to get a new one") from None
    steer_loader(view, changed)
    real = [os.path.realpath(entry) for entry in sys.path]
    path = []
    for entry, folder in zip(sys.path, real):  # noqa: B905
        if folder == front:
            path += [tree + each for each in extra if each not in real]
        else:
            is_copied = os.path.isdir(tree + folder) and os.path.realpath(tree + folder) == tree + folder
            path.append(tree + folder if is_copied and lies_in(folder, roots) else entry)
    sys.path[:] = [*path, front]  # for a child that is given this path as its PYTHONPATH
    # The install's guard would take a package that the view links to for another copy.
    sys.meta_path[:] = [finder for finder in sys.meta_path if guarded_site(finder) not in roots]
    sys.meta_path.insert(0, ViewFinder(tree, modules, changed))  # type: ignore[arg-type]
    for hook in hooks:
        site.addpackage(tree + os.path.dirname(hook), os.path.basename(hook), None)
    if hidden := PathFinder.find_spec("sitecustomize", path):
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(hidden)
        hidden.loader.exec_module(module)  # type: ignore[union-attr]
