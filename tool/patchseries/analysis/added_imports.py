"""Look up the imports that patches add, where no type checker does. It reads only the modules that they name."""

from __future__ import annotations

from patchseries.languages.python.edited import edited_file, parse_outline, whole_module
from patchseries.languages.python.lint import fault
from patchseries.languages.python.names import global_names, imports
from patchseries.languages.python.references import Reference, is_guarded, lines_of, nodes_around
from patchseries.model.finding import Finding
from patchseries.model.tree import Patched


def missing_imports(tree: Patched, path: str, origin: str) -> list[Finding]:
    """The unguarded imports from its own package that lead nowhere, in a file whose path upstream is `origin`."""
    before, after = tree.pristine.get(origin), tree.get(path)
    if not after or not path.endswith(".py"):
        return []
    file = edited_file(before.data if before else b"", after.data)
    if not file.module:
        return []
    missing = [
        found
        for found in imports(file.module, path)
        if file.touches(lines_of(found.statement))
        and not is_guarded(Reference("import", found.name), nodes_around(file.module, found.statement))
        and not _resolves(tree, found.module, found.name.strip("*"))
    ]
    upstream = whole_module(file.upstream) if missing else None
    inherited = {(x.module, x.name) for x in imports(upstream, origin)} if upstream else set()
    return [
        fault(f"imports {module}{name and '.'}{name}, which does not exist", path, statement.lineno)
        for module, name, _, statement in missing
        if (module, name) not in inherited
    ]


def _resolves(tree: Patched, module: str, name: str) -> bool:
    stem = module.replace(".", "/")
    if stem.partition("/")[0] not in tree.pristine.folders or (name and _is_module(tree, f"{stem}/{name}")):
        return True
    file = tree.get(f"{stem}/__init__.py") or tree.get(f"{stem}.py")
    if not name or not file:
        return not name and _is_module(tree, stem)
    return _may_define(file.data, name)


def _is_module(tree: Patched, stem: str) -> bool:
    return (
        stem in tree.pristine.folders
        or any(tree.get(stem + suffix) for suffix in (".py", ".pyi"))
        or any(file and path.startswith(f"{stem}/") for path, file in tree.changes.items())
    )


def _may_define(data: bytes, name: str) -> bool:
    """True also where a module's names cannot be told from its file alone."""
    module = parse_outline(data, lambda start, end: b"global " in data[start:end])
    return not module or b"globals()" in data or bool(global_names(module) & {name, "*", "__getattr__"})
