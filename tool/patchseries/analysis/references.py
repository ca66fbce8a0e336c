"""Find the imports, attributes and calls that fail: in the patches as they stand, and as a move leaves them.

Both ask the type checker for its suspects, and add those of `untyped.py`. A move then keeps what worked before it.
`check` has nothing to compare with, and weighs each suspect with `certainty.py`, as a move does for new code.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache

from patchseries.analysis.certainty import is_about_a_stand_in, is_worth_saying, narrows_its_base, severity_of
from patchseries.analysis.lint import require_parsed
from patchseries.analysis.type_checker import Meanwhile
from patchseries.analysis.typed_stack import Checker, TypedStack
from patchseries.analysis.untyped import lost_in_move, lost_to_patches
from patchseries.languages.python.corpus import Corpus
from patchseries.languages.python.edited import words
from patchseries.languages.python.references import Reference, Suspect
from patchseries.languages.python.replacement import replacement
from patchseries.model.finding import Finding, FindingCode, Place, Severity
from patchseries.model.patch.values import to_bytes
from patchseries.model.stack import Stack
from patchseries.repo.workspace import Workspace

_CODES: dict[str, FindingCode] = {"import": "missing-import", "name": "broken-code", "other": "broken-code"}


def patch_findings(workspace: Workspace, stacks: Mapping[str, Stack]) -> list[Finding]:
    """What is wrong in each image's patched stack."""
    checker = Checker(workspace)
    sides = {image: TypedStack(checker, stack) for image, stack in stacks.items()}
    keys = {image: ["findings", side.key] for image, side in sides.items() if side.changes}
    return checker.judge(keys, lambda image: _as_they_stand(sides[image]))


def broken_references(
    workspace: Workspace, images: Mapping[str, tuple[Stack, Stack]], left_out: Collection[str] = ()
) -> list[Finding]:
    """What each image's patched code could find before a move and cannot after it: an error, or if guarded a warning.

    `images` gives both stacks by image. `left_out` names the patches that conflict and so are missing from the second
    stack; what fails only for want of them is not reported. Lines count in the files as the whole series leaves them.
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
    return checker.judge(keys, lambda image: _after_move(*sides[image], left_out))


def _as_they_stand(side: TypedStack) -> list[Finding]:
    typed = side.without_inherited([x for x in side.suspects(side.users_of_withdrawn()) if is_worth_saying(side, x)])
    suspects = _joined(typed, (x for x in lost_to_patches(side) if not x.guarded))
    return [_finding(x, severity_of(side, x)) for x in suspects]


def _after_move(before: TypedStack, after: TypedStack, left_out: Collection[str]) -> list[Finding]:
    # A package that the new release no longer has at all is still ours to miss.
    after.packages |= before.packages
    by_name = cache(lambda: list(lost_in_move(before, after)))
    suspects = _joined(_newly_failing(before, after, meanwhile=by_name), by_name())
    patched, findings = Corpus(after.definitions.texts), []
    for reference in dict.fromkeys(x.reference for x in suspects):
        is_built = reference.kind == "attribute" and patched.builds_attribute(reference.name)
        if not is_built and not _may_need(left_out, before, reference):
            instead = replacement(reference, before.upstream, after.upstream)
            findings += [replace(_move_finding(x), detail=instead) for x in suspects if x.reference == reference]
    return sorted(findings, key=lambda x: (x.place.path, x.place.line, x.name))


def _joined(typed: list[Suspect], by_name: Iterable[Suspect]) -> list[Suspect]:
    """Where both find the same use, the type checker's message is the more exact."""
    listed = {(x.path, x.span.start, name) for x in typed for name in (x.reference.name, x.reference.owner)}
    others = (x for x in by_name if (x.path, x.span.start, x.reference.name) not in listed)
    return [*typed, *dict.fromkeys(others)]


def _finding(suspect: Suspect, severity: Severity) -> Finding:
    reference, place = suspect.reference, Place(patch=suspect.patch, path=suspect.path, line=suspect.lines.start)
    return Finding(_CODES.get(reference.kind, "broken-reference"), suspect.message, place, severity, reference.word)


def _move_finding(suspect: Suspect) -> Finding:
    if not suspect.guarded:
        return _finding(suspect, "error")
    message = f"{suspect.message} (it is guarded, so the move does not stop for it)"
    return replace(_finding(suspect, "warning"), code="guarded-reference", message=message)


def _newly_failing(before: TypedStack, after: TypedStack, meanwhile: Meanwhile) -> list[Suspect]:
    """What the type checker cannot resolve after the move, and could before. The old side is read only if need be."""
    old_entries = before.stack.entries() if after.withdrawn else {}
    new_entries = after.stack.entries() if after.withdrawn else {}
    changed_users = [path for path in after.users_of_withdrawn() if old_entries.get(path) != new_entries[path]]
    suspects = [x for x in after.suspects(changed_users, meanwhile) if _is_reference(after, x)]
    if not suspects:
        return []
    references = {x.reference for x in suspects}
    # An edit may have followed its code into another file.
    paths = {path for path, file in before.edited.items() if any(file.has_added(to_bytes(x.word)) for x in references)}
    upstream_users = {x.path for x in suspects if not after.is_on_our_lines(x)}
    failures = before.failures(paths | {x.path for x in suspects}, references)
    failed_before = {x.reference for x in failures if x.path in upstream_users or before.is_on_our_lines(x)}
    new = [
        x
        for x in suspects
        if x.reference not in failed_before
        and (severity_of(after, x) == "error" if _is_written_anew(before, after, x) else _existed(before, x.reference))
    ]
    return after.without_inherited(new)


def _is_written_anew(before: TypedStack, after: TypedStack, suspect: Suspect) -> bool:
    """Whether a resolution brought in this attribute or keyword, so that the old side says nothing about it."""
    kind, name, _ = suspect.reference
    file, spelling = after.edited.get(suspect.path), to_bytes(f".{name}" if kind == "attribute" else name)
    if kind not in ("attribute", "keyword") or not file or not file.added_lines.issuperset(suspect.lines):
        return False
    return not any(old.has_added(spelling) for old in before.edited.values())


def _is_reference(side: TypedStack, suspect: Suspect) -> bool:
    """Undefined names are left to pyflakes, where it can see them. An override that differs only in its types runs."""
    kind = suspect.reference.kind
    if is_about_a_stand_in(side, suspect):
        return False
    if kind == "override":
        return narrows_its_base(side, suspect)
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


def _may_need(left_out: Collection[str], before: TypedStack, reference: Reference) -> bool:
    """Whether a patch that is left out may be what provides the reference. It is judged once that patch is in."""
    word = to_bytes(reference.word)
    definition = re.compile(rb"\b(?:def|class)\s+%s\b" % re.escape(word))
    for diff in (diff for patch in before.stack.applied if patch.name in left_out for diff in patch.diffs):
        changed = [line for hunk in diff.hunks for line in hunk.lines if line[:1] != b" "]
        if word in words(b" ".join([*changed, *map(to_bytes, diff.paths)])):
            return True
        files = filter(None, map(before.stack.get, diff.paths))
        if reference.kind in ("call", "override") and any(definition.search(file.data) for file in files):
            return True
    return False
