"""What the type checker finds in the patches as they stand, and how grave each finding is."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from patchseries.analysis.attributes import withdrawn_attributes
from patchseries.analysis.certainty import Severity, severity_of
from patchseries.analysis.typed_stack import Checker, Suspect, TypedStack
from patchseries.error_codes import ErrorCode
from patchseries.languages.python.edited import whole_module
from patchseries.languages.python.names import imports
from patchseries.languages.python.references import Reference
from patchseries.model.patch.values import to_bytes
from patchseries.model.paths import is_metadata
from patchseries.model.stack import Stack
from patchseries.repo.workspace import Workspace

_CODES: dict[str, ErrorCode] = {"import": "missing-import", "name": "broken-code", "other": "broken-code"}
_LACKING_MODULE = re.compile(r"Module `([\w.]+)` has no member")


class PatchFinding(NamedTuple):
    code: ErrorCode
    severity: Severity
    patch: str
    path: str
    line: int
    name: str
    """What is referred to. With `path`, it is how the patch's header overrules the finding."""
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


def patch_findings(workspace: Workspace, stacks: Mapping[str, Stack]) -> dict[str, list[PatchFinding]]:
    """The findings in each image's patched stack."""
    checker = Checker(workspace)
    sides = {image: TypedStack(checker, stack) for image, stack in stacks.items()}
    keys = {image: ["findings", side.key] for image, side in sides.items() if side.changes}
    results = checker.judge(keys, lambda image: _findings(sides[image]))
    return {image: [PatchFinding(*row) for row in rows] for image, rows in results.items()}


def _findings(side: TypedStack) -> list[Any]:
    suspects = [x for x in side.suspects(side.users_of_withdrawn()) if _is_worth_saying(side, x)]
    suspects = side.without_inherited(suspects)
    listed = {(x.path, x.finding.line, x.use.reference) for x in suspects}
    unseen = (x for x in withdrawn_attributes(side) if (x.path, x.finding.line, x.use.reference) not in listed)
    return [_finding(side, suspect) for suspect in (*suspects, *unseen) if not suspect.use.guarded]


def _finding(side: TypedStack, suspect: Suspect) -> PatchFinding:
    path, diagnostic, use, patch = suspect
    code, severity = _CODES.get(use.reference.kind, "broken-reference"), severity_of(side, suspect)
    return PatchFinding(code, severity, patch, path, diagnostic.line, use.reference.word, diagnostic.message)


def _is_worth_saying(side: TypedStack, suspect: Suspect) -> bool:
    reference, file = suspect.use.reference, side.edited.get(suspect.path)
    if suspect.use.guarded:
        return False
    if reference.kind == "name":
        return not side.pyflakes_sees_names(suspect.path) and not _may_come_by_star(side, suspect.path, reference.name)
    if suspect.finding.rule == "invalid-syntax":
        return bool(file and not file.module)  # else it is an error already
    if module := _LACKING_MODULE.match(suspect.finding.message):
        reference = Reference("import", reference.name, module[1])
    return reference.kind != "import" or not _may_exist_at_run_time(side, reference)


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
