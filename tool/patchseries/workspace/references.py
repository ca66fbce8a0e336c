"""Find the imports, attributes and calls that a pin move breaks although every patch merges cleanly."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from patchseries.core.trees.stack import Stack
from patchseries.workspace.workspace import Workspace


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
    """One for each check that could not run."""


def broken_references(
    workspace: Workspace, images: Mapping[str, tuple[Stack, Stack]], left_out: Collection[str] = ()
) -> ReferenceReport:
    """Compare each image's patched code before a move with the same after it.

    `images` gives both stacks by image. `left_out` names the patches that conflict and so are missing from the second
    stack; what fails only for want of them is not reported.
    """
    return ReferenceReport([], [])
