"""A series' patches, applied in memory to the trees of its pins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.patch.apply import patch_failures
from patchseries.model.patch.values import Changes, File, Patch
from patchseries.model.pins import Pin
from patchseries.model.tree import Entry, Patched, Tree


class Stack(NamedTuple):
    pins: dict[str, Pin]
    trees: dict[str, Patched]
    """By pin."""
    applied: tuple[Patch, ...] = ()

    @classmethod
    def pristine(cls, pins: dict[str, Pin], trees: Mapping[str, Tree]) -> Stack:
        return cls(pins, {name: Patched(trees[name]) for name in pins})

    def with_patch(self, patch: Patch, changes: Changes) -> Stack:
        trees = self.trees | {patch.pin: self.trees[patch.pin].with_changes(changes)}
        return Stack(self.pins, trees, (*self.applied, patch))

    def push(self, patches: Sequence[Patch]) -> Stack:
        """The stack with these patches applied too. Raises every failure of every patch at once."""
        stack, failures = self.attempt(patches)
        if failures:
            raise patch_failures([error for errors in failures.values() for error in errors])
        return stack

    def attempt(self, patches: Sequence[Patch]) -> tuple[Stack, dict[str, list[SeriesError]]]:
        """The stack with every hunk that matches, and the errors of each patch that fails."""
        stack, failures = self, {}
        for patch in patches:
            attempt = stack.trees[patch.pin].attempt(patch)
            if errors := attempt.errors + stack._trespasses(patch):
                failures[patch.name] = errors
            stack = stack.with_patch(patch, attempt.changes)
        return stack, failures

    def entries(self) -> dict[str, Entry]:
        """All the trees in one folder. Where two have a path, such as README.md, the earlier pin keeps it."""
        return {path: entry for tree in reversed(self.trees.values()) for path, entry in tree.entries.items()}

    def get(self, path: str) -> File | None:
        return next(filter(None, (tree.get(path) for tree in self.trees.values())), None)

    def changes(self) -> Changes:
        return {path: file for tree in self.trees.values() for path, file in tree.net_changes().items()}

    def owner_of(self, path: str) -> str | None:
        """The pin that has this file or, for a new one, its top folder."""
        owners = [name for name, tree in self.trees.items() if path in tree.changes or path in tree.pristine.entries]
        top = path.partition("/")[0]
        return next(iter(owners or [name for name, tree in self.trees.items() if top in tree.pristine.folders]), None)

    def _trespasses(self, patch: Patch) -> list[SeriesError]:
        return [
            SeriesError(
                f"{patch.name} touches {path}, which belongs to the pin {owner}",
                hint=f"put that change in a patch under patches/{owner}/",
            )
            for path in patch.paths
            if len(self.trees) > 1
            and (owner := self.owner_of(path)) not in (None, patch.pin)
            # Two pins of one package stand side by side only while `import` chooses between them.
            and self.pins[owner].package != self.pins[patch.pin].package
        ]
