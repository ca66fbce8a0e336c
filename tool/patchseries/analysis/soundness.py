"""What a clean merge can still break: `check`'s faults, imports that lead nowhere, shadowed definitions."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from patchseries.languages.python.edited import EditedFile, edited_file, parse, whole_module
from patchseries.languages.python.lint import Fault, gained_faults
from patchseries.languages.python.names import DEFINITIONS, global_names, imports, statements
from patchseries.languages.python.outline import outline
from patchseries.languages.python.references import Reference, is_guarded, nodes_around
from patchseries.languages.python.signatures import last_name
from patchseries.model.tree import Patched


def faults_in(tree: Patched, path: str, origin: str, *, follow_imports: bool = True) -> list[Fault]:
    """The faults that the patches put into a file whose path upstream is `origin`.

    `follow_imports` also looks up what the added lines import. The type checker does that better, when it runs.
    """
    before, after = tree.pristine.get(origin), tree.get(path)
    faults = gained_faults(path, before, after)
    if faults or not after or not path.endswith(".py"):
        return faults
    file = edited_file(before.data if before else b"", after.data)
    added = _added_imports(file, path) if follow_imports else []
    unresolved = [(module, name, line) for module, name, line in added if not _resolves(tree, module, name)]
    upstream = whole_module(file.upstream) if unresolved else None
    inherited = {(x.module, x.name.strip("*")) for x in imports(upstream, origin)} if upstream else set()
    missing = [
        Fault(f"imports {module}{name and '.'}{name}, which does not exist", line)
        for module, name, line in unresolved
        if (module, name) not in inherited
    ]
    return missing + _gained_redefinitions(file)


@lru_cache(maxsize=1024)
def _added_imports(file: EditedFile, path: str) -> list[tuple[str, str, int]]:
    """The module, name and line of each unguarded import that the patches add or change."""
    if not file.module:
        return []
    return [
        (found.module, found.name.strip("*"), found.statement.lineno)
        for found in imports(file.module, path)
        if file.touches(found.statement.lineno, found.statement.end_lineno or 0)
        and not is_guarded(Reference("import", found.name), nodes_around(file.module, found.statement))
    ]


def _resolves(tree: Patched, module: str, name: str) -> bool:
    def exists(stem: str) -> bool:
        return (
            stem in tree.pristine.folders
            or any(tree.get(stem + suffix) for suffix in (".py", ".pyi"))
            or any(file and path.startswith(f"{stem}/") for path, file in tree.changes.items())
        )

    stem = module.replace(".", "/")
    if stem.partition("/")[0] not in tree.pristine.folders or (name and exists(f"{stem}/{name}")):
        return True
    file = tree.get(f"{stem}/__init__.py") or tree.get(f"{stem}.py")
    if not name or not file:
        return not name and exists(stem)
    names = _top_level_names(file.data)
    return names is None or name in names


@lru_cache(maxsize=256)
def _top_level_names(data: bytes) -> set[str] | None:
    """None where they cannot be told from the file alone."""
    module = parse(outline(data, lambda start, end: b"global " in data[start:end]))
    if not isinstance(module, ast.Module) or b"globals()" in data:
        return None
    names = global_names(module)
    return None if names & {"*", "__getattr__"} else names


@lru_cache(maxsize=1024)
def _gained_redefinitions(file: EditedFile) -> list[Fault]:
    twice = list(_redefinitions(file.module))
    upstream = (whole_module(file.upstream) or file.upstream_module) if twice else None
    inherited = {fault.what for fault in _redefinitions(upstream)}
    return [fault for fault in twice if fault.what not in inherited]


def _redefinitions(module: ast.Module | None) -> Iterator[Fault]:
    for node in (module, *statements(module)) if module else ():
        seen = set()
        for child in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
            if isinstance(child, DEFINITIONS):
                if child.name in seen and not _extends_earlier(child):
                    yield Fault(f"{child.name!r} is defined twice", child.lineno)
                if not any(ast.unparse(x).endswith("overload") for x in child.decorator_list):
                    seen.add(child.name)
        if isinstance(node, ast.ClassDef) and any(last_name(x).endswith(("Enum", "Flag")) for x in node.bases):
            given = (x.value for x in node.body if isinstance(x, ast.Assign))
            values = Counter(value.value for value in given if isinstance(value, ast.Constant))
            twice = (value for value in values if values[value] > 1)
            yield from (Fault(f"two members of {node.name} have the value {x!r}", node.lineno) for x in twice)
        if isinstance(table := getattr(node, "value", None), ast.Dict):
            keys = Counter(key.value for key in table.keys if isinstance(key, ast.Constant))
            yield from (Fault(f"the key {key!r} is given twice", table.lineno) for key in keys if keys[key] > 1)


def _extends_earlier(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    """Whether it repeats a name on purpose, as a property's setter does."""
    decorators = map(ast.unparse, definition.decorator_list)
    return definition.name == "_" or any(text.startswith(f"{definition.name}.") for text in decorators)
