"""Find functions and base classes by their names alone, for code whose types the type checker cannot tell."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from patchseries.languages.python.edited import parse, parse_outline
from patchseries.languages.python.names import FUNCTIONS, Import, bindings, imports, module_name
from patchseries.languages.python.outline import is_elided
from patchseries.languages.python.signatures import Function, has_decorator, last_name
from patchseries.model.patch.values import to_bytes, to_text

_UNREADABLE = ast.Pass()
"""Stands for a member that is there, but whose text could not be parsed by itself."""


class Class(NamedTuple):
    path: str
    node: ast.ClassDef
    """Its methods may be reduced to their names."""


class Definitions:
    """The functions and classes of a set of Python files. Only what is asked for is parsed."""

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.texts = texts

    def paths_defining(self, name: str) -> list[str]:
        return self._paths_by_name.get(to_bytes(name), [])

    def methods(self, name: str) -> Iterator[Function | None]:
        """Every function of this name that may follow a dot. None stands for one that could not be read."""
        return (x for path in self.paths_defining(name) for x in _functions(self.texts[path], name).values())

    def functions(self, path: str, name: str, imported: Import | None) -> list[Function | None]:
        """The top-level functions that a name in this file may stand for. `imported` is its import, if it has one."""
        name, paths = self._homes(path, name, imported)
        return [x for home in paths for x in _functions(self.texts[home], name, top_level=True).values()]

    def constructors(self, path: str, name: str, imported: Import | None) -> list[Function | None]:
        """Like `functions`, for a name that stands for a class: its `__init__`, or what its fields make of that."""

        def constructor(owner: Class) -> Function | None:
            if "__init__" not in bindings(owner.node) and has_decorator(owner.node, "dataclass"):
                return _made_from_fields(self.lineage(owner))
            found = self.member(owner, "__init__")
            return found if isinstance(found, FUNCTIONS) else None

        return list(map(constructor, self._classes(*self._homes(path, name, imported))))

    def classes_named(self, name: str, likely_path: str) -> list[Class]:
        """The top-level class of this name in the likely file, or else those in all others."""
        paths = self.paths_defining(name)
        return self._classes(name, [likely_path] if likely_path in paths else paths)

    def is_foreign(self, imported: Import | None) -> bool:
        """Whether this is an import from a package that is not among these files."""
        return bool(imported and imported.module.partition(".")[0] not in self._packages)

    def lineage(self, start: Class) -> list[Class]:
        """The class and those of its ancestors that are in these files, each before its own bases."""
        return list(reversed(dict.fromkeys(reversed([*self._with_ancestors(start, ())]))))

    def with_descendants(self, start: Class) -> list[Class]:
        """The class, and each that names it or one of its descendants as a base."""
        family = [start]
        for _, node in family:
            name = to_bytes(node.name)
            header = re.compile(rb"class (\w+)\([^)]*\b%s\b" % re.escape(name))
            for path, data in self.texts.items():
                for title in header.findall(data) if name in data else ():
                    family += [x for x in self._classes(to_text(title), [path]) if x not in family]
        return family

    def member(self, owner: Class, name: str, *, inherited: bool = False) -> ast.AST | None:
        """What the class's body, or else the nearest ancestor's, binds to the name. `inherited` skips its own."""
        is_own = not inherited and name in bindings(owner.node)
        for path, node in [owner] if is_own else self.lineage(owner)[1:]:
            found = bindings(node).get(name)
            if isinstance(found, FUNCTIONS) and is_elided(found):
                return _functions(self.texts[path], name).get(found.lineno) or _UNREADABLE
            if found:
                return found
        return None

    def _with_ancestors(self, current: Class, below: tuple[Class, ...]) -> Iterator[Class]:
        yield current
        for base in current.node.bases:
            base = base.value if isinstance(base, ast.Subscript) else base
            imported = _imports_by_name(self.texts[current.path], current.path).get(ast.unparse(base).partition(".")[0])
            if isinstance(base, ast.Attribute) and not self.is_foreign(imported):
                found = self._classes(base.attr, [x for x in self.paths_defining(base.attr) if x != current.path])
            else:
                found = self._classes(*self._homes(current.path, last_name(base), imported))
            if len(found) == 1 and found[0] not in below:
                yield from self._with_ancestors(found[0], (*below, current))

    def _classes(self, name: str, paths: list[str]) -> list[Class]:
        found = ((home, bindings(module).get(name)) for home in paths if (module := _skeleton(self.texts[home])))
        return [Class(home, node) for home, node in found if isinstance(node, ast.ClassDef)]

    def _homes(self, path: str, name: str, imported: Import | None) -> tuple[str, list[str]]:
        """A name as it is defined, and the files that may be the one to define it for the file at `path`."""
        if not imported:
            return name, [path]
        paths = [] if self.is_foreign(imported) else self.paths_defining(imported.name)
        return imported.name, [x for x in paths if module_name(x) == imported.module] or paths

    @cached_property
    def _paths_by_name(self) -> dict[bytes, list[str]]:
        paths: dict[bytes, list[str]] = {}
        for path, data in self.texts.items():
            for name in _defined_names(data):
                paths.setdefault(name, []).append(path)
        return paths

    @cached_property
    def _packages(self) -> set[str]:
        return {path.partition("/")[0].partition(".")[0] for path in self.texts}


def _made_from_fields(lineage: list[Class]) -> Function | None:
    """A function that takes a dataclass's fields in their order. Which are required is left to the type checker."""
    records = [x.node for x in reversed(lineage) if has_decorator(x.node, "dataclass")]
    records = [x for x in records if "kw_only=True" not in " ".join(map(ast.unparse, x.decorator_list))]
    fields = (x for node in records for x in node.body if isinstance(x, ast.AnnAssign))
    names = (last_name(x.target) for x in fields if not re.search("ClassVar|kw_only=True|init=False", ast.unparse(x)))
    module = parse(to_bytes(f"def f({''.join(f'{name}=0, ' for name in dict.fromkeys(names))}*_a, **_k): ..."))
    return module.body[0] if isinstance(module, ast.Module) and isinstance(module.body[0], FUNCTIONS) else None


@lru_cache(maxsize=256)
def _skeleton(data: bytes) -> ast.Module | None:
    """The file with each function reduced to its name."""
    return parse_outline(data, lambda start, end: data[start:end].lstrip().startswith(b"class"))


@lru_cache(maxsize=256)
def _imports_by_name(data: bytes, path: str) -> dict[str, Import]:
    module = _skeleton(data)
    return {found.bound_name: found for found in imports(module, path)} if module else {}


@lru_cache(maxsize=16384)
def _defined_names(data: bytes) -> set[bytes]:
    return {*re.findall(rb"def (\w+)", data), *re.findall(rb"class (\w+)", data)}


@lru_cache(maxsize=1024)
def _functions(data: bytes, name: str, *, top_level: bool = False) -> dict[int, Function | None]:
    """By line, the functions of this name. Each is cut out by its indentation, which is quicker than parsing all."""
    found: dict[int, Function | None] = {}
    for header in re.finditer(rb"def %s[(\[]" % re.escape(to_bytes(name)), data):
        start = data.rfind(b"\n", 0, header.start()) + 1
        indent, line = data[start : header.start()].removesuffix(b"async "), data.count(b"\n", 0, start) + 1
        if indent.strip() or (indent and top_level):
            continue
        while start and data.startswith(indent + b"@", above := data.rfind(b"\n", 0, start - 1) + 1):
            start = above
        after = re.compile(rb"\n[ \t]{0,%d}[^\s)#]" % len(indent)).search(data, header.end())
        module = parse(b"if 1:\n" * bool(indent) + data[start : after.start() if after else None])
        nodes = ast.walk(module) if isinstance(module, ast.Module) else ()
        found[line] = next((node for node in nodes if isinstance(node, FUNCTIONS)), None)
    return found
