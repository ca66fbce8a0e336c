"""Run the code of a vendored tree, whose packages would need a GPU and compiled modules to import.

A module is not run from top to bottom. When code uses one of its names, the statements that bind that name run,
import statements included, and nothing else does. So a missing or misspelt import fails as it would in the package,
and a test replaces only what it names.
"""

import __future__

import ast
import builtins
import functools
import os
from importlib import import_module
from importlib.util import resolve_name
from typing import ClassVar  # noqa: F401  dataclasses look it up here, in what they take for their module

import pytest


def require(module):
    """Import an optional extra. CI has them all, so there a missing one is a failure."""
    return import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


class Replacing:
    """An object, such as an installed module, with some attributes replaced."""

    def __init__(self, original, /, **replaced):
        vars(self).update(replaced, _original=original)

    def __getattr__(self, name):
        return getattr(self._original, name)


class Upstream:
    """The packages of some vendored trees. `upstream["a.b"]` is the module a.b.

    `stand_ins` maps the dotted name of a module, or of a name that a module has, to its replacement.
    """

    def __init__(self, *trees, stand_ins=None):
        self.trees, self.stand_ins, self._modules = trees, stand_ins or {}, {}

    def source(self, name):
        """The file of a module, or the folder of a namespace package. None if the trees have neither."""
        stem = name.replace(".", "/")
        paths = (tree / path for tree in self.trees for path in (f"{stem}/__init__.py", f"{stem}.py", stem))
        return next((path for path in paths if path.exists()), None)

    def provides(self, module, name=None):
        """Whether the module has this name, found without running any of the trees' code. A missing module raises."""
        found = self[module]
        if name is None or self.source(f"{module}.{name}"):
            return True
        if not isinstance(found, _Module):
            return hasattr(found, name)
        stars = (
            found._import(star.module, fromlist=["*"], level=star.level) for star in found._statements.get("*", [])
        )
        return name in found._statements or any(self.provides(star.__name__, name) for star in stars)

    def __getitem__(self, name):
        if name in self.stand_ins:
            if self.stand_ins[name] is None:
                raise ModuleNotFoundError(f"No module named {name!r}")
            return self.stand_ins[name]
        if name not in self._modules:
            if source := self.source(name):
                self._modules[name] = _Module(self, name, source)
            elif self.source(name.partition(".")[0]):
                raise ModuleNotFoundError(f"No module named {name!r}")
            else:
                return import_module(name)
        return self._modules[name]


@functools.cache
def _statements_by_name(path):
    """Maps each name that a file binds at its top level to the statements that bind it."""
    statements = {}
    for statement in ast.parse(path.read_bytes()).body if path.is_file() else []:
        parts = [statement]
        if isinstance(statement, ast.Import | ast.ImportFrom):
            parts = [type(statement)(**vars(statement) | {"names": [alias]}) for alias in statement.names]
        for part in parts:
            for name in set(_bound_names(part)):
                statements.setdefault(name, []).append(part)
    return statements


def _bound_names(node):
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _globals_of_kernels(statement):
    """Triton reads a kernel's globals straight from their dict, so these must be there before it looks."""
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef) and any("triton.jit" in ast.unparse(d) for d in node.decorator_list):
            yield from (inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name))


@functools.cache
def _compiled(statement, path):
    """A statement's code, and the names that its Triton kernels use."""
    code = compile(ast.Module([statement], []), path, "exec", __future__.annotations.compiler_flag)
    return code, set(_globals_of_kernels(statement))


class _Builtins(dict):
    """Python looks here for a global that is not yet defined, which is the moment to define it."""

    def __init__(self, module, defined):
        super().__init__({name: value for name, value in vars(builtins).items() if name not in defined})
        self["__import__"], self.module = module._import, module

    def __missing__(self, name):
        self.module._define(name)
        return self.module._globals[name]


class _Module:
    def __init__(self, upstream, name, path):
        statements = _statements_by_name(path)
        vars(self).update(
            __name__=name,
            _upstream=upstream,
            _path=path,
            _package=name if path.is_dir() or path.name == "__init__.py" else name.rpartition(".")[0],
            _statements=statements,
            _started=set(),
            _globals={"__name__": __name__, "__file__": str(path), "__builtins__": _Builtins(self, statements)},
        )

    def __setattr__(self, name, value):
        self._globals[name] = value

    def __getattr__(self, name):
        self._define(name)
        if name in self._globals:
            return self._globals[name]
        if self._upstream.source(f"{self.__name__}.{name}"):
            return self._upstream[f"{self.__name__}.{name}"]
        self._define("__getattr__")
        if "__getattr__" in self._globals:
            return self._globals["__getattr__"](name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def _define(self, name):
        dotted = f"{self.__name__}.{name}"
        if name in self._globals:
            return
        if name not in self._statements:
            for star in self._statements.get("*", []):
                source = self._import(star.module, fromlist=["*"], level=star.level)
                if hasattr(source, name):
                    self._globals[name] = getattr(source, name)
        elif dotted in self._upstream.stand_ins:
            self._globals[name] = self._upstream.stand_ins[dotted]
        else:
            for statement in self._statements[name]:
                self._run(statement)

    def _run(self, statement):
        if statement in self._started:
            return
        self._started.add(statement)
        code, kernel_globals = _compiled(statement, self._path)
        try:
            exec(code, self._globals)
        except BaseException:
            self._started.remove(statement)
            raise
        for name in kernel_globals:
            self._define(name)

    def _import(self, name, globals=None, locals=None, fromlist=(), level=0):
        name = resolve_name("." * level + (name or ""), self._package)
        module = self._upstream[name]
        return module if fromlist else self._upstream[name.partition(".")[0]]
