"""Compare a function's parameters and results with how it is called, unpacked and overridden."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from patchseries.languages.python.names import statements

Function = ast.FunctionDef | ast.AsyncFunctionDef

_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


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


def called_name(call: ast.Call) -> str:
    """The last name of what is called. A Triton kernel is launched as `name[grid](...)`."""
    return last_name(call.func.value if isinstance(call.func, ast.Subscript) else call.func)


def has_decorator(function: ast.AST, *names: str) -> bool:
    return any(last_name(getattr(x, "func", x)) in names for x in getattr(function, "decorator_list", ()))


def is_property(function: Function) -> bool:
    return has_decorator(function, "property", "cached_property", "setter", "deleter")


def argument_problem(call: ast.Call, function: Function) -> str:
    """Why the call's arguments do not fit the function, as a clause; empty if they may."""
    if is_property(function):
        return "it is a property"
    taken, keywords = parameters_of(function), [x.arg for x in call.keywords]
    if isinstance(call.func, ast.Subscript):
        keywords = [x for x in keywords if x not in _LAUNCH_OPTIONS or x in taken.names]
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


def position_problem(call: ast.Call, function: Function) -> str:
    """A clause if an argument is named like one parameter, and its position gives it to another."""
    taken, given = parameters_of(function), [last_name(x) for x in call.args]
    if any(isinstance(x, ast.Starred) for x in call.args):
        return ""
    pairs = list(zip(given, taken.positional, strict=False))
    rightly_given = {x.arg for x in call.keywords} | {x for x, y in pairs if x == y}
    for name, parameter in pairs:
        if name in taken.names and name not in rightly_given:
            return f"its position passes `{name}` as `{parameter}`"
    return ""


def result_problem(user: ast.AST, function: Function, is_awaited: bool) -> str:
    """Why `user`, the node around a call, cannot use what the function returns; empty if it may."""
    targets = user.targets if isinstance(user, ast.Assign) else []
    unpacked = next((x.elts for x in targets if isinstance(x, ast.Tuple | ast.List)), None)
    is_async = isinstance(function, ast.AsyncFunctionDef)
    if is_async and not is_awaited and isinstance(user, ast.Expr | ast.Assign | ast.If):
        return "it is async, and is not awaited"
    if is_awaited and not is_async and not function.decorator_list:
        return "it is awaited, and is not async"
    counts = {count for _, count in returned_counts(function)}
    if unpacked and counts and None not in counts:
        has_star = any(isinstance(x, ast.Starred) for x in unpacked)
        if not any(count and (count >= len(unpacked) - 1 if has_star else count == len(unpacked)) for count in counts):
            return f"it returns {' or '.join(sorted(map(str, counts)))} values, and {len(unpacked)} are unpacked"
    return ""


def packing_problem(user: ast.AST, function: Function) -> str:
    """A clause if one variable takes the result of a function that always returns a tuple."""
    counts = {count for _, count in returned_counts(function)}
    is_whole = isinstance(user, ast.Assign) and bool(last_name(user.targets[0]))
    return "it now returns a tuple, which is not unpacked" if is_whole and counts and None not in counts else ""


def returned_counts(function: Function) -> Iterator[tuple[ast.Return, int | None]]:
    """Each `return` of something other than None, with the length of the tuple if it writes one out."""
    for node in statements(function, nested=False):
        if isinstance(node, ast.Return) and node.value and getattr(node.value, "value", ...) is not None:
            items = node.value.elts if isinstance(node.value, ast.Tuple) else []
            yield node, None if not items or any(isinstance(x, ast.Starred) for x in items) else len(items)


def override_problem(override: Function, base: Function, is_passed_by_name: Callable[[str], bool]) -> str:
    """Why a call that is written for the base method would fail on the override; empty if none would.

    A parameter may have another name in the override, unless `is_passed_by_name` says that a caller uses the name.
    """
    if is_property(override) != is_property(base):
        return "only one of them is a property"
    if is_property(base):
        return ""
    if type(override) is not type(base):
        return "only one of them is async"
    own, inherited = parameters_of(override), parameters_of(base)
    pairs = list(zip(inherited.positional, own.positional, strict=False))
    renamed = {x: y for x, y in pairs if x not in own.names and y not in inherited.names}
    for name in inherited.names:
        if name in renamed and not is_passed_by_name(name):
            continue
        if name not in own.names and not (own.has_double_star or (own.has_star and name in inherited.positional)):
            return f"it does not take `{name}`"
        if name in own.required - inherited.required:
            return f"it requires `{name}`, which the base does not"
    if moved := [x for x, y in pairs if x != y and x not in renamed]:
        return f"it has another parameter in the place of `{moved[0]}`"
    if extra := sorted(own.required - {*inherited.names, *renamed.values()}):
        return f"it requires `{extra[0]}`, which the base does not have"
    if inherited.has_double_star > own.has_double_star or inherited.has_star > own.has_star:
        return "it does not take any further arguments, as the base does"
    return ""
