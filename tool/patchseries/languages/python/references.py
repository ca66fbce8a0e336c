"""Say what a finding of the type checker is about, in terms that compare equal between two releases."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal, NamedTuple

from patchseries.languages.python.edited import EditedFile
from patchseries.languages.python.names import FUNCTIONS, imports, statements
from patchseries.languages.python.type_only import never_run
from patchseries.model.patch.values import to_text

ReferenceKind = Literal["import", "attribute", "keyword", "call", "override", "name", "other"]

_KIND_OF_RULE: dict[str, ReferenceKind] = {
    "import-not-found": "import",
    "missing-module-member": "import",
    "missing-attribute": "attribute",
    "unknown-argument": "keyword",
    "positional-only-parameter-as-kwarg": "keyword",
    "missing-argument": "call",
    "too-many-positional-arguments": "call",
    "parameter-already-assigned": "call",
    "missing-slot": "attribute",
    "abstract-class-instantiation": "call",
    "incompatible-method-override": "override",
    "unresolved-reference": "name",
}
_ANY_ERROR = {"Exception", "BaseException"}
_GUARDING_ERRORS = {
    "import": {"ImportError", "ModuleNotFoundError", *_ANY_ERROR},
    "attribute": {"AttributeError"},
    "keyword": {"TypeError"},
    "call": {"TypeError"},
}
_GUARDING_TEST = re.compile(r"\b(find_spec|hasattr)\b|(?<![a-z])version|Version|(?<![A-Z])VERSION")
_OWN_STATE = re.compile(r"\bhasattr\(self\b|\bself(\.\w+)+")
"""A test of the object's own data, such as `self.weight_version`, says nothing about what is installed."""


class Diagnostic(NamedTuple):
    """One diagnostic of the type checker. Lines and columns count from 1, and columns count characters."""

    rule: str
    message: str
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def kind(self) -> ReferenceKind:
        is_read_only = self.rule == "invalid-assignment" and "read-only property" in self.message
        return "attribute" if is_read_only else _KIND_OF_RULE.get(self.rule, "other")

    @property
    def is_about_call(self) -> bool:
        return self.kind in ("call", "keyword")


class Reference(NamedTuple):
    """A use of a name. Two that are equal are the same use, wherever they stand."""

    kind: ReferenceKind
    name: str
    """The imported name, attribute, keyword or called function; empty when a module itself is missing."""
    owner: str = ""
    """The module of an import, the expression before an attribute's dot, or the function that takes a keyword."""

    @property
    def word(self) -> str:
        """Text that any line or call which makes this reference has."""
        return self.name or self.owner.rpartition(".")[2]


class Suspect(NamedTuple):
    """A reference that may fail, at its place in a file. It becomes a `Finding` if the patches answer for it."""

    reference: Reference
    message: str
    path: str
    lines: range
    span: range
    """The lines of the whole call or import that it is a part of."""
    guarded: bool = False
    """Whether the code around it allows for its failure, or it never runs."""
    patch: str = ""


def suspect_at(finding: Diagnostic, module: ast.Module | None, lines: list[bytes], path: str) -> Suspect:
    """The reference that a diagnostic points at. Without a syntax tree, the text at its place has to name it."""
    start, end = _offset(lines, finding.line, finding.column), _offset(lines, finding.end_line, finding.end_column)
    around = _nodes_around(module, start, end) if module else []
    kind, node, own = finding.kind, around[-1] if around else None, range(finding.line, finding.end_line + 1)

    def suspect(reference: Reference, span: range = own) -> Suspect:
        return Suspect(reference, finding.message, path, own, span, is_guarded(reference, around))

    calls = [x for x in around if isinstance(x, ast.Call)]
    if finding.rule == "too-many-positional-arguments" and isinstance(node, ast.Call):
        calls = calls[:-1] or calls  # it points at an argument, which is itself a call
    for found in imports(module, path) if module and kind == "import" else ():
        if found.statement in around and (found.alias is node or found.statement is node):
            name = found.name if found.alias is node else ""
            return suspect(Reference(kind, name, found.module), lines_of(found.statement))
    if kind == "attribute" and (attributes := [x for x in around if isinstance(x, ast.Attribute)]):
        return suspect(Reference(kind, attributes[-1].attr, ast.unparse(attributes[-1].value)))
    if kind == "override" and isinstance(node, FUNCTIONS):
        return suspect(Reference(kind, node.name))
    if finding.is_about_call and calls:
        callee = re.split(r"\W", ast.unparse(calls[-1].func))[-1]
        keyword = node.arg if kind == "keyword" and isinstance(node, ast.keyword) else None
        return suspect(Reference(kind, keyword, callee) if keyword else Reference("call", callee), lines_of(calls[-1]))
    text = to_text(b"".join(lines[finding.line - 1 : finding.line]))[finding.column - 1 :]
    text = text[: finding.end_column - finding.column] if finding.line == finding.end_line else text.rstrip()
    if kind == "attribute":
        owner, _, name = text.rpartition(".")
        return suspect(Reference(kind, name, owner))
    return suspect(Reference(kind, text) if kind == "name" else Reference("other", text, finding.rule))


def uses_in(file: EditedFile, path: str, packages: set[str]) -> Iterator[tuple[ast.AST, ast.Attribute | ast.Call]]:
    """Each attribute and call in a statement that the patches touch, after that statement.

    Those that begin with an import from outside `packages` are left out.
    """
    if not file.module:
        return
    foreign = {x.bound_name for x in imports(file.module, path) if x.module.partition(".")[0] not in packages}
    for statement in statements(file.module):
        if hasattr(statement, "lineno") and file.touches(lines_of(statement)):
            parts = (x for x in ast.iter_child_nodes(statement) if not isinstance(x, ast.stmt | ast.ExceptHandler))
            for node in (x for part in parts for x in ast.walk(part) if isinstance(x, ast.Attribute | ast.Call)):
                root: ast.expr = node
                while isinstance(root, ast.Attribute | ast.Subscript | ast.Call):
                    root = root.func if isinstance(root, ast.Call) else root.value
                if getattr(root, "id", "") not in foreign:
                    yield statement, node


def lines_of(node: ast.AST) -> range:
    return range(_start(node)[0], _end(node)[0] + 1)


def nodes_around(module: ast.Module, node: ast.expr | ast.stmt) -> list[ast.AST]:
    """The nodes from the module down to `node`."""
    return _nodes_around(module, _start(node), _end(node))


def is_guarded(reference: Reference, around: list[ast.AST]) -> bool:
    """Whether the nodes around a reference (outermost first) catch its failure, test for it, or never run it."""
    errors = _GUARDING_ERRORS.get(reference.kind, set())
    for node, child in reversed([*pairwise(around)]):
        if child in never_run(node):
            return True
        if isinstance(node, ast.If) and reference.kind == "import" and _tests_the_release(node):
            return True
        if isinstance(node, ast.Try) and child in node.body and any(_catches(x, errors) for x in node.handlers):
            return True
        if isinstance(node, ast.ExceptHandler) and _catches(node, errors - _ANY_ERROR):
            return True  # a fallback for other releases
        if isinstance(node, ast.With) and any("suppress" in (said := _words(x)) and said & errors for x in node.items):
            return True
        if isinstance(node, FUNCTIONS):
            errors = set()  # a `try` around a definition does not cover the calls of it
    if reference.kind != "attribute" or not around:
        return False
    scope = next((node for node in around if isinstance(node, FUNCTIONS)), around[:2][-1])
    return any(
        ast.unparse(call.func) in ("hasattr", "getattr") and ast.unparse(call.args[1]) == repr(reference.name)
        for call in ast.walk(scope)
        if isinstance(call, ast.Call) and len(call.args) > 1
    )


def _tests_the_release(statement: ast.If) -> bool:
    return bool(_GUARDING_TEST.search(_OWN_STATE.sub("", ast.unparse(statement.test))))


def _catches(handler: ast.ExceptHandler, errors: set[str]) -> bool:
    """Whether the handler takes one of these errors, and lets the program go on."""
    taken = _words(handler.type) if handler.type else _ANY_ERROR
    return bool(errors & taken) and not isinstance(handler.body[-1], ast.Raise)


def _words(node: ast.AST) -> set[str]:
    return set(re.findall(r"\w+", ast.unparse(node)))


def _offset(lines: list[bytes], line: int, column: int) -> tuple[int, int]:
    """A position as `ast` gives it: the line, and the number of bytes before the column."""
    text = b"".join(lines[line - 1 : line]).decode("utf-8-sig", "replace")
    return line, len(text[: column - 1].encode())


def _nodes_around(node: ast.AST, start: tuple[int, int], end: tuple[int, int]) -> list[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if hasattr(child, "lineno"):
            if _start(child) <= start and end <= _end(child):
                return [node, *_nodes_around(child, start, end)]
        elif len(inner := _nodes_around(child, start, end)) > 1:
            return [node, *inner]
    return [node]


def _start(node: ast.AST) -> tuple[int, int]:
    first = vars([*getattr(node, "decorator_list", ()), node][0])
    return first["lineno"], first["col_offset"]


def _end(node: ast.AST) -> tuple[int, int]:
    return vars(node)["end_lineno"], vars(node)["end_col_offset"]
