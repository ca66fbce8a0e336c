"""What the repository holds."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.core.patch.header import subject_of
from patchseries.workspace.workspace import Workspace


class ImageSummary(NamedTuple):
    image: str
    description: str
    pins: list[str]
    patches: list[str]


class PatchSummary(NamedTuple):
    patch: str
    subject: str
    files: list[str]


def list_images(workspace: Workspace) -> list[ImageSummary]:
    repo = workspace.repo
    with workspace.reading():
        _ = repo.pins  # a broken or newer pins file is refused even where no image needs it
        return [
            ImageSummary(image, repo.series(image).description, list(repo.pins_of(image)), repo.series(image).patches)
            for image in repo.images()
        ]


def list_patches(workspace: Workspace, image: str) -> list[PatchSummary]:
    with workspace.reading():
        workspace.repo.pins_of(image)
        return [PatchSummary(p.name, subject_of(p.header), p.paths) for p in workspace.repo.patches(image)]
