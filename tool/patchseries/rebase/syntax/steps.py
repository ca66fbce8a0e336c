"""The record of a merge by syntax: its result, and each step that it took, for the vetoes to judge."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from patchseries.model.patch.values import Edit

if TYPE_CHECKING:
    from tree_sitter import Node


class Unmergeable(Exception):
    """The merge by syntax has no result. Another strategy may still have one."""


class Clash(Unmergeable):
    """Both sides changed one thing, so that no other way of merging them is right either. `at` is in the new file."""

    def __init__(self, reason: str, at: Node) -> None:
        super().__init__(reason)
        self.offset = at.start_byte


class Versions(NamedTuple):
    base: Node
    ours: Node
    theirs: Node


class Replaced(NamedTuple):
    """A run of members that we replace, remove or wrap."""

    base: Sequence[Node]
    ours: Sequence[Node]
    theirs: Sequence[Node]
    fresh: Sequence[Node]
    """All of upstream's new members of that block or list."""
    inner: Sequence[Node] = ()
    """If upstream edited what we wrap: the old statements, as they stand inside our block."""


class Gap(NamedTuple):
    """The point where we add members, as upstream has left it."""

    base: Node
    theirs: Node
    """The block or list, in each release."""
    above: tuple[Node, Node] | None
    below: tuple[Node, Node] | None
    """The nearest member on that side that both releases have, in each of them."""
    gone_above: Sequence[Node]
    gone_below: Sequence[Node]
    """The members between those and our addition that upstream removed."""
    fresh: Sequence[Node]
    """What upstream has between `above` and `below`."""

    @property
    def neighbours(self) -> list[tuple[Node, Node]]:
        return [pair for pair in (self.above, self.below) if pair]

    @property
    def nearest(self) -> Node:
        """The node of the new file that a stop points at."""
        return [*self.fresh, *(new for _, new in self.neighbours[::-1]), self.theirs][0]


@dataclass
class Merge:
    """The steps before a failure are kept, since they may be a reason against another strategy's proposal."""

    edits: list[Edit] = field(default_factory=list)
    """To the new file; none if upstream has the whole change."""
    failure: Unmergeable | None = None
    notes: list[str] = field(default_factory=list)
    upstream_rows: list[int] = field(default_factory=list)
    """Where upstream has parts of the change already."""
    combined: list[Versions] = field(default_factory=list)
    """The nodes, other than lists, that were merged part by part."""
    edited: list[Versions] = field(default_factory=list)
    """The members of a block or list that we change. One that we replace is its own `ours`."""
    replaced: list[Replaced] = field(default_factory=list)
    added: list[tuple[Sequence[Node], Gap]] = field(default_factory=list)
    both_new: list[tuple[Node, Node]] = field(default_factory=list)
    """Each new member of ours, with each of upstream's that it will share a block or list with."""
