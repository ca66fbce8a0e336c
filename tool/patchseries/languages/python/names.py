"""The names that a Python module imports and defines."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
_BLOCKS = ("body", "cases", "handlers", "orelse", "finalbody")


class Import(NamedTuple):
    module: str
    """Absolute, however it was written."""
    name: str
    """Empty for `import module`."""
    alias: ast.alias
    statement: ast.Import | ast.ImportFrom

    @property
    def bound_name(self) -> str:
        return name_bound_by(self.alias)


def name_bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")


def statements(scope: ast.AST, *, nested: bool = True) -> Iterator[ast.AST]:
    """The statements in a module, class or function. With `nested`, those of its classes and functions too."""
    for block in _BLOCKS:
        for node in getattr(scope, block, ()):
            yield node
            if (hasattr(node, "body") or hasattr(node, "cases")) and (nested or not isinstance(node, DEFINITIONS)):
                yield from statements(node, nested=nested)


def imports(module: ast.Module, path: str) -> Iterator[Import]:
    for node in statements(module):
        if isinstance(node, ast.Import):
            yield from (Import(alias.name, "", alias, node) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = path.split("/")[: -node.level] if node.level else []
            absolute = ".".join([*package, *filter(None, [node.module])])
            yield from (Import(absolute, alias.name, alias, node) for alias in node.names)


def bindings(scope: ast.Module | ast.ClassDef) -> dict[str, ast.AST]:
    """Each name that a module's or class's own statements bind, with the last statement that does. `*` is a name."""
    found: dict[str, ast.AST] = {}
    for node in statements(scope, nested=False):
        if isinstance(node, DEFINITIONS):
            found[node.name] = node
        elif isinstance(node, ast.Import | ast.ImportFrom):
            found |= {name_bound_by(alias): node for alias in node.names}
        else:
            found |= {x.id: node for x in targets(node) if isinstance(x, ast.Name)}
    return found


def global_names(module: ast.Module) -> set[str]:
    """What the module binds at its top level, or from a function with `global`."""
    declared = (name for node in statements(module) if isinstance(node, ast.Global) for name in node.names)
    return {*bindings(module), *declared}


def targets(statement: ast.AST) -> list[ast.expr]:
    """The names, attributes and items that a statement assigns to, with tuples taken apart."""
    fields = vars(statement)
    found = [] if isinstance(statement, ast.Delete) else [*fields.get("targets", ()), fields.get("target")]
    found += [item.optional_vars for item in fields.get("items", ())]
    if isinstance(fields.get("name"), ast.Name):  # a `type` statement
        found.append(fields["name"])
    for target in found:
        found += [target.value] if isinstance(target, ast.Starred) else getattr(target, "elts", ())
    return [target for target in found if target]


def attribute_definitions(scope: ast.Module | ast.ClassDef, *, lasting: bool = False) -> set[str]:
    """The names that this code makes available after a dot: its own, its classes', and those that it assigns to.

    With `lasting`, an assignment to `self.name` counts only in a method whose name has `init` in it.
    """
    names = set(bindings(scope))
    for node in statements(scope):
        if isinstance(node, ast.ClassDef):
            names |= bindings(node).keys()
        elif isinstance(node, FUNCTIONS) and "init" in node.name:
            names |= {x.attr for inner in statements(node) for x in targets(inner) if isinstance(x, ast.Attribute)}
        for target in targets(node):
            if isinstance(target, ast.Attribute) and not (lasting and getattr(target.value, "id", "") == "self"):
                names.add(target.attr)
    return names
