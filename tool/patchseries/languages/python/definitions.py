"""Find functions and base classes by their names alone, for code whose types the type checker cannot tell."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

from patchseries.languages.python.corpus import Corpus, files_with
from patchseries.languages.python.edited import parse, parse_outline
from patchseries.languages.python.names import FUNCTIONS, Import, bindings, imports, module_name
from patchseries.languages.python.signatures import Function, last_name
from patchseries.model.patch.values import to_bytes, to_text


class Class(NamedTuple):
    path: str
    node: ast.ClassDef
    """Its methods may be reduced to their names."""


class Definitions:
    """The functions and classes of patched releases. Only what is asked for is parsed."""

    def __init__(self, upstream: Corpus, changes: Mapping[str, bytes | None]) -> None:
        self._upstream, self._changes = upstream, changes
        self._patched = Corpus({path: data for path, data in changes.items() if data is not None})
        self.texts = {**self._patched.texts, **{x: data for x, data in upstream.texts.items() if x not in changes}}

    def paths_defining(self, name: str) -> list[str]:
        """The patched files first, where a search most often ends."""
        unchanged = (path for path in self._upstream.paths_defining(name) if path not in self._changes)
        return [*self._patched.paths_defining(name), *unchanged]

    def functions(self, name: str, within: Container[str] | None = None) -> Iterator[Function | None]:
        """The functions and methods of this name, in all files or those `within`. None is one that cannot be read."""
        paths = (path for path in self.paths_defining(name) if within is None or path in within)
        return (x for path in paths for x in _functions(self.texts[path], name))

    def classes_named(self, name: str, likely_path: str) -> list[Class]:
        """The top-level class of this name in the likely file, or else those in all others."""
        paths = self.paths_defining(name)
        return self._classes(name, [likely_path] if likely_path in paths else paths)

    def lineage(self, start: Class) -> list[Class]:
        """The class, and those of its ancestors that are in these files."""
        family = [start]
        for path, node in family:
            for base in node.bases:
                found = self._base(path, base.value if isinstance(base, ast.Subscript) else base)
                family += found if len(found) == 1 and found[0] not in family else []
        return family

    def with_descendants(self, start: Class) -> list[Class]:
        """The class, and each that names it or one of its descendants as a base."""
        family = [start]
        for _, node in family:
            name = to_bytes(node.name)
            header = re.compile(rb"class (\w+)\([^)]*\b%s\b" % re.escape(name))
            for path, data in files_with(name, self.texts):
                for title in header.findall(data):
                    family += [x for x in self._classes(to_text(title), [path]) if x not in family]
        return family

    def _base(self, path: str, base: ast.expr) -> list[Class]:
        """The classes that a base in this file may stand for."""
        imported = _imports_by_name(self.texts[path], path).get(ast.unparse(base).partition(".")[0])
        if imported and imported.module.partition(".")[0] not in self._packages:
            return []
        if isinstance(base, ast.Attribute):
            return self._classes(base.attr, [x for x in self.paths_defining(base.attr) if x != path])
        if not imported:
            return self._classes(last_name(base), [path])
        paths = self.paths_defining(imported.name)
        return self._classes(imported.name, [x for x in paths if module_name(x) == imported.module] or paths)

    def _classes(self, name: str, paths: list[str]) -> list[Class]:
        found = ((home, bindings(module).get(name)) for home in paths if (module := _skeleton(self.texts[home])))
        return [Class(home, node) for home, node in found if isinstance(node, ast.ClassDef)]

    @cached_property
    def _packages(self) -> set[str]:
        return {path.partition("/")[0].partition(".")[0] for path in self.texts}


@lru_cache(maxsize=256)
def _skeleton(data: bytes) -> ast.Module | None:
    """The file with each function reduced to its name."""
    return parse_outline(data, lambda start, end: data[start:end].lstrip().startswith(b"class"))


@lru_cache(maxsize=256)
def _imports_by_name(data: bytes, path: str) -> dict[str, Import]:
    module = _skeleton(data)
    return {found.bound_name: found for found in imports(module, path)} if module else {}


@lru_cache(maxsize=1024)
def _functions(data: bytes, name: str) -> list[Function | None]:
    """Each is cut out by its indentation, which is quicker than parsing the file."""
    found = []
    for header in re.finditer(rb"def %s[(\[]" % re.escape(to_bytes(name)), data):
        indent = data[data.rfind(b"\n", 0, header.start()) + 1 : header.start()].removesuffix(b"async ")
        if not indent.strip():
            after = re.compile(rb"\n[ \t]{0,%d}[^\s)#]" % len(indent)).search(data, header.end())
            module = parse(data[header.start() : after.start() if after else None])
            first = module.body[0] if isinstance(module, ast.Module) else None
            found.append(first if isinstance(first, FUNCTIONS) else None)
    return found
