"""Find the calls, returns and overrides that do not fit the definitions which they depend on, without types.

These rules go by names, so a misfit is only a suspicion. It counts when the same code had none before a move.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import tee
from typing import Literal, NamedTuple

from patchseries.languages.python.definitions import Class, Definitions
from patchseries.languages.python.edited import EditedFile
from patchseries.languages.python.names import FUNCTIONS, Import, bindings, imports, statements
from patchseries.languages.python.outline import is_elided
from patchseries.languages.python.signatures import (
    Function,
    argument_problem,
    called_name,
    has_decorator,
    last_name,
    override_problem,
    packing_problem,
    position_problem,
    result_problem,
    returned_counts,
)
from patchseries.model.patch.values import to_bytes

Rule = Literal["arguments", "position", "result", "packing", "returns", "single", "override", "uncalled", "abstract"]
Touches = Callable[[int, int], bool]
"""Whether to look at the code that spans these lines."""

_BUILT_IN_METHODS = {name for kind in (dict, list, set, str, bytes) for name in dir(kind)}


class Misfit(NamedTuple):
    rule: Rule
    name: str
    """The function, or for `abstract` the class."""
    path: str
    node: ast.expr | ast.stmt
    message: str
    is_by_name_alone: bool = False
    """Whether the call is on an object of unknown class, so that every method of the name was tried."""

    @property
    def is_call(self) -> bool:
        return isinstance(self.node, ast.Call)


def misfits_in(
    definitions: Definitions, path: str, module: ast.Module, touches: Touches, names: Container[str] | None = None
) -> Iterator[Misfit]:
    """The misfits in those lines of a file that `touches` selects. `names` keeps only those about some names."""
    imported = {found.bound_name: found for found in imports(module, path)}

    def selects(name: str, first: int, last: int | None) -> bool:
        return (names is None or name in names) and touches(first, last or first)

    pending: list[tuple[ast.AST, ast.AST, Class | None]] = [(module, module, None)]
    awaited: set[ast.AST] = set()
    while pending:
        node, parent, owner = pending.pop()
        if isinstance(node, ast.stmt) and not touches(node.lineno, node.end_lineno or node.lineno):
            continue
        if isinstance(node, ast.Call):
            first = parent.lineno if isinstance(parent, ast.Assign) else node.lineno
            if (name := called_name(node)) and selects(name, first, node.end_lineno):
                callees = _callees(definitions, path, imported, node, owner)
                yield from _call_misfits(node, parent, node in awaited, path, *callees)
        elif isinstance(node, ast.ClassDef):
            owner = Class(path, node)
            if selects(node.name, node.lineno, node.lineno):
                yield from _abstract_misfits(definitions, owner)
        elif isinstance(node, FUNCTIONS) and not is_elided(node):
            yield from _return_misfits(path, node, selects)
            if owner and owner.node is parent and selects(node.name, *_header_lines(node)):
                yield from _override_misfits(definitions, owner, node)
        if isinstance(node, ast.Await):
            awaited.add(node.value)
        else:
            parent = node
        pending += [(child, parent, owner) for child in ast.iter_child_nodes(node)]


def reshaped_functions(file: EditedFile) -> Iterator[tuple[str, range]]:
    """Upstream's functions and classes whose parameters, fields or returned tuples the patches change, and where."""
    for node in statements(file.module) if file.module else ():
        if isinstance(node, ast.ClassDef) and node.lineno not in file.added_lines:
            spans = [(x.lineno, x.end_lineno or 0) for x in node.body if isinstance(x, ast.AnnAssign)]
            spans += [_header_lines(x) for x in node.body if isinstance(x, FUNCTIONS) and x.name == "__init__"]
            yield from ((node.name, range(a, b + 1)) for a, b in spans if file.touches(a, b))
        if isinstance(node, FUNCTIONS) and not is_elided(node) and not node.name.startswith("__"):
            spans = [_header_lines(node), *((x.lineno, x.end_lineno or 0) for x, n in returned_counts(node) if n)]
            if node.lineno not in file.added_lines or b"def %s(" % to_bytes(node.name) in file.upstream:
                yield from ((node.name, range(a, b + 1)) for a, b in spans if file.touches(a, b))


def _call_misfits(
    call: ast.Call,
    user: ast.AST,
    is_awaited: bool,
    path: str,
    callees: Iterable[Function | None],
    is_by_name_alone: bool,
) -> Iterator[Misfit]:
    name = called_name(call)
    problems: dict[Rule, Callable[[Function], str]] = {
        "arguments": lambda function: argument_problem(call, function),
        "position": lambda function: position_problem(call, function),
        "result": lambda function: result_problem(user, function, is_awaited),
        "packing": lambda function: packing_problem(user, function),
    }
    for (rule, problem), functions in zip(problems.items(), tee(callees, len(problems)), strict=True):
        if said := _problem_with_all(functions, problem):
            yield Misfit(rule, name, path, call, f"The call does not fit `{name}`: {said}", is_by_name_alone)
            return


def _problem_with_all(functions: Iterable[Function | None], problem: Callable[[Function], str]) -> str:
    """The problem with the first function, unless some function has none."""
    said = []
    for function in functions:
        said.append(problem(function) if function else "")
        if not said[-1]:
            return ""
    return said[0] if said else ""


def _callees(
    definitions: Definitions, path: str, imported: Mapping[str, Import], call: ast.Call, owner: Class | None
) -> tuple[Iterable[Function | None], bool]:
    """The functions that a call may reach, and whether they were chosen by nothing but their name."""
    name = called_name(call)
    if (name.startswith("__") and name.endswith("__")) or name in _BUILT_IN_METHODS:
        return [], False
    if isinstance(call.func, ast.Subscript) and not isinstance(call.func.value, ast.Name):
        return [], False
    if not isinstance(call.func, ast.Attribute):
        origin = imported.get(name)
        return definitions.functions(path, name, origin) or definitions.constructors(path, name, origin), False
    receiver = ast.unparse(call.func.value)
    if owner and receiver in ("self", "cls", "super()"):
        member = definitions.member(owner, name, inherited=receiver == "super()")
        if member or receiver == "super()":
            return [member if isinstance(member, FUNCTIONS) else None], False
    passes_self = bool(call.args) and last_name(call.args[0]) in ("self", "cls") and receiver[:1].isupper()
    if passes_self or definitions.is_foreign(imported.get(re.split(r"\W", receiver)[0])):
        return [], False
    return definitions.methods(name), True


def _return_misfits(path: str, function: Function, selects: Callable[[str, int, int | None], bool]) -> Iterator[Misfit]:
    name, returns = function.name, list(returned_counts(function))
    own = {count for node, count in returns if selects(name, node.lineno, node.end_lineno)}
    others = {count for node, count in returns if not selects(name, node.lineno, node.end_lineno)}
    if any(own) and len(counts := sorted(filter(None, own | others))) > 1:
        message = f"`{name}` returns {' and '.join(map(str, counts))} values in different places"
        yield Misfit("returns", name, path, function, message)
    elif None in own and others and None not in others:
        yield Misfit("single", name, path, function, f"`{name}` now returns a tuple, but for the patch's `return`")


def _override_misfits(definitions: Definitions, owner: Class, method: Function) -> Iterator[Misfit]:
    name, title = method.name, f"`{owner.node.name}.{method.name}`"
    if not owner.node.bases or (name.startswith("__") and name != "__call__"):
        return

    def is_in_any_file(pattern: bytes) -> bool:
        return any(re.search(pattern, data) for data in definitions.texts.values() if to_bytes(name) in data)

    def is_passed_by_name(parameter: str) -> bool:
        arguments = rb"(?:[^()]|\([^()]*\))*?"
        return is_in_any_file(rb"\.%s\(%s\b%s ?=[^=]" % (to_bytes(name), arguments, to_bytes(parameter)))

    base = definitions.member(owner, name, inherited=True)
    if isinstance(base, FUNCTIONS) and (said := override_problem(method, base, is_passed_by_name)):
        yield Misfit("override", name, owner.path, method, f"{title} does not fit the method that it overrides: {said}")
    elif not base and not is_in_any_file(rb"""%s\b(?<=[."']%s)""" % (to_bytes(name), to_bytes(name))):
        yield Misfit("uncalled", name, owner.path, method, f"{title} overrides nothing, and nothing calls it")


def _abstract_misfits(definitions: Definitions, owner: Class) -> Iterator[Misfit]:
    lineage = [node for _, node in definitions.lineage(owner)]
    bases = (x for node in lineage for x in (*node.bases, *(keyword.value for keyword in node.keywords)))
    if any(last_name(x) in ("ABC", "ABCMeta") for x in bases):
        members = {name: member for node in reversed(lineage) for name, member in bindings(node).items()}
        if missing := [f"`{name}`" for name, member in members.items() if has_decorator(member, "abstractmethod")]:
            message = f"`{owner.node.name}` does not implement the abstract {', '.join(missing)}"
            yield Misfit("abstract", owner.node.name, owner.path, owner.node, message)


def _header_lines(function: Function) -> tuple[int, int]:
    ends = (getattr(node, "end_lineno", 0) for node in ast.walk(function.args))
    # One more, where a parameter has a line of its own, so that taking away the last one counts.
    last = max(function.lineno, *ends)
    return function.lineno, last + (last > function.lineno and last + 1 < function.body[0].lineno)
