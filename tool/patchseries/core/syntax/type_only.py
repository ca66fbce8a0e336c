"""Find the uses of names that are imported only under `if TYPE_CHECKING:`, which checkers take for defined."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from patchseries.core.syntax.names import DEFINITIONS, FUNCTIONS, imports
from patchseries.core.syntax.signatures import last_name


def type_only_uses(module: ast.Module) -> list[ast.Name]:
    """The uses that are evaluated when the code runs. A name that is also bound in any other way is left alone."""
    blocks = [x for node in module.body if _is_for_checkers(node) for x in vars(node)["body"]]
    names = {found.bound_name for found in imports(ast.Module(blocks, []), "")}
    if not names:
        return []
    is_lazy = any(x[:2] == ("__future__", "annotations") for x in imports(module, ""))
    uses = []
    for node in _running(module, is_lazy):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            uses.append(node)
        elif isinstance(node, ast.alias) and node.name == "*":
            return []
        elif isinstance(node, ast.alias):
            names.discard(node.asname or node.name.partition(".")[0])
        elif isinstance(node, DEFINITIONS):
            names.discard(node.name)
        elif isinstance(node, ast.Name | ast.arg):
            names.discard(node.id if isinstance(node, ast.Name) else node.arg)
    return [use for use in uses if use.id in names]


def _is_for_checkers(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def _running(module: ast.Module, is_lazy: bool) -> Iterator[ast.AST]:
    """The nodes that Python evaluates. `is_lazy` leaves out all annotations, and not just those of local variables."""
    waiting: list[tuple[ast.AST, bool]] = [(module, False)]
    while waiting:
        node, is_local = waiting.pop()
        yield node
        skipped = vars(node)["body"] if _is_for_checkers(node) else []
        if is_lazy or (is_local and isinstance(node, ast.AnnAssign)):
            skipped = [*skipped, getattr(node, "annotation", None), getattr(node, "returns", None)]
        is_local = isinstance(node, FUNCTIONS) or (is_local and not isinstance(node, ast.ClassDef))
        waiting += [(child, is_local) for child in ast.iter_child_nodes(node) if child not in skipped]
