"""`series list`: the repository's images, an image's patches, and which images have which patches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from patchseries.model.patch.header import subject_of
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class ImageSummary:
    """One image. Its description is the comment at the top of its series file."""

    image: str
    description: str
    pins: list[str]
    patches: list[str]


@dataclass(frozen=True)
class PatchSummary:
    """One patch, with the files that it touches."""

    patch: str
    subject: str
    files: list[str]


@dataclass(frozen=True)
class ImageList:
    """Every image."""

    images: list[ImageSummary]


@dataclass(frozen=True)
class PatchList:
    """One image's patches, in their order."""

    image: str
    patches: list[PatchSummary]


@dataclass(frozen=True)
class MatrixRow:
    """One patch, and whether each image lists or parks it."""

    patch: str
    images: dict[str, Literal["listed", "parked"]]
    """Only the images whose series files name the patch."""


@dataclass(frozen=True)
class Matrix:
    """Every patch against every image."""

    images: list[str]
    patches: list[MatrixRow]


def list_images(workspace: Workspace) -> ImageList:
    """Each image, with its description, pins and patches."""
    repo = workspace.repo
    with workspace.reading():
        _ = repo.pins  # a broken or newer pins file is refused even where no image needs it
        series = {image: repo.series(image) for image in repo.images()}
        return ImageList([ImageSummary(x, s.description, list(repo.pins_of(x)), s.patches) for x, s in series.items()])


def list_patches(workspace: Workspace, image: str) -> PatchList:
    """The patches of `image` in their order, each with its subject and the files that it touches."""
    with workspace.reading():
        image = VendorState(workspace, image).image
        workspace.repo.pins_of(image)
        patches = workspace.repo.patches(image)
        return PatchList(image, [PatchSummary(patch.name, subject_of(patch.header), patch.paths) for patch in patches])


def list_matrix(workspace: Workspace) -> Matrix:
    """Which images list or park each patch. A patch that no series names has a row too."""
    repo = workspace.repo
    with workspace.reading():
        _ = repo.pins
        rows = {name: MatrixRow(name, {}) for name in repo.patch_files()}
        for image in repo.images():
            listed = repo.series(image).patches
            for name in (*listed, *repo.parked(image)):
                rows.setdefault(name, MatrixRow(name, {})).images[image] = "listed" if name in listed else "parked"
        return Matrix(repo.images(), [rows[name] for name in sorted(rows)])
