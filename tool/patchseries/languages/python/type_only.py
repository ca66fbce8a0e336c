"""Code under `if TYPE_CHECKING:`, and the uses of names that only it imports, which checkers take for defined."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from patchseries.languages.python.names import DEFINITIONS, FUNCTIONS, bindings, global_names, imports, name_bound_by
from patchseries.languages.python.signatures import last_name

_SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def never_run(node: ast.AST) -> list[ast.AST]:
    """The branch of an `if`, be it a statement or an expression, that only a type checker follows."""
    if not isinstance(node, ast.If | ast.IfExp) or (taken := _value_at_run_time(node.test)) is None:
        return []
    branch = node.orelse if taken else node.body
    return [*branch] if isinstance(branch, list) else [branch]


def _value_at_run_time(test: ast.expr) -> bool | None:
    """None unless `TYPE_CHECKING` alone decides it."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return None if (value := _value_at_run_time(test.operand)) is None else not value
    if isinstance(test, ast.BoolOp):
        deciding = isinstance(test.op, ast.Or)
        return deciding if deciding in map(_value_at_run_time, test.values) else None
    return False if last_name(test) == "TYPE_CHECKING" else None


def type_only_names(module: ast.Module) -> set[str]:
    """The names that a module imports for checkers, and gives no value when it runs."""
    unrun = [x for node in module.body for x in never_run(node) if isinstance(x, ast.stmt)]
    names = {found.bound_name for found in imports(ast.Module(unrun, []), "")}
    if not names:
        return names
    parts = (x for node in module.body for x in (ast.iter_child_nodes(node) if never_run(node) else [node]))
    running = [x for x in parts if isinstance(x, ast.stmt) and x not in unrun]
    bound = global_names(ast.Module(running, []))
    return set() if "*" in bound else names - bound


def type_only_uses(module: ast.Module) -> list[ast.Name]:
    """The uses of those names that are evaluated when the code runs, but where a scope around binds the name."""
    if not (names := type_only_names(module)):
        return []
    is_lazy = any(x[:2] == ("__future__", "annotations") for x in imports(module, ""))
    return [
        node
        for node, scopes in _running(module, is_lazy)
        if isinstance(node, ast.Name)
        and isinstance(node.ctx, ast.Load)
        and node.id in names
        and not any(_binds(scope, node.id) for scope in scopes)
    ]


def _binds(scope: ast.AST, name: str) -> bool:
    if isinstance(scope, ast.ClassDef):
        return name in bindings(scope)
    return any(_bound_by(node) == name for node in ast.walk(scope))


def _bound_by(node: ast.AST) -> str:
    if isinstance(node, ast.alias):
        return name_bound_by(node)
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else ""
    if isinstance(node, (*DEFINITIONS, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)):
        return node.name or ""
    return node.arg if isinstance(node, ast.arg) else ""


def _running(module: ast.Module, is_lazy: bool) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """The nodes that Python surely evaluates when it gets there, each with the scopes around it.

    `is_lazy` leaves out all annotations, and not just those of local variables.
    """
    waiting: list[tuple[ast.AST, tuple[ast.AST, ...]]] = [(module, ())]
    while waiting:
        node, scopes = waiting.pop()
        yield node, scopes
        if type(node).__name__ in ("TypeAlias", "TypeVar"):  # new in Python 3.12, and evaluated only on demand
            continue
        skipped: list[ast.AST | None] = [*never_run(node)]
        if is_lazy or (isinstance(node, ast.AnnAssign) and scopes and isinstance(scopes[-1], FUNCTIONS)):
            skipped += [getattr(node, "annotation", None), getattr(node, "returns", None)]
        scopes = (*scopes, node) if isinstance(node, _SCOPES) else scopes
        waiting += [(child, scopes) for child in ast.iter_child_nodes(node) if child not in skipped]
