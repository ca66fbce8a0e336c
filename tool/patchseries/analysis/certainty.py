"""Tell the type checker's findings that are certain crashes from those that only a loose annotation causes.

The type checker knows an object by its declared class. At run time it may be of a subclass, or have been given the
attribute from outside, and working patches rely on both.
"""

from __future__ import annotations

import ast
import re
from collections import Counter

from patchseries.analysis.typed_stack import TypedStack
from patchseries.languages.python.corpus import Corpus
from patchseries.languages.python.definitions import Class, Definitions
from patchseries.languages.python.edited import parse_outline, whole_module
from patchseries.languages.python.names import DEFINITIONS, FUNCTIONS, Import, imports, statements
from patchseries.languages.python.references import Reference, Suspect
from patchseries.languages.python.signatures import Parameters, parameters_of
from patchseries.languages.python.type_only import never_run
from patchseries.model.finding import Severity
from patchseries.model.patch.values import to_bytes
from patchseries.model.paths import is_metadata

_LACKING_MODULE = re.compile(r"Module `([\w.]+)` has no member")
_LACKING_TYPE = re.compile(r"(?:Object of type|Class) `([^`]*)` has no attribute")
_CALLED_METHOD = re.compile(r"bound method `(\w+)\.(\w+)`")
_BASE_METHOD = re.compile(r"`(\w+)\.\w+`$")
_LOOSE_TYPE = re.compile(r"\bNone\b| in union |`object`")
"""In a message, this shows that only one of a value's possible types is at fault, or that its type is not known."""


def is_worth_saying(side: TypedStack, suspect: Suspect) -> bool:
    reference, file = suspect.reference, side.edited.get(suspect.path)
    if suspect.guarded:
        return False
    if reference.kind == "name":
        return not side.pyflakes_sees_names(suspect.path) and not _may_come_by_star(side, suspect.path, reference.name)
    if reference.owner == "invalid-syntax":
        return bool(file and not file.module)  # else it is an error already
    if module := _LACKING_MODULE.match(suspect.message):
        reference = Reference("import", reference.name, module[1])
    return reference.kind != "import" or not _may_exist_at_run_time(side, reference)


def severity_of(side: TypedStack, suspect: Suspect) -> Severity:
    reference, message = suspect.reference, suspect.message
    if reference.kind in ("import", "name") or reference.owner == "invalid-syntax":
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


def narrows_its_base(side: TypedStack, override: Suspect) -> bool:
    """Whether a call that fits the base method, which the message names, may not fit the override's parameters."""
    name, definitions = override.reference.name, side.definitions

    def signatures(path: str, title: str) -> list[Parameters]:
        """Other classes in the file may have a method of that name too."""
        module = whole_module(definitions.texts[path])
        classes = (x for x in statements(module) if isinstance(x, ast.ClassDef) and x.name == title) if module else ()
        methods = [x for node in classes for x in statements(node, nested=False) if isinstance(x, FUNCTIONS)]
        return [
            parameters_of(x) for x in [x for x in methods if x.name == name] or definitions.functions(name, [path]) if x
        ]

    bases = [
        (path, title) for title in _BASE_METHOD.findall(override.message) for path in definitions.paths_defining(title)
    ]
    own = signatures(override.path, _class_around(side, override))
    return any(x.narrows(y) for base in bases for y in signatures(*base) for x in own)


def is_about_a_stand_in(side: TypedStack, suspect: Suspect) -> bool:
    """Whether the type checker took a name from `if TYPE_CHECKING`, while another import gives the object that runs."""
    reference, module = suspect.reference, _top_level(side, suspect.path)
    if not module or reference.kind not in ("call", "keyword", "attribute"):
        return False
    name, top_level = reference.owner or reference.name, set(statements(module, nested=False))
    unrun = {x for node in module.body for x in never_run(node)}
    bound = [x for x in imports(module, suspect.path) if x.bound_name == name and x.statement in top_level]
    seen, running = ([x for x in bound if (x.statement in unrun) == wanted] for wanted in (True, False))

    def differ(one: Import, other: Import) -> bool:
        """Two of the package's modules may export one object."""
        is_foreign = other.module.partition(".")[0] not in side.packages
        is_ambiguous = one.module != other.module and len(side.definitions.paths_defining(one.name)) > 1
        return is_foreign or is_ambiguous or one.name != other.name

    return bool(seen and running) and all(differ(one, other) for one in seen for other in running)


def _top_level(side: TypedStack, path: str) -> ast.Module | None:
    return parse_outline(side.definitions.texts[path], lambda start, end: False)


def _class_around(side: TypedStack, suspect: Suspect) -> str:
    """The name of the innermost class that holds the finding. The type checker names only the method."""
    module, line = whole_module(side.definitions.texts[suspect.path]), suspect.lines.start
    classes = (x for x in statements(module) if isinstance(x, ast.ClassDef)) if module else ()
    return ["", *(x.name for x in classes if x.lineno <= line <= (x.end_lineno or 0))][-1]


def _names_with_several_meanings(side: TypedStack, path: str) -> set[str]:
    """The globals that a file binds twice, as under `TYPE_CHECKING` or as a fallback. Either may be what runs."""
    if not (module := _top_level(side, path)):
        return set()
    top_level = set(statements(module, nested=False))
    imported = {(x.bound_name, x.name and x.module, x.name) for x in imports(module, path) if x.statement in top_level}
    counts = Counter([*(name for name, _, _ in imported), *(x.name for x in top_level if isinstance(x, DEFINITIONS))])
    return {name for name, count in counts.items() if count > 1}


def _may_reach_another_signature(definitions: Definitions, message: str) -> bool:
    """Whether the call is of a method that the file of some subclass defines with other parameters."""
    called = _CALLED_METHOD.search(message)
    if not called or called[2] == "__init__":
        return False
    family = [x for owner in definitions.classes_named(called[1], "") for x in definitions.with_descendants(owner)]
    signatures = [parameters_of(x) for x in definitions.functions(called[2], {x.path for x in family}) if x]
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


def _may_come_by_star(side: TypedStack, path: str, name: str) -> bool:
    """Whether an `import *` may bring the name in from a module that the type checker cannot see through."""
    module = side.edited[path].module
    starred = [x.module for x in imports(module, path) if x.name == "*"] if module else []
    return any(
        x.partition(".")[0] not in side.packages or _may_exist_at_run_time(side, Reference("import", name, x))
        for x in starred
    )


def _may_exist_at_run_time(side: TypedStack, reference: Reference) -> bool:
    """Whether an import may work although no Python file defines it, so that the type checker cannot see it."""
    folder = reference.owner.replace(".", "/")
    target = f"{folder}/{reference.name}".rstrip("/")
    paths = [path for tree in side.stack.trees.values() for path in tree.entries]

    compiled = re.compile(
        rb"(?m)^(%s|%s)\.[^/,]*(so|pyd)," % (re.escape(to_bytes(folder)), re.escape(to_bytes(target)))
    )
    records = filter(None, (side.stack.get(path) for path in paths if path.endswith("/RECORD") and is_metadata(path)))
    if any(compiled.search(record.data) for record in records):
        return True

    top, _, rest = target.partition("/")
    in_top = [path.removeprefix(f"{top}/") for path in paths if path.startswith(f"{top}/")]
    if in_top and all("/" in x and x.partition("/")[0] != rest.partition("/")[0] for x in in_top):
        return True  # a namespace package, which other distributions add to

    for path in (f"{folder}/__init__.py", f"{folder}.py") if reference.name else ():
        if (file := side.stack.get(path)) and (module := whole_module(file.data)):
            starred = {x.module.partition(".")[0] for x in imports(module, path) if x.name == "*"}
            if b"globals()" in file.data or starred - side.packages:
                return True
            if path == f"{folder}.py":
                return False  # it has no submodule that could be built, so upstream's own import is stale too

    # What upstream itself imports is compiled or generated when the package is built, unless a patch removed it.
    is_withdrawn = not side.withdrawn.keys().isdisjoint(target.split("/"))
    return not is_withdrawn and side.upstream.has_import(reference)
