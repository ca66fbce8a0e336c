"""What a clean merge can still break: `check`'s faults, imports that lead nowhere, shadowed definitions."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator

from patchseries.core.patch.model import File, to_text
from patchseries.core.syntax.lint import Fault, gained_faults, parsed
from patchseries.core.trees.tree import Patched


def faults_in(tree: Patched, path: str, origin: str) -> list[Fault]:
    """Those that the patches put into a file; `origin` is its path upstream."""
    before, after = tree.pristine.get(origin), tree.get(path)
    faults = gained_faults(path, before, after)
    if faults or not after or not path.endswith(".py"):
        return faults
    upstream_imports = {imported[:2] for imported in _imports(before, origin)}
    for module, name, line in _imports(after, path):
        if (module, name) not in upstream_imports and not _resolves(tree, module, name):
            faults.append(Fault(f"imports {module}{name and '.'}{name}, which does not exist", line))
    twice = list(_redefinitions(after))
    upstream_twice = {fault.what for fault in _redefinitions(before)} if twice else set()
    return faults + [fault for fault in twice if fault.what not in upstream_twice]


def _nodes(file: File | None) -> list[ast.AST]:
    """Statements only: expressions are most of a file, and hold neither imports nor definitions."""
    module = parsed(file.data) if file else None
    nodes: list[ast.AST] = [module] if isinstance(module, ast.Module) else []
    for node in nodes:
        nodes += [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.stmt | ast.ExceptHandler | ast.match_case)]
    return nodes


def _imports(file: File | None, path: str) -> Iterator[tuple[str, str, int]]:
    for node in _nodes(file):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "", node.lineno) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            module = ".".join([*package, *filter(None, [node.module])])
            yield from ((module, alias.name.strip("*"), node.lineno) for alias in node.names)


def _resolves(tree: Patched, module: str, name: str) -> bool:
    def exists(stem: str) -> bool:
        return stem in tree.pristine.folders or any(
            tree.get(stem + suffix) for suffix in (".py", ".pyi", "/__init__.py")
        )

    stem = module.replace(".", "/")
    if stem.partition("/")[0] not in tree.pristine.folders or (name and exists(f"{stem}/{name}")):
        return True
    file = tree.get(f"{stem}.py") or tree.get(f"{stem}/__init__.py")
    if not name or not file:
        return not name and exists(stem)
    return bool(re.search(rf"\b{name}\b|import \*|\ndef __getattr__", to_text(file.data)))


def _redefinitions(file: File | None) -> Iterator[Fault]:
    for node in _nodes(file):
        seen = set()
        for child in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                if child.name in seen:
                    yield Fault(f"{child.name!r} is defined twice", child.lineno)
                seen.add(child.name)
        if isinstance(table := getattr(node, "value", None), ast.Dict):
            keys = Counter(key.value for key in table.keys if isinstance(key, ast.Constant))
            yield from (Fault(f"the key {key!r} is given twice", table.lineno) for key in keys if keys[key] > 1)
