"""Find the imports, attributes and calls that a pin move breaks although every patch merges cleanly."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from patchseries.analysis.attributes import vanished_attributes
from patchseries.analysis.lint import require_parsed
from patchseries.analysis.misfits import new_misfits
from patchseries.analysis.typed_stack import Checker, Suspect, TypedStack
from patchseries.languages.python.corpus import Corpus, replacement
from patchseries.languages.python.edited import whole_module, words
from patchseries.languages.python.references import Reference, is_guarded, nodes_around
from patchseries.model.patch.values import to_bytes
from patchseries.model.stack import Stack
from patchseries.repo.workspace import Workspace


class BrokenReference(NamedTuple):
    """Something that the patched code could find before a move, and cannot find after it."""

    image: str
    patch: str
    path: str
    line: int
    """In the file as the whole series leaves it."""
    message: str
    replacement: str = ""
    """What upstream has in its place, as a clause, where that is plain."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}{self.replacement and '; '}{self.replacement}"


class ReferenceReport(NamedTuple):
    broken: list[BrokenReference]
    warnings: list[str]
    """One for each broken reference that the code around it allows for."""


class _Failure(NamedTuple):
    patch: str
    path: str
    line: int
    message: str
    reference: Reference
    guarded: bool


def broken_references(
    workspace: Workspace, images: Mapping[str, tuple[Stack, Stack]], left_out: Collection[str] = ()
) -> ReferenceReport:
    """Compare each image's patched code before a move with the same after it.

    `images` gives both stacks by image. `left_out` names the patches that conflict and so are missing from the second
    stack; what fails only for want of them is not reported.
    """
    for _, new in images.values():
        require_parsed(new, workspace.access.cache)
    checker = Checker(workspace)
    sides = {image: (TypedStack(checker, old), TypedStack(checker, new)) for image, (old, new) in images.items()}
    keys = {
        image: [before.key, after.key, sorted({patch.name for patch in before.stack.applied}.intersection(left_out))]
        for image, (before, after) in sides.items()
        if after.changes and before.content != after.content
    }
    results = checker.judge(keys, lambda x: _compare(*sides[x], left_out))
    broken, warnings = [], []
    for image in keys:
        for *fields, guarded in results[image]:
            found = BrokenReference(image, *fields)
            if guarded:
                warnings.append(f"{found.patch}: {found} (it is guarded, so the move does not stop for it)")
            else:
                broken.append(found)
    return ReferenceReport(broken, list(dict.fromkeys(warnings)))


def _compare(before: TypedStack, after: TypedStack, left_out: Collection[str]) -> list[list[Any]]:
    """A row for each broken reference: the fields of BrokenReference but the image, then whether it is guarded."""
    # Where both rules find the same use, the type checker's message is the more exact.
    failures = {
        (x.path, x.line, x.reference): x for x in (*_vanished_attributes(before, after), *_new_findings(before, after))
    }
    found = [*failures.values(), *_misfits(before, after, failures.values())]
    found.sort(key=lambda x: (x.path, x.line, x.reference))
    kept = [x for x in found if not _may_need(left_out, before, x.reference)]
    if any(x.reference.kind == "attribute" for x in kept):
        patched = Corpus(after.definitions.texts)
        kept = [x for x in kept if x.reference.kind != "attribute" or not patched.builds_attribute(x.reference.name)]
    instead = {x: replacement(x, before.upstream, after.upstream) for x in {failure.reference for failure in kept}}
    return [[x.patch, x.path, x.line, x.message, instead[x.reference], x.guarded] for x in kept]


def _new_findings(before: TypedStack, after: TypedStack) -> Iterator[_Failure]:
    """What the type checker cannot resolve after the move, and could before. The old side is read only if need be."""
    old_entries = before.stack.entries() if after.withdrawn else {}
    new_entries = after.stack.entries() if after.withdrawn else {}
    changed_users = [path for path in after.users_of_withdrawn() if old_entries.get(path) != new_entries[path]]
    # A package that the new release no longer has at all is still ours to miss.
    after.packages |= before.packages
    suspects = [x for x in after.suspects(changed_users) if _is_reference(after, x)]
    if not suspects:
        return
    references = {x.use.reference for x in suspects}
    # An edit may have followed its code into another file.
    paths = {path for path, file in before.edited.items() if any(file.has_added(to_bytes(x.word)) for x in references)}
    upstream_users = {x.path for x in suspects if not after.is_on_our_lines(x.path, x.use)}
    failed_before = {
        use.reference
        for path, use in before.failures(paths | {x.path for x in suspects}, references)
        if path in upstream_users or before.is_on_our_lines(path, use)
    }
    suspects = [x for x in suspects if x.use.reference not in failed_before and _existed(before, x.use.reference)]
    for path, finding, use, patch in after.without_inherited(suspects):
        yield _Failure(patch, path, finding.line, finding.message, use.reference, use.guarded)


def _misfits(before: TypedStack, after: TypedStack, listed: Collection[_Failure]) -> Iterator[_Failure]:
    """The calls and overrides that no longer fit, but for calls that the type checker has `listed` already."""
    for misfit, patch in new_misfits(before, after):
        path, node, reference = misfit.path, misfit.node, Reference("call", misfit.name)
        lines = range(node.lineno, (node.end_lineno or 0) + 1)
        if not any(x.path == path and x.line in lines and misfit.name in x.reference for x in listed if misfit.is_call):
            module = whole_module(after.definitions.texts[path]) if misfit.is_call else None
            guarded = bool(module and is_guarded(reference, nodes_around(module, node)))
            yield _Failure(patch, path, node.lineno, misfit.message, reference, guarded)


def _is_reference(side: TypedStack, suspect: Suspect) -> bool:
    """Undefined names are left to pyflakes, where it can see them."""
    kind = suspect.use.reference.kind
    return kind != "other" and (kind != "name" or not side.pyflakes_sees_names(suspect.path))


def _existed(before: TypedStack, reference: Reference) -> bool:
    """Whether the old side had the name at all. If not, the type checker was only silent for want of types."""
    ours = Corpus({path: file.patched for path, file in before.edited.items()})
    if reference.kind == "attribute":
        if before.upstream.knows_attribute(reference.name):
            return True
        # An attribute of our own that we put on objects from outside is there whatever their class declares.
        return ours.defines_attribute(reference.name) and not ours.assigns_from_outside(reference.name)
    if reference.kind == "keyword":
        return any(before.upstream.mentioning(reference.name)) or ours.has_parameter(reference.name)
    return True


def _vanished_attributes(before: TypedStack, after: TypedStack) -> Iterator[_Failure]:
    for found in vanished_attributes(before, after):
        yield _Failure(after.author(found.path, [after.edited[found.path].lines[found.line - 1]]), *found)


def _may_need(left_out: Collection[str], before: TypedStack, reference: Reference) -> bool:
    """Whether a patch that is left out may be what provides the reference. It is judged once that patch is in."""
    word = to_bytes(reference.word)
    definition = re.compile(rb"\b(?:def|class)\s+%s\b" % re.escape(word))
    for diff in (diff for patch in before.stack.applied if patch.name in left_out for diff in patch.diffs):
        changed = [line for hunk in diff.hunks for line in hunk.lines if line[:1] != b" "]
        if word in words(b" ".join([*changed, *map(to_bytes, diff.paths)])):
            return True
        files = filter(None, map(before.stack.get, diff.paths))
        if reference.kind == "call" and any(definition.search(file.data) for file in files):
            return True
    return False
