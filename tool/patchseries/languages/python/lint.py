"""What a patch can break in a Python file even though it applies."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from patchseries.languages.python.edited import EditedFile, compile_error, edited_file, parse, whole_module
from patchseries.languages.python.names import statements
from patchseries.languages.python.signatures import last_name
from patchseries.languages.python.type_only import type_only_uses
from patchseries.model.finding import Finding, Place
from patchseries.model.patch.values import File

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


def fault(what: str, path: str, line: int, detail: str = "") -> Finding:
    """`what` is free of line numbers, so that it compares equal across versions of the file."""
    return Finding("broken-code", what, Place(path=path, line=line), "error", detail=detail)


def gained_faults(path: str, before: File | None, after: File | None) -> list[Finding]:
    """The syntax errors, undefined names and misordered fields that `after` has and upstream's `before` has not."""
    if not after or not path.endswith((".py", ".pyi")):
        return []
    return _gained_faults(path, edited_file(before.data if before else b"", after.data))


def is_too_new(file: EditedFile) -> bool:
    """Whether upstream's own syntax keeps this Python from reading the parts of the file that the patches affect."""
    return file.module is None and file.upstream_module is None


@lru_cache(maxsize=1024)
def _gained_faults(path: str, file: EditedFile) -> list[Finding]:
    if file.module is None:
        if is_too_new(file) or not isinstance(error := parse(file.patched), SyntaxError):
            return []
        return [fault("no longer parses", path, error.lineno or 1, error.msg)]
    if not _faults(file.module, path):
        return []
    # The two outlines may keep different functions, so faults are counted in the whole files where those parse.
    ours, theirs = whole_module(file.patched), whole_module(file.upstream)
    if not ours or not theirs:
        ours, theirs = file.module, file.upstream_module
    faults, inherited = _faults(ours, path), _faults(theirs, path) if theirs else []
    gained = Counter(x.message for x in faults) - Counter(x.message for x in inherited)
    return [x for x in faults if gained[x.message]]


def _faults(module: ast.Module, path: str) -> list[Finding]:
    faults = [fault(what, path, line) for what, line in _flaws(module, path)]
    # What only the compiler refuses, such as `await` in a function that is no longer async. Nothing is run.
    if not faults and (error := compile_error(module)):
        return [fault(error.msg, path, error.lineno or 1)]
    return faults


def _flaws(module: ast.Module, path: str) -> Iterator[tuple[str, int]]:
    from pyflakes.checker import Checker

    for message in Checker(module, path).messages:
        if (kind := type(message).__name__) == "UndefinedLocal":
            yield f"undefined name {message.message_args[0]!r} (assigned later)", message.lineno
        elif kind in _FATAL:
            yield message.message % message.message_args, message.lineno
    yield from ((f"{x.id!r} is imported only under TYPE_CHECKING", x.lineno) for x in type_only_uses(module))
    # Two clean merges can give a keyword argument twice, and pyflakes does not look for that.
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call) and len(node.keywords) > 1):
        names = Counter(keyword.arg for keyword in call.keywords if keyword.arg)
        yield from ((f"keyword argument {name!r} is repeated", call.lineno) for name in names if names[name] > 1)
    yield from (x for node in statements(module) if isinstance(node, ast.ClassDef) for x in _field_faults(node))


def _field_faults(definition: ast.ClassDef) -> Iterator[tuple[str, int]]:
    """A record class cannot be created if a field without a default follows one with a default."""
    header = " ".join(map(ast.unparse, [*definition.decorator_list, *definition.bases, *definition.keywords]))
    if not re.search(r"\b(dataclass|NamedTuple|Struct)\b", header) or re.search("kw_only|init=False", header):
        return
    # A field that a base class has keeps its place and its default there.
    if re.search(r"\bdataclass\b", header) and definition.bases:
        return
    follows_default = False
    for field in definition.body:
        if isinstance(field, ast.AnnAssign):
            text, name = ast.unparse(field), ast.unparse(field.target)
            if "KW_ONLY" in text:
                return
            if re.search(r"ClassVar|kw_only|init=False", text):
                continue
            is_described = isinstance(field.value, ast.Call) and last_name(field.value.func) == "field"
            if field.value and (not is_described or re.search(r"\bdefault(_factory)?=", text)):
                follows_default = True
            elif follows_default:
                yield f"the field {name!r} has no default", field.lineno
