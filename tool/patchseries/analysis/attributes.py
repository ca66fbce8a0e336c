"""Find the attributes that upstream or a patch has removed and that are still used, unseen by the type checker.

It is blind to an untyped object, and to a class with a base that it does not know, such as a torch module. It also
takes our own `self.name = self.name[:n]` for a definition.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from patchseries.analysis.typed_stack import Suspect, TypedStack
from patchseries.languages.python.corpus import Corpus, attributes_in
from patchseries.languages.python.definitions import Class
from patchseries.languages.python.edited import mentioning, parse_outline
from patchseries.languages.python.names import attribute_definitions
from patchseries.languages.python.outline import code_only
from patchseries.languages.python.references import (
    Diagnostic,
    Reference,
    Use,
    attributes_used,
    is_guarded,
    nodes_around,
)
from patchseries.languages.python.signatures import last_name
from patchseries.model.patch.values import to_bytes, to_text

_ASSIGNED = re.compile(rb"\.(\w+)(?=(?:, *[\w.]+)*(?:: [^=\n]+)? = )")


class VanishedAttribute(NamedTuple):
    path: str
    line: int
    message: str
    reference: Reference
    guarded: bool


def vanished_attributes(before: TypedStack, after: TypedStack) -> Iterator[VanishedAttribute]:
    """Each read of an attribute that the old release defined, and that the new one or the object's class lacks.

    Also each assignment to one that nothing reads any more, which would do nothing and raise no error.
    """
    modules = {path: file.module for path, file in after.edited.items() if file.module}
    defined = {name for module in modules.values() for name in attribute_definitions(module, lasting=True)}
    added = b"".join(file.added_text(change) for file in after.edited.values() for change in file.changes)
    ours = defined.intersection(map(to_text, _ASSIGNED.findall(added)))
    nearby = set().union(*(attributes_in(file.upstream) for file in after.edited.values()))

    uses = {path: list(attributes_used(after.edited[path], path, after.packages)) for path in modules}
    read_by_us = {node.attr for found in uses.values() for _, node, is_read in found if is_read}

    @cache
    def is_nowhere(name: str) -> bool:
        is_gone = name not in nearby and not after.upstream.knows_attribute(name)
        return is_gone and before.upstream.defines_attribute(name)

    for path, module in modules.items():
        for reference, read, is_read in uses[path]:
            if read.attr in (ours if is_read else read_by_us):
                continue
            if not (is_read and read.attr in defined) and is_nowhere(read.attr):
                lack = "the new one has it nowhere"
            elif is_read and (owner := _class_that_lost(read, path, module, before, after)):
                lack = f"`{owner}` and its bases no longer do"
            else:
                continue
            message = f"The old release defined the attribute `{read.attr}`, and {lack}"
            guarded = is_guarded(reference, nodes_around(module, read))
            yield VanishedAttribute(path, read.end_lineno or read.lineno, message, reference, guarded)


def withdrawn_attributes(side: TypedStack) -> Iterator[Suspect]:
    """Each read of `self.name` in a class whose lineage had the name until a patch took it away.

    They are worded as the type checker words them for a class whose bases it knows, and are judged alike.
    """
    texts, pristine = side.definitions.texts, side.without_patches
    for name, patch in side.withdrawn.items():
        for path in (path for path, data in texts.items() if _writes(data, f"self.{name}")):
            if not (module := parse_outline(texts[path], mentioning(texts[path], [to_bytes(name)]))):
                continue
            for title, read in _reads_on_self(module, name):
                if _lineage_defines(pristine, title, path, name) and not _lineage_defines(side, title, path, name):
                    reference, line = Reference("attribute", name, "self"), read.lineno
                    message = f"Object of type `{title}` has no attribute `{name}`"
                    use = Use(reference, line, line, is_guarded(reference, nodes_around(module, read)))
                    yield Suspect(path, Diagnostic("missing-attribute", message, line, 1, line, 1), use, patch)


def _lineage_defines(side: TypedStack, title: str, path: str, name: str) -> bool:
    lineage = [x for owner in side.definitions.classes_named(title, path) for x in side.definitions.lineage(owner)]
    files = Corpus({x.path: side.definitions.texts[x.path] for x in lineage})
    return files.classes_define({x.node.name for x in lineage}, name)


def _reads_on_self(module: ast.Module, name: str) -> Iterator[tuple[str, ast.Attribute]]:
    """Each read of `self.name`, with the name of its class."""
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load) and ast.unparse(node) == f"self.{name}":
            classes = [x.name for x in nodes_around(module, node) if isinstance(x, ast.ClassDef)]
            yield from ((title, node) for title in classes[-1:])


def _class_that_lost(read: ast.Attribute, path: str, module: ast.Module, before: TypedStack, after: TypedStack) -> str:
    """The name of the object's class, if upstream defined the attribute for that class and no longer does."""
    name, variable = read.attr, last_name(read.value)
    spelling = f"{variable}.{name}"
    if not variable or _writes(after.edited[path].upstream, spelling):
        return ""
    if variable == "self":
        classes = [Class(path, x) for x in nodes_around(module, read) if isinstance(x, ast.ClassDef)][-1:]
    else:
        classes = after.definitions.classes_named(_likely_class(variable, after.edited[path].patched), path)
    if not classes or any(_defines(after, owner, name) for owner in classes):
        return ""
    # Upstream's own code shows that the attribute is there in some way that no class declares.
    if variable != "self" and any(_writes(data, spelling) for data in after.upstream.texts.values()):
        return ""
    title = classes[0].node.name
    was_defined = any(_defines(before, owner, name) for owner in before.definitions.classes_named(title, path))
    return title if was_defined and not after.upstream.assigns_from_outside(name) else ""


def _likely_class(variable: str, data: bytes) -> str:
    """The one class that a file declares or constructs for this name, or else `ModelRunner` for `model_runner`."""
    declared = rb"%s(?<!\w.{%d})(?:: *[\"']?(?:Optional\[[\"']?)?([A-Z]\w*)| = ([A-Z]\w*)\()"
    word = to_bytes(variable)
    found = {b"".join(groups) for groups in re.findall(declared % (re.escape(word), len(word)), data)}
    return to_text(found.pop()) if len(found) == 1 else variable.title().replace("_", "")


def _defines(side: TypedStack, owner: Class, name: str) -> bool:
    """Whether upstream's version of the class or of an ancestor defines the attribute."""
    if side.definitions.member(owner, name):
        return True
    lineage = side.definitions.lineage(owner)
    files = Corpus({x.path: side.upstream.texts.get(x.path, b"") for x in lineage})
    return files.classes_define({x.node.name for x in lineage}, name)


def _writes(data: bytes, spelling: str) -> bool:
    text = to_bytes(spelling)
    return text in data and bool(re.search(rb"%s\b" % re.escape(text), code_only(data)))
