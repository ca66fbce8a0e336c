"""Search all the Python files of a release for a name."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Mapping
from functools import cached_property, lru_cache

from stringzilla import contains

from patchseries.languages.python.edited import mentioning, parse_outline
from patchseries.languages.python.names import attribute_definitions, bindings, imports, module_name, statements
from patchseries.languages.python.outline import code_only
from patchseries.languages.python.references import Reference
from patchseries.model.patch.values import to_bytes, to_text

_BUILT_NAME = re.compile(rb"""setattr\(\s*[\w.]+,\s*f["'](\w*)\{[^}]*\}(\w*)["']""")


def files_with(text: bytes, texts: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """A move searches whole releases hundreds of times, which `contains` does several times as fast as `in`."""
    return ((path, data) for path, data in texts.items() if contains(data, text))


class Corpus:
    """The text of Python files, by path."""

    def __init__(self, texts: Mapping[str, bytes]) -> None:
        self.texts = texts
        self._known: dict[str, bool] = {}

    def mentioning(self, name: str) -> Iterator[str]:
        """The paths of the files that have this word, even if only in a comment."""
        word = to_bytes(name)
        # A pattern that begins with the word itself is searched for much faster than one that begins with `\b`.
        pattern = re.compile(rb"%s\b(?<!\w.{%d})" % (re.escape(word), len(word)))
        return (path for path, data in files_with(word, self.texts) if pattern.search(data))

    def paths_defining(self, name: str) -> list[str]:
        """The files that seem to have a function or class of this name."""
        return self._paths_by_definition.get(to_bytes(name), [])

    @cached_property
    def _paths_by_definition(self) -> dict[bytes, list[str]]:
        paths: dict[bytes, list[str]] = {}
        for path, data in self.texts.items():
            for name in {*re.findall(rb"def (\w+)", data), *re.findall(rb"class (\w+)", data)}:
                paths.setdefault(name, []).append(path)
        return paths

    def defines_attribute(self, name: str) -> bool:
        return any(name in attribute_definitions(module) for _, module in self.modules(name))

    def knows_attribute(self, name: str) -> bool:
        """Whether any code defines this attribute, uses it, or spells it as a string, as `setattr` would need."""
        if name not in self._known:
            word = re.escape(to_bytes(name))
            quoted, in_code = re.compile(rb"""["']%s["']""" % word), re.compile(rb"(?:\.|def |class )%s\b" % word)
            texts = (self.texts[path] for path in self.mentioning(name))
            self._known[name] = any(
                quoted.search(data) or (in_code.search(data) and in_code.search(code_only(data))) for data in texts
            ) or self.defines_attribute(name)
        return self._known[name]

    def classes_define(self, classes: Container[str], name: str) -> bool:
        """Whether one of the named classes defines this attribute, or spells it as a string, as for `setattr`."""
        return any(
            name in attribute_definitions(node) or any(getattr(x, "value", None) == name for x in ast.walk(node))
            for _, module in self.modules(name)
            for node in statements(module)
            if isinstance(node, ast.ClassDef) and node.name in classes
        )

    def assigns_from_outside(self, name: str) -> bool:
        """Whether any code assigns to this attribute on an object other than `self`."""
        assignment = re.compile(rb"(?<!\bself)\.%s *(?::[^=\n]+)?=[^=]" % re.escape(to_bytes(name)))
        return any(assignment.search(code_only(self.texts[path])) for path in self.mentioning(name))

    def sets_by_name(self, name: str) -> bool:
        """Whether a `setattr` may set this attribute: its file spells the name as a string, or builds it."""
        quoted = re.compile(rb"""["']%s["']""" % re.escape(to_bytes(name)))
        texts = (self.texts[path] for path in self.mentioning(name))
        return any(b"setattr(" in data and quoted.search(data) for data in texts) or self.builds_attribute(name)

    def builds_attribute(self, name: str) -> bool:
        """Whether a `setattr` builds this name from an f-string, and its file has the rest of the name as a string."""
        for head, tail, data in self._built_names:
            rest = to_bytes(name).removeprefix(head).removesuffix(tail)
            if head + rest + tail == to_bytes(name) and re.search(rb"""["']%s["']""" % re.escape(rest), data):
                return True
        return False

    @cached_property
    def _built_names(self) -> list[tuple[bytes, bytes, bytes]]:
        files = files_with(b"setattr(", self.texts)
        return [(head, tail, data) for _, data in files for head, tail in _BUILT_NAME.findall(data)]

    def has_parameter(self, name: str) -> bool:
        """Whether a function has a parameter of this name, or a class a field."""
        nodes = (node for _, module in self.modules(name) for node in ast.walk(module))
        return any(isinstance(node, ast.arg) and node.arg == name for node in nodes) or self.defines_attribute(name)

    def has_import(self, reference: Reference) -> bool:
        """Whether any file imports the module or name that `reference` does."""
        wanted = f"{reference.owner}.{reference.name}".rstrip(".")
        return any(
            wanted in (found.module, f"{found.module}.{found.name}")
            for path, module in self.modules(wanted.rpartition(".")[2])
            for found in imports(module, path)
        )

    def homes_of(self, name: str) -> list[str]:
        """The modules that define this name at their top level."""
        return [
            module_name(path)
            for path, module in self.modules(name)
            if not isinstance(bindings(module).get(name), ast.Import | ast.ImportFrom | None)
        ]

    def modules(self, name: str) -> Iterator[tuple[str, ast.Module]]:
        """The files that have this word, each less the definitions that do not have it."""
        for path in self.mentioning(name):
            if module := parse_outline(self.texts[path], mentioning(self.texts[path], [to_bytes(name)])):
                yield path, module


@lru_cache(maxsize=256)
def attributes_in(data: bytes) -> set[str]:
    """The names that follow a dot in a file's code."""
    return set(map(to_text, set(re.findall(rb"\.(\w+)", code_only(data)))))
