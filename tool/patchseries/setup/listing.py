"""`series list`: the repository's images, an image's patches, and which images have which patches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from patchseries.model.patch.header import subject_of
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder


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


class ImageList(list[ImageSummary]):
    """A list of the images, whose JSON is an object."""

    def json_form(self) -> dict[str, Any]:
        return {"images": list(self)}


class PatchList(list[PatchSummary]):
    """A list of one image's patches, whose JSON is an object."""

    image: str

    def json_form(self) -> dict[str, Any]:
        return {"image": self.image, "patches": list(self)}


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
        return ImageList(
            ImageSummary(image, repo.series(image).description, list(repo.pins_of(image)), repo.series(image).patches)
            for image in repo.images()
        )


def list_patches(workspace: Workspace, image: str) -> PatchList:
    """The patches of `image` in their order, each with its subject and the files that it touches."""
    with workspace.reading():
        workspace.repo.pins_of(image)
        workspace.repo.drafts.update(VendorFolder(workspace.root, image).drafts)
        patches = PatchList(PatchSummary(p.name, subject_of(p.header), p.paths) for p in workspace.repo.patches(image))
        patches.image = image
        return patches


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
