"""Faults of a series that applies: broken Python, and pins that do not go together."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from patchseries.analysis.soundness import faults_in
from patchseries.disk.cache import Cache
from patchseries.disk.result_cache import remembered
from patchseries.errors import SeriesError
from patchseries.languages.python.edited import EditedFile, edited_file
from patchseries.languages.python.lint import gained_faults, is_too_new
from patchseries.model.finding import Finding, Place
from patchseries.model.packages.metadata import normalized, public_version
from patchseries.model.patch.diff import renames_in
from patchseries.model.patch.values import digest_of
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.workspace import Workspace


def broken_python(stack: Stack, only: Container[str] | None = None) -> Iterator[SeriesError]:
    """An error for each file, or each of `only`, that the patches leave with a syntax error or an undefined name."""
    origins = origins_in(stack)
    for tree in stack.trees.values():
        for path, file in tree.changes.items():
            if only is not None and path not in only:
                continue
            if faults := gained_faults(path, tree.pristine.get(origins.get(path, path)), file):
                culprits = ", ".join(patch.name for patch in stack.applied if path in patch.paths)
                yield SeriesError(
                    f"{path} is broken by {culprits}",
                    details=(f"line {x.place.line}: {x.text}" for x in faults),
                    hint="mend the patch's added lines",
                    code="broken-code",
                )


def unparsed_warnings(stack: Stack, cache: Cache) -> list[Finding]:
    """A warning for each patched file whose checks could not run, because this Python cannot parse upstream's text."""
    key = ["unparsed", [pin.content for pin in stack.pins.values()], *map(_digests, stack.trees.values())]
    paths = remembered(cache, key, lambda: [path for path, file in edited_files(stack).items() if is_too_new(file)])
    reason = "Python {}.{} cannot parse upstream's version of it; install this tool with a newer Python"
    unchecked = f"was not checked for broken syntax, names and imports: {reason.format(*sys.version_info)}"
    return [Finding("not-checked", f"{path} {unchecked}", Place(path=path)) for path in paths]


def require_parsed(stack: Stack, cache: Cache) -> None:
    """Refuse where `unparsed_warnings` warns: only --quick goes without a check."""
    if warnings := unparsed_warnings(stack, cache):
        raise SeriesError(
            "some patched files cannot be checked",
            details=map(str, warnings),
            hint="--quick goes on without their checks",
            code="type-checker-failed",
        )


def remembered_faults(cache: Cache, tree: Patched, path: str, origin: str) -> list[Finding]:
    """What `soundness.faults_in` gives, remembered between runs."""
    key = ["faults", path, digest_of(tree.pristine.get(origin)), digest_of(tree.get(path))]
    return remembered(cache, key, lambda: faults_in(tree, path, origin)) if path.endswith((".py", ".pyi")) else []


def _digests(tree: Patched) -> dict[str, str | None]:
    return {path: digest_of(file) for path, file in sorted(tree.changes.items())}


def origins_in(stack: Stack) -> dict[str, str]:
    """For each file that the patches rename, its path upstream."""
    origins: dict[str, str] = {}
    for patch in stack.applied:
        origins |= {new: origins.get(old, old) for old, new in renames_in(patch.diffs).items()}
    return origins


def edited_files(stack: Stack) -> dict[str, EditedFile]:
    """The Python modules that the patches change or add."""
    origins = origins_in(stack)
    return {
        path: edited_file(upstream.data if (upstream := tree.pristine.get(origins.get(path, path))) else b"", file.data)
        for tree in stack.trees.values()
        for path, file in sorted(tree.changes.items())
        if file and path.endswith(".py")
    }


def unmet_requirements(workspace: Workspace, pins: Iterable[Pin]) -> Iterator[tuple[Pin, Requirement, Pin]]:
    """Each pin that requires another of these at a version which that one does not have."""
    by_package = {normalized(pin.package): pin for pin in pins}
    for pin in by_package.values() if len(by_package) > 1 else ():
        for text in workspace.tree(pin).requirements():
            if "extra" in text.partition(";")[2] or not normalized(text).startswith(tuple(by_package)):
                continue
            try:
                requirement = Requirement(text.partition(";")[0])
            except InvalidRequirement:
                continue
            other = by_package.get(normalized(requirement.name))
            if other and not requirement.specifier.contains(public_version(other.version), prereleases=True):
                yield pin, requirement, other
