"""The names that a Python module imports and defines."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)


class Import(NamedTuple):
    module: str
    """Absolute, however it was written."""
    name: str
    """Empty for `import module`."""
    alias: ast.alias
    statement: ast.Import | ast.ImportFrom

    @property
    def bound_name(self) -> str:
        return self.alias.asname or self.alias.name.partition(".")[0]


def module_name(path: str) -> str:
    return path.rpartition(".")[0].removesuffix("/__init__").replace("/", ".")


def statements(scope: ast.AST, *, nested: bool = True) -> Iterator[ast.AST]:
    """The statements in a module, class or function. With `nested`, those of its classes and functions too."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield node
            if nested or not isinstance(node, DEFINITIONS):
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
            found |= {alias.asname or alias.name.partition(".")[0]: node for alias in node.names}
        else:
            parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr | ast.withitem))
            names = (name for part in parts for name in ast.walk(part) if isinstance(name, ast.Name))
            found |= {name.id: node for name in names if isinstance(name.ctx, ast.Store)}
    return found


def attribute_definitions(module: ast.Module) -> set[str]:
    """Every name that the module makes available after a dot: its own, its classes', and those that it assigns to."""
    names = set(bindings(module))
    for node in ast.walk(module):
        if isinstance(node, ast.ClassDef):
            names |= bindings(node).keys()
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
    return names
