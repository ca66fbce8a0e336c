"""Tell the type checker's findings that are certain crashes from those that only a loose annotation causes.

The type checker knows an object by its declared class. At run time it may be of a subclass, or have been given the
attribute from outside, and working patches rely on both.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import Literal

from patchseries.analysis.typed_stack import Suspect, TypedStack
from patchseries.languages.python.corpus import Corpus
from patchseries.languages.python.definitions import Class, Definitions
from patchseries.languages.python.edited import whole_module
from patchseries.languages.python.names import DEFINITIONS, FUNCTIONS, imports, statements
from patchseries.languages.python.signatures import parameters_of

Severity = Literal["error", "warning", "pedantic"]

_LACKING_TYPE = re.compile(r"(?:Object of type|Class) `([^`]*)` has no attribute")
_CALLED_METHOD = re.compile(r"bound method `(\w+)\.(\w+)`")
_LOOSE_TYPE = re.compile(r"\bNone\b| in union |`object`")
"""In a message, this shows that only one of a value's possible types is at fault, or that its type is not known."""


def severity_of(side: TypedStack, suspect: Suspect) -> Severity:
    reference, message = suspect.use.reference, suspect.finding.message
    if reference.kind in ("import", "name") or suspect.finding.rule == "invalid-syntax":
        return "error"
    ambiguous = _names_with_several_meanings(side, suspect.path)
    if reference.kind in ("keyword", "call"):
        callee = reference.owner or reference.name
        return "warning" if callee in ambiguous or _may_reach_another_signature(side.definitions, message) else "error"
    lacking = _LACKING_TYPE.match(message)
    types = [x for x in lacking[1].split(" | ") if x not in ("None", "object")] if lacking else []
    types = [_class_around(side, suspect) if x.startswith("Self@") else x for x in types]
    if reference.kind == "attribute" and (types or not _LOOSE_TYPE.search(message)):
        is_ambiguous = not ambiguous.isdisjoint([*types, reference.owner])
        return "warning" if is_ambiguous or _may_have_attribute(side, suspect.path, types, reference.name) else "error"
    return "pedantic" if _LOOSE_TYPE.search(message.rpartition(", found ")[2]) else "warning"


def _class_around(side: TypedStack, suspect: Suspect) -> str:
    """The name of the innermost class that holds the finding. The type checker names only the method."""
    module, line = whole_module(side.definitions.texts[suspect.path]), suspect.finding.line
    classes = (x for x in statements(module) if isinstance(x, ast.ClassDef)) if module else ()
    return ["", *(x.name for x in classes if x.lineno <= line <= (x.end_lineno or 0))][-1]


def _names_with_several_meanings(side: TypedStack, path: str) -> set[str]:
    """The globals that a file binds twice, as under `TYPE_CHECKING` or as a fallback. Either may be what runs."""
    module = whole_module(side.definitions.texts[path])
    if not module:
        return set()
    top_level = set(statements(module, nested=False))
    imported = {(x.bound_name, x.name and x.module, x.name) for x in imports(module, path) if x.statement in top_level}
    counts = Counter([*(name for name, _, _ in imported), *(x.name for x in top_level if isinstance(x, DEFINITIONS))])
    return {name for name, count in counts.items() if count > 1}


def _may_reach_another_signature(definitions: Definitions, message: str) -> bool:
    """Whether the call is of a method that some subclass overrides with other parameters."""
    called = _CALLED_METHOD.search(message)
    if not called or called[2] == "__init__":
        return False
    family = [x for owner in definitions.classes_named(called[1], "") for x in definitions.with_descendants(owner)]
    methods = (definitions.member(owner, called[2]) for owner in family)
    signatures = [parameters_of(method) for method in methods if isinstance(method, FUNCTIONS)]
    return any(signature != signatures[0] for signature in signatures)


def _may_have_attribute(side: TypedStack, path: str, types: list[str], name: str) -> bool:
    """Whether an object that is declared as one of `types` may have the attribute all the same."""
    patched = Corpus(side.definitions.texts)
    is_special = name.startswith("__") and name.endswith("__")
    if is_special or patched.assigns_from_outside(name) or patched.sets_by_name(name):
        return True
    for spelling in types:
        title = re.sub(r"^type\[|\[.*|\]$", "", spelling).rpartition(".")[2]
        classes = side.definitions.classes_named(title, path)
        if classes and any(_family_defines(side.definitions, owner, name) for owner in classes):
            return True
        # Without the class to look at, any sign of the name has to do.
        if not classes and (side.upstream.knows_attribute(name) or patched.defines_attribute(name)):
            return True
    return False


def _family_defines(definitions: Definitions, owner: Class, name: str) -> bool:
    """Whether a subclass has the attribute, be it from another of its bases, as the users of a mixin do."""
    family = {x for member in definitions.with_descendants(owner) for x in definitions.lineage(member)}
    files = Corpus({x.path: definitions.texts[x.path] for x in family})
    titles = {x.node.name for x in family}
    return files.classes_define(titles, name) or files.classes_define(titles, "__getattr__")
