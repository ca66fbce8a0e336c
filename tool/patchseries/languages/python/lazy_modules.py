"""Let the type checker see which names a module's `__getattr__` serves. It otherwise takes every name for served."""

from __future__ import annotations

import ast
import keyword
import re
from functools import lru_cache

from patchseries.languages.python.edited import mentioning, parse_outline
from patchseries.languages.python.names import bindings, statements
from patchseries.model.patch.values import to_bytes

_HEADER = b"\ndef __getattr__("
_GROWS = rb"%s(?:\.(?:update|add|append|extend|setdefault)\(|\[.*\] *=[^=]| *[|+]=)"


def is_lazy(data: bytes) -> bool:
    return data.startswith(_HEADER[1:]) or _HEADER in data


@lru_cache(maxsize=64)
def with_served_names(data: bytes) -> bytes:
    """The module with a declaration of each name in place of its `__getattr__`, if the file itself lists them all."""
    module = parse_outline(data, mentioning(data, [b"__getattr__"])) if is_lazy(data) else None
    defined = bindings(module) if module else {}
    function = defined.get("__getattr__")
    if not isinstance(function, ast.FunctionDef) or not function.args.args:
        return data
    if not any(isinstance(x, ast.Raise) for x in statements(function)):
        return data  # It answers every name, if only with None.
    # A table that the file adds to later is not written out.
    tables = {x: node for x, node in defined.items() if not re.search(_GROWS % re.escape(to_bytes(x)), data)}
    served = _served(function.body, function.args.args[0].arg, tables)
    if served is None:
        return data
    names = sorted(x for x in served - defined.keys() if x.isidentifier() and not keyword.iskeyword(x))
    declarations = "".join(f"{name}: _Served\n" for name in names)
    hidden = (b"\n" + data).replace(_HEADER, b"\ndef _was_getattr(")[1:]
    return hidden + to_bytes(f"\nfrom typing import Any as _Served\n{declarations}")


def _served(body: list[ast.stmt], parameter: str, defined: dict[str, ast.AST]) -> set[str] | None:
    """The names for which these statements can return. None if any name may do."""
    names: set[str] = set()
    for statement in body:
        if isinstance(statement, ast.If):
            listed, others = _tested(statement.test, parameter, defined), _served(statement.orelse, parameter, defined)
            if listed is None or others is None:
                return None
            names |= listed | others
        elif any(isinstance(x, ast.Return) for x in (statement, *statements(statement))):
            return None
    return names


def _tested(test: ast.expr, parameter: str, defined: dict[str, ast.AST]) -> set[str] | None:
    """The strings for which `name == "x"` or `name in TABLE` holds, where the file writes the table out."""
    if not isinstance(test, ast.Compare) or ast.unparse(test.left) != parameter:
        return None
    table: ast.AST | None = test.comparators[0]
    if isinstance(table, ast.Name):
        table = getattr(defined.get(table.id), "value", None)
    items = table.keys if isinstance(table, ast.Dict) else getattr(table, "elts", [table])
    if not isinstance(test.ops[0], ast.Eq | ast.In) or not items or not all(isinstance(x, ast.Constant) for x in items):
        return None
    return {str(x.value) for x in items if isinstance(x, ast.Constant)}
