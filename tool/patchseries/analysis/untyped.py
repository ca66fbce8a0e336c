"""The rules that go by names, for the references that the type checker cannot follow.

It is blind to an untyped object or result, and to what a class lacks if it does not know a base, such as a torch
module. It also takes our own `self.name = self.name[:n]` for a definition. A name is weak evidence, so each rule
compares two sides, and speaks only of what the first had and the second has lost.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from patchseries.analysis.typed_stack import TypedStack
from patchseries.languages.python.corpus import Corpus, attributes_in, files_with
from patchseries.languages.python.definitions import Class
from patchseries.languages.python.edited import mentioning, parse_outline
from patchseries.languages.python.names import FUNCTIONS, attribute_definitions, bindings, statements
from patchseries.languages.python.outline import code_only
from patchseries.languages.python.references import Reference, Suspect, is_guarded, lines_of, nodes_around, uses_in
from patchseries.languages.python.signatures import argument_problem, last_name, unpacking_problem
from patchseries.model.patch.values import to_bytes, to_text

_ASSIGNED = re.compile(rb"\.(\w+)(?=(?:, *[\w.]+)*(?:: [^=\n]+)? = )")
_BUILT_IN_METHODS = {name for kind in (dict, list, set, str, bytes) for name in dir(kind)}


def lost_in_move(before: TypedStack, after: TypedStack) -> Iterator[Suspect]:
    for rule in (_removed_attributes, _misfit_calls, _uncalled_methods):
        yield from map(after.blamed, rule(before, after))


def _removed_attributes(before: TypedStack, after: TypedStack) -> Iterator[Suspect]:
    """Our reads of an attribute that the old release defined, and that the new one or the object's class lacks."""
    modules = {path: file.module for path, file in after.edited.items() if file.module}
    defined = {name for module in modules.values() for name in attribute_definitions(module, lasting=True)}
    added = b"".join(file.added_text(change) for file in after.edited.values() for change in file.changes)
    ours = defined.intersection(map(to_text, _ASSIGNED.findall(added)))
    # These spare a search of the whole release for most names.
    nearby = defined.union(*(attributes_in(file.upstream) for file in after.edited.values()))

    for path, module in modules.items():
        file = after.edited[path]
        for statement, node in uses_in(file, path, after.packages):
            if not isinstance(node, ast.Attribute) or node.attr in ours or node.end_lineno not in file.added_lines:
                continue
            if not isinstance(node.ctx, ast.Load) and not isinstance(statement, ast.AugAssign):
                continue
            name = node.attr
            is_nowhere = name not in nearby and not after.upstream.knows_attribute(name)
            if is_nowhere and before.upstream.defines_attribute(name):
                lack = "the new one has it nowhere"
            elif owner := _class_that_lost(node, path, module, before, after):
                lack = f"`{owner}` and its bases no longer do"
            else:
                continue
            yield _suspect(node, f"The old release defined the attribute `{name}`, and {lack}", path, module)


def _misfit_calls(before: TypedStack, after: TypedStack) -> Iterator[Suspect]:
    """Our calls that fit no function of their name, where all our calls of that name fitted one before."""
    for path, file in after.edited.items():
        for statement, call in _our_calls(after, path):
            name = last_name(call.func)
            if file.module and name not in _BUILT_IN_METHODS and (problem := _problem(statement, call, after)):
                paths = (x for x, old in before.edited.items() if old.has_added(to_bytes(f"{name}(")))
                earlier = (x for old in paths for x in _our_calls(before, old) if last_name(x[1].func) == name)
                if {_problem(*x, before) for x in earlier} == {""} and not _has_unseen_namesake(after, call):
                    yield _suspect(call, f"The call does not fit `{name}`: {problem}", path, file.module)


def _uncalled_methods(before: TypedStack, after: TypedStack) -> Iterator[Suspect]:
    """Our methods that have lost their last caller, as when upstream renames a hook. They would fail in silence."""
    for path, file in after.edited.items():
        classes = (x for x in statements(file.module) if isinstance(x, ast.ClassDef)) if file.module else ()
        for owner, method in ((x, y) for x in classes if x.bases for y in x.body if isinstance(y, FUNCTIONS)):
            name, line = method.name, range(method.lineno, method.lineno + 1)
            is_unused = method.lineno in file.added_lines and not _is_used(after, name)
            if is_unused and not any(after.upstream.mentioning(name)) and _is_used(before, name):
                message = f"`{owner.name}.{name}` overrides nothing, and nothing calls it"
                yield Suspect(Reference("override", name), message, path, line, line)


def lost_to_patches(side: TypedStack) -> Iterator[Suspect]:
    """Each read of `self.name` in a class that had the name until a patch took it away.

    They are worded as the type checker words them for a class whose bases it knows, and are judged alike.
    """
    texts = side.definitions.texts
    for name, patch in side.withdrawn.items():
        for path in _files_that_write(f"self.{name}", texts):
            if not (module := parse_outline(texts[path], mentioning(texts[path], [to_bytes(name)]))):
                continue
            for read in (x for x in ast.walk(module) if isinstance(x, ast.Attribute) and x.attr == name):
                is_own = isinstance(read.ctx, ast.Load) and ast.unparse(read.value) == "self"
                owner = _class_around(read, path, module) if is_own else []
                if _defines(side, owner, name, side.upstream.texts) and not _defines(side, owner, name, texts):
                    message = f"Object of type `{owner[0].node.name}` has no attribute `{name}`"
                    yield _suspect(read, message, path, module)._replace(patch=patch)


def _suspect(node: ast.Attribute | ast.Call, message: str, path: str, module: ast.Module) -> Suspect:
    if isinstance(node, ast.Call):
        reference, lines = Reference("call", last_name(node.func)), lines_of(node)
    else:
        reference, lines = Reference("attribute", node.attr, ast.unparse(node.value)), lines_of(node)[-1:]
    return Suspect(reference, message, path, lines, lines, is_guarded(reference, nodes_around(module, node)))


def _our_calls(side: TypedStack, path: str) -> Iterator[tuple[ast.AST, ast.Call]]:
    uses = uses_in(file := side.edited[path], path, side.packages)
    return ((statement, x) for statement, x in uses if isinstance(x, ast.Call) and file.touches(lines_of(x)))


def _problem(statement: ast.AST, call: ast.Call, side: TypedStack) -> str | None:
    """Why the call fits no function of its name. Empty if one fits, and None if there is none."""
    first = None
    for each in side.definitions.functions(last_name(call.func)):
        if not each or not (said := argument_problem(call, each) or unpacking_problem(call, statement, each)):
            return ""
        first = first or said
    return first


def _has_unseen_namesake(side: TypedStack, call: ast.Call) -> bool:
    """Whether upstream's own calls of a method fit none either, which shows that some other package has one."""
    name = last_name(call.func)
    nodes = (x for _, module in side.upstream.modules(name) for x in ast.walk(module))
    calls = (x for x in nodes if isinstance(x, ast.Call) and last_name(x.func) == name)
    return isinstance(call.func, ast.Attribute) and any(_problem(x, x, side.without_patches) for x in calls)


def _is_used(side: TypedStack, name: str) -> bool:
    """Whether any file has the name after a dot, or as a string for `getattr`."""
    word = to_bytes(name)
    use = re.compile(rb"""%s\b(?<=[."']%s)""" % (word, word))
    return any(use.search(data) for _, data in files_with(word, side.definitions.texts))


def _class_that_lost(read: ast.Attribute, path: str, module: ast.Module, before: TypedStack, after: TypedStack) -> str:
    """The name of the object's class, if upstream defined the attribute for that class and no longer does."""
    name, variable = read.attr, last_name(read.value)
    spelling = f"{variable}.{name}"
    if not variable or any(_files_that_write(spelling, {path: after.edited[path].upstream})):
        return ""
    if variable == "self":
        classes = _class_around(read, path, module)
    else:
        classes = after.definitions.classes_named(_likely_class(variable, after.edited[path].patched), path)
    if not classes or _defines(after, classes, name, after.upstream.texts):
        return ""
    # Upstream's own code shows that the attribute is there in some way that no class declares.
    if variable != "self" and any(_files_that_write(spelling, after.upstream.texts)):
        return ""
    title = classes[0].node.name
    was_defined = _defines(before, before.definitions.classes_named(title, path), name, before.upstream.texts)
    return title if was_defined and not after.upstream.assigns_from_outside(name) else ""


def _class_around(node: ast.expr, path: str, module: ast.Module) -> list[Class]:
    return [Class(path, x) for x in nodes_around(module, node) if isinstance(x, ast.ClassDef)][-1:]


def _likely_class(variable: str, data: bytes) -> str:
    """The one class that a file declares or constructs for this name, or else `ModelRunner` for `model_runner`."""
    declared = rb"%s(?<!\w.{%d})(?:: *[\"']?(?:Optional\[[\"']?)?([A-Z]\w*)| = ([A-Z]\w*)\()"
    word = to_bytes(variable)
    found = {b"".join(groups) for groups in re.findall(declared % (re.escape(word), len(word)), data)}
    return to_text(found.pop()) if len(found) == 1 else variable.title().replace("_", "")


def _defines(side: TypedStack, classes: list[Class], name: str, texts: Mapping[str, bytes]) -> bool:
    """Whether a class or an ancestor has the member on this side, or defines the attribute in `texts`."""
    lineage = [x for owner in classes for x in side.definitions.lineage(owner)]
    files = Corpus({x.path: texts.get(x.path, b"") for x in lineage})
    return any(name in bindings(x.node) for x in lineage) or files.classes_define({x.node.name for x in lineage}, name)


def _files_that_write(spelling: str, texts: Mapping[str, bytes]) -> Iterator[str]:
    text = to_bytes(spelling)
    return (path for path, data in files_with(text, texts) if re.search(rb"%s\b" % re.escape(text), code_only(data)))
