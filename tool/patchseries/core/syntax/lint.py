"""What a patch can break in a Python file even though it applies."""

from __future__ import annotations

import ast
import warnings
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from patchseries.core.patch.model import File

_FATAL = frozenset(
    (
        "BreakOutsideLoop",
        "ContinueOutsideLoop",
        "DuplicateArgument",
        "LateFutureImport",
        "ReturnOutsideFunction",
        "UndefinedLocal",
        "UndefinedName",
        "YieldOutsideFunction",
    )
)
_NO_PARSE = "no longer parses"


class Fault(NamedTuple):
    what: str
    """Free of line numbers, so that it compares equal across versions of the file."""
    line: int
    detail: str = ""

    def __str__(self) -> str:
        return f"line {self.line}: {self.what}{self.detail}"


def gained_faults(path: str, before: File | None, after: File | None) -> list[Fault]:
    if not after or not path.endswith((".py", ".pyi")) or not (faults := _faults(after.data, path)):
        return []
    inherited = Counter(fault.what for fault in _faults(before.data, path)) if before else Counter()
    if inherited[_NO_PARSE]:
        return []  # upstream's syntax is newer than this Python, so there is nothing to compare with
    gained = Counter(fault.what for fault in faults) - inherited
    return [fault for fault in faults if gained[fault.what]]


@lru_cache(maxsize=4)
def parsed(data: bytes) -> ast.Module | Fault:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(data)
    except (SyntaxError, ValueError) as error:
        return Fault(_NO_PARSE, getattr(error, "lineno", 0) or 1, f" ({error.args[0]})")


@lru_cache(maxsize=64)
def _faults(data: bytes, path: str) -> list[Fault]:
    from pyflakes.checker import Checker

    module = parsed(data)
    if isinstance(module, Fault):
        return [module]
    faults = []
    for message in Checker(module, path).messages:
        if (kind := type(message).__name__) == "UndefinedLocal":
            faults.append(Fault(f"undefined name {message.message_args[0]!r} (assigned later)", message.lineno))
        elif kind in _FATAL:
            faults.append(Fault(message.message % message.message_args, message.lineno))
    # Only the compiler sees a keyword argument given twice, which two clean merges can make.
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call) and len(node.keywords) > 1):
        names = Counter(keyword.arg for keyword in call.keywords if keyword.arg)
        faults += [Fault(f"keyword argument {name!r} is repeated", call.lineno) for name in names if names[name] > 1]
    return faults
