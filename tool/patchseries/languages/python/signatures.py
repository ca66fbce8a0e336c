"""Compare a function's parameters and results with how it is called."""

from __future__ import annotations

import ast
from typing import NamedTuple

from patchseries.languages.python.names import statements

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Parameters(NamedTuple):
    """What a caller has to give a function, and may."""

    positional: list[str]
    keyword_only: list[str]
    required: set[str]
    has_star: bool
    has_double_star: bool

    @property
    def names(self) -> list[str]:
        return self.positional + self.keyword_only

    def narrows(self, old: Parameters) -> bool:
        """Whether some call that fits the old parameters may not fit these."""
        return bool(
            self.positional[: len(old.positional)] != old.positional
            or set(old.keyword_only) - set(self.names)
            or self.required - old.required
            or old.has_star > self.has_star
            or old.has_double_star > self.has_double_star
        )


def parameters_of(function: Function) -> Parameters:
    """Without `self` or `cls`, which the caller does not write."""
    given = function.args
    positional = [x.arg for x in given.posonlyargs + given.args]
    required = set(positional[: len(positional) - len(given.defaults)])
    required |= {x.arg for x, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default}
    if positional[:1] in (["self"], ["cls"]):
        required.discard(positional.pop(0))
    keyword_only = [x.arg for x in given.kwonlyargs]
    return Parameters(positional, keyword_only, required, bool(given.vararg), bool(given.kwarg))


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c` and for `c`; empty for any other expression."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def argument_problem(call: ast.Call, function: Function) -> str:
    """Why the call's arguments do not fit the function, as a clause; empty if they may."""
    taken, keywords = parameters_of(function), [x.arg for x in call.keywords]
    if not taken.has_double_star and (unknown := [x for x in keywords if x and x not in taken.names]):
        return f"it has no parameter `{unknown[0]}`"
    if any(isinstance(x, ast.Starred) for x in call.args):
        return ""
    if len(call.args) > len(taken.positional) and not taken.has_star:
        return f"it takes {len(taken.positional)} by position, not {len(call.args)}"
    filled = taken.positional[: len(call.args)]
    if twice := [x for x in filled if x in keywords]:
        return f"`{twice[0]}` is given twice"
    unfilled = [x for x in taken.names if x not in filled and x not in keywords]
    if None not in keywords and (missing := [x for x in unfilled if x in taken.required]):
        return f"`{missing[0]}` is not given"
    return ""


def unpacking_problem(call: ast.Call, statement: ast.AST, function: Function) -> str:
    """A clause if the statement unpacks the call's result, and no `return` gives that many values."""
    target = statement.targets[0] if isinstance(statement, ast.Assign) and statement.value is call else None
    unpacked = _length(target)
    returns = (x.value for x in statements(function, nested=False) if isinstance(x, ast.Return) and x.value)
    counts = {_length(x) for x in returns if not isinstance(x, ast.Constant)} if unpacked else set()
    if not counts or counts & {None, unpacked}:
        return ""
    return f"it returns {' or '.join(sorted(map(str, counts)))} values, and {unpacked} are unpacked"


def _length(node: ast.AST | None) -> int | None:
    """That of a tuple which is written out."""
    is_plain = isinstance(node, ast.Tuple) and not any(isinstance(x, ast.Starred) for x in node.elts)
    return len(vars(node)["elts"]) if is_plain else None
