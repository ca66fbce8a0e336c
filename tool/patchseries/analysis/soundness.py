"""What a clean merge can still break: `check`'s faults, and definitions that shadow each other."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from patchseries.languages.python.edited import edited_file, whole_module
from patchseries.languages.python.lint import fault, gained_faults
from patchseries.languages.python.names import DEFINITIONS, statements
from patchseries.languages.python.signatures import last_name
from patchseries.model.finding import Finding
from patchseries.model.tree import Patched


def faults_in(tree: Patched, path: str, origin: str) -> list[Finding]:
    """The faults that the patches put into a file whose path upstream is `origin`."""
    before, after = tree.pristine.get(origin), tree.get(path)
    faults = gained_faults(path, before, after)
    if faults or not after or not path.endswith(".py"):
        return faults
    file = edited_file(before.data if before else b"", after.data)
    twice = list(_redefinitions(file.module))
    inherited = dict(_redefinitions(whole_module(file.upstream) or file.upstream_module)) if twice else {}
    return [fault(what, path, line) for what, line in twice if what not in inherited]


def _redefinitions(module: ast.Module | None) -> Iterator[tuple[str, int]]:
    for node in (module, *statements(module)) if module else ():
        seen = set()
        for child in node.body if isinstance(node, ast.Module | ast.ClassDef) else ():
            if isinstance(child, DEFINITIONS):
                if child.name in seen and not _extends_earlier(child):
                    yield f"{child.name!r} is defined twice", child.lineno
                if not any(ast.unparse(x).endswith("overload") for x in child.decorator_list):
                    seen.add(child.name)
        if isinstance(node, ast.ClassDef) and any(last_name(x).endswith(("Enum", "Flag")) for x in node.bases):
            given = (x.value for x in node.body if isinstance(x, ast.Assign))
            values = Counter(value.value for value in given if isinstance(value, ast.Constant))
            twice = (value for value in values if values[value] > 1)
            yield from ((f"two members of {node.name} have the value {x!r}", node.lineno) for x in twice)
        if isinstance(table := getattr(node, "value", None), ast.Dict):
            keys = Counter(key.value for key in table.keys if isinstance(key, ast.Constant))
            yield from ((f"the key {key!r} is given twice", table.lineno) for key in keys if keys[key] > 1)


def _extends_earlier(definition: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    """Whether it repeats a name on purpose, as a property's setter does."""
    decorators = map(ast.unparse, definition.decorator_list)
    return definition.name == "_" or any(text.startswith(f"{definition.name}.") for text in decorators)
