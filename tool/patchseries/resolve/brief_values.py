"""What a brief is made of."""

from __future__ import annotations

from dataclasses import dataclass, field

from patchseries.conflicts.blocks import Labels
from patchseries.rebase.conflict import Conflict
from patchseries.resolve.excerpts import Excerpt
from patchseries.resolve.resolve import BlockText
from patchseries.restack.report import OpenConflict


@dataclass(frozen=True)
class Site:
    """The conflicts in one definition of the old release, or in one file as a whole."""

    path: str
    conflicts: list[Conflict]
    blocks: list[BlockText]
    """Those that are still open. They may stand in other files."""
    old: Excerpt | None = None
    patched: Excerpt | None = None
    new: Excerpt | None = None
    """None if the file or the definition is gone."""
    elsewhere: tuple[Excerpt, ...] = ()
    """Other definitions of the new release, to which the code may have gone."""
    related: tuple[Excerpt, ...] = ()
    """Definitions that the blocks name, and that upstream has added, moved or changed."""


@dataclass(frozen=True)
class BrokenLine:
    """What a check found on a line that has no markers."""

    conflict: OpenConflict
    definitions: list[Excerpt]
    """The new release's definitions of the names in the finding, its replacement among them."""


@dataclass(frozen=True)
class Brief:
    """All that is known of the waiting patch's conflicts. Paths start from `folder`."""

    patch: str
    folder: str
    labels: Labels
    header: str
    carried: str
    """The changes that are already made in the folder, as a diff from the new release."""
    notes: list[str]
    sites: list[Site]
    broken: list[BrokenLine]
    how_to_answer: list[str]
    failure: str = ""
    """Why the previous try failed, as plain text."""
    history_notes: tuple[str, ...] = ()
    """That upstream merged the patch's pull request, or that its history is out of reach."""
    unbound: dict[str, list[str]] = field(default_factory=dict)
    """By file, the global names that the patch's lines use and that the file does not bind outside its blocks."""
