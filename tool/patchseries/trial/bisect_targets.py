"""What `bisect` tries patches on: the vendor folder or an install. Each can be put back as it was found."""

from __future__ import annotations

import os
from typing import Protocol

from patchseries.disk.transaction import Transaction
from patchseries.errors import SeriesError, abridged
from patchseries.install.apply import apply
from patchseries.install.locate import Site
from patchseries.install.package import delete_bytecode
from patchseries.install.restore_point import RestorePoint
from patchseries.model.stack import Stack
from patchseries.repo.bundles import bundle_of
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder
from patchseries.vendor_folder.status import folder_fingerprint


class BisectTarget(Protocol):
    def hold(self, count: int) -> str:
        """Make it have the series' first `count` patches; gives the fingerprint."""

    def restore(self) -> None: ...


class InstallTarget:
    """Installed packages, patched with `apply`'s `switches`. Create it inside `workspace.reading()`."""

    def __init__(
        self, workspace: Workspace, image: str, site: str | None, python: str | None, switches: dict[str, bool]
    ) -> None:
        self._bundle, self._reporter, self._switches = bundle_of(workspace, image), workspace.reporter, switches
        self._site = Site.find(folder=site, python=python)
        self._found = RestorePoint(self._bundle, self._site, self._reporter)

    def hold(self, count: int) -> str:
        self.restore()  # so that the series keeps its place among stacked ones, even after a state with no patch
        site = Site(self._site.folders, self._site.label)  # a Site remembers each RECORD
        bundle = self._bundle._replace(left_out=self._bundle.series[count:])
        return apply(bundle, site, self._reporter, **self._switches).fingerprint

    def restore(self) -> None:
        self._found.restore()


class VendorTarget:
    """A vendor folder. Only files that the series touches are written. Create it inside `workspace.reading()`."""

    def __init__(self, workspace: Workspace, image: str) -> None:
        self._workspace, self._image = workspace, image
        self._patches = workspace.repo.patches(image)
        self._touched = {path for patch in self._patches for path in patch.paths}
        self._pristine = workspace.stack(image, 0)
        workspace.stack(image)  # refuses a series that does not apply
        folder = VendorFolder(workspace.root, image)
        self._found: Stack | None = None
        if not os.path.lexists(folder.path):
            return
        found = Selection(workspace, image, [x.name for x in self._patches if x.name not in folder.applied])
        checkout = folder.checkout
        if not checkout or checkout.forced or not checkout.is_of(self._pristine.pins, found.patches):
            raise SeriesError(
                f"{folder.label} is not as the series now has it, so it could not be put back afterwards",
                hint=f"run `series apply {image}` first",
            )
        if edited := sorted(self._touched.intersection(folder.edited)):
            raise SeriesError(
                f"{folder.label} has unsaved edits",
                details=abridged(edited),
                hint=f"save them with `series refresh {image}`, or discard them with `series apply {image} --force`",
                code="unsaved-edits",
            )
        self._found = found.stack()

    def hold(self, count: int) -> str:
        stack = self._pristine.push(self._patches[:count])
        with self._workspace.writing() as transaction:
            self._stage(transaction, stack)
        return folder_fingerprint(self._patches[:count], stack.entries())

    def restore(self) -> None:
        with self._workspace.writing(during_move=True) as transaction:
            folder = VendorFolder(self._workspace.root, self._image)
            if self._found:
                self._stage(transaction, self._found)
            elif folder.edited:
                self._stage(transaction, self._pristine)
                self._workspace.reporter.note(f"{folder.label} stays, since the command wrote files there")
            else:
                folder.stage_removal(transaction)

    def _stage(self, transaction: Transaction, stack: Stack) -> None:
        folder = VendorFolder(self._workspace.root, self._image)
        if edited := sorted(self._touched.intersection(folder.edited)):
            raise SeriesError(
                f"files in {folder.label} were edited while the command ran, so it is left as it is",
                details=abridged(edited),
                hint=f"copy out what you want to keep, then run `series apply {self._image} --force`",
                code="unsaved-edits",
            )
        changed = folder.stage(transaction, stack, keep=folder.edited)
        for path in self._touched.intersection(changed):
            delete_bytecode(transaction, os.path.join(folder.path, path))
