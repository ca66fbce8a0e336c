"""Faults of a series that applies: broken Python, and pins that do not go together."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from packaging.requirements import InvalidRequirement, Requirement

from patchseries.core.formats.metadata import normalized, public_version
from patchseries.core.formats.pins import Pin
from patchseries.core.syntax.lint import gained_faults
from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError
from patchseries.workspace.workspace import Workspace


def broken_python(stack: Stack, only: Container[str] | None = None) -> Iterator[SeriesError]:
    renames = {diff.paths[-1]: diff.paths[0] for patch in stack.applied for diff in patch.diffs if diff.paths[1:]}
    for tree in stack.trees.values():
        for path, file in tree.changes.items():
            if only is not None and path not in only:
                continue
            if faults := gained_faults(path, tree.pristine.get(renames.get(path, path)), file):
                culprits = ", ".join(patch.name for patch in stack.applied if path in patch.paths)
                yield SeriesError(
                    f"{path} is broken by {culprits}",
                    details=map(str, faults),
                    hint="mend the patch's added lines",
                )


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
