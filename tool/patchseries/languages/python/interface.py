"""Which of a file's names the patches removed or changed, so that upstream's uses of them may no longer work."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from patchseries.languages.python.edited import EditedFile
from patchseries.languages.python.names import FUNCTIONS, bindings
from patchseries.languages.python.outline import is_elided
from patchseries.languages.python.signatures import parameters_of
from patchseries.model.patch.values import to_text

_ASSIGNED_ATTRIBUTE = re.compile(rb"\bself\.(\w+)\s*(?::[^=\n]+)?=(?!=)")


@lru_cache(maxsize=1024)
def withdrawn_names(file: EditedFile) -> dict[str, ast.AST | None]:
    """The names that the patches remove or give a stricter signature, each with its new definition or None.

    A change to a constructor or to required fields is listed under the name of the class.
    """
    if not file.upstream or not file.module or not file.upstream_module:
        return {}
    names = dict(_differences(file.upstream_module, file.module))
    removed = {name for change in file.changes for name in _ASSIGNED_ATTRIBUTE.findall(file.removed_text(change))}
    if removed:
        names |= dict.fromkeys(map(to_text, removed - set(_ASSIGNED_ATTRIBUTE.findall(file.patched))))
    return names


def _differences(
    old_scope: ast.Module | ast.ClassDef, new_scope: ast.Module | ast.ClassDef
) -> Iterator[tuple[str, ast.AST | None]]:
    new_bindings = bindings(new_scope)
    for name, old in bindings(old_scope).items():
        new = new_bindings.get(name)
        if new and (is_elided(old) or is_elided(new)):
            continue
        if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
            for member, definition in _differences(old, new):
                yield name if member in ("__init__", "__new__") else member, definition
            if _required_fields(new) - _required_fields(old) or _fields(old).keys() - _fields(new).keys():
                yield name, new
        elif not new or _narrows(old, new):
            yield name, new


def _fields(scope: ast.ClassDef) -> dict[str, ast.AnnAssign]:
    return {name: node for name, node in bindings(scope).items() if isinstance(node, ast.AnnAssign)}


def _required_fields(scope: ast.ClassDef) -> set[str]:
    return {name for name, node in _fields(scope).items() if node.value is None}


def _narrows(old: ast.AST, new: ast.AST) -> bool:
    return isinstance(old, FUNCTIONS) and isinstance(new, FUNCTIONS) and parameters_of(new).narrows(parameters_of(old))
