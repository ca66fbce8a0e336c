"""A series with some of its patches left out, on the pins' trees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.languages.python.needed_names import require_names_kept
from patchseries.model.patch.leave_out import leave_out, names_left_out
from patchseries.model.patch.values import Patch
from patchseries.model.stack import Stack
from patchseries.repo.shared_patches import require_same_places
from patchseries.repo.workspace import Workspace


class Selection(NamedTuple):
    workspace: Workspace
    image: str
    left_out: list[str]

    @classmethod
    def of(cls, workspace: Workspace, image: str | None, without: Sequence[str], until: str | None) -> Selection:
        image = workspace.image(image)
        left_out = names_left_out(image, workspace.repo.series(image).patches, without, until)
        if without:
            patches, pristine = workspace.repo.patches(image), workspace.stack(image, 0)
            for patch in patches:
                pristine.trees[patch.pin].load(patch.paths)
            require_names_kept(patches, left_out, lambda patch, path: pristine.trees[patch.pin].get(path))
        return cls(workspace, image, left_out)

    @property
    def patches(self) -> list[Patch]:
        """The patches that are not left out, as they are stored."""
        repo = self.workspace.repo
        return [repo.patch(name) for name in repo.series(self.image).patches if name not in self.left_out]

    def stack(self) -> Stack:
        """The kept patches applied. Refuses if one of them needs a patch that is left out."""
        kept = self.patches
        if [patch.name for patch in kept] == self.workspace.repo.series(self.image).patches[: len(kept)]:
            stack = self.workspace.stack(self.image, len(kept))
        else:
            stack = self.workspace.stack(self.image, 0).push(self.placed_patches())._replace(applied=tuple(kept))
        require_same_places(self.workspace, self.image, stack)
        return stack

    def placed_patches(self) -> list[Patch]:
        """The patches that are not left out, with line numbers that hold without the others."""
        patches = self.workspace.repo.patches(self.image)
        pristine = self.workspace.pristine(self.workspace.repo.pins_of(self.image), patches)
        placed = {
            patch.name: patch
            for pin, tree in pristine.trees.items()
            for patch in leave_out([patch for patch in patches if patch.pin == pin], self.left_out, tree.get)
        }
        return [placed[patch.name] for patch in patches if patch.name in placed]
