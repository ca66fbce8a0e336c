"""What `bisect` tries patches on: the vendor folder, an install or views of one. Each is left as it was found."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from patchseries.disk.transaction import Transaction
from patchseries.errors import SeriesError, abridged
from patchseries.install.apply import apply
from patchseries.install.bundle import Bundle
from patchseries.install.locate import Site
from patchseries.install.package import delete_bytecode
from patchseries.install.restore_point import RestorePoint
from patchseries.install.view.command import require_sees_view
from patchseries.install.view.home import views_home
from patchseries.install.view.view import can_write, open_view
from patchseries.model.packages.metadata import normalized
from patchseries.model.stack import Stack
from patchseries.repo.bundles import bundle_of
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace
from patchseries.reporter import Reporter
from patchseries.vendor_folder.folder import VendorFolder
from patchseries.vendor_folder.status import folder_fingerprint


class Held(NamedTuple):
    fingerprint: str
    environment: Mapping[str, str] = os.environ
    """That of a command which is to see this state."""


class BisectTarget(Protocol):
    def hold(self, count: int) -> Held:
        """Make it have the series' first `count` patches."""

    def restore(self) -> None: ...


def install_target(
    workspace: Workspace, image: str, site: Site, command: Sequence[str], switches: dict[str, bool]
) -> BisectTarget:
    """The install itself if it can be written, which any command sees. Call it inside `workspace.reading()`."""
    bundle = bundle_of(workspace, image)
    folders = []
    for package in bundle.packages:
        install, paths = site.install_of(normalized(package.name)), list(package.pristine_digests())
        root = install.find_root(paths)
        folders += [install.site, install.info, *(os.path.dirname(os.path.join(root, path)) for path in paths)]
    if all(map(can_write, folders)):
        return InstallTarget(bundle, site, workspace.reporter, switches)
    workspace.reporter.note("the install cannot be written, so the command runs on views of it")
    return ViewTarget(workspace, bundle, site, command, switches)


class InstallTarget:
    """Installed packages, patched with `apply`'s `switches`."""

    def __init__(self, bundle: Bundle, site: Site, reporter: Reporter, switches: dict[str, bool]) -> None:
        self._bundle, self._site, self._reporter, self._switches = bundle, site, reporter, switches
        self._found = RestorePoint(bundle, site, reporter)

    def hold(self, count: int) -> Held:
        self.restore()  # so that the series keeps its place among stacked ones, even after a state with no patch
        bundle = self._bundle._replace(left_out=self._bundle.series[count:])
        return Held(apply(bundle, self._site.afresh(), self._reporter, **self._switches).fingerprint)

    def restore(self) -> None:
        self._found.restore()


class ViewTarget:
    """One view after another, each in a temporary folder."""

    def __init__(
        self, workspace: Workspace, bundle: Bundle, site: Site, command: Sequence[str], switches: dict[str, bool]
    ) -> None:
        self._workspace, self._bundle, self._site = workspace, bundle, site
        self._command, self._switches = command, switches
        self._home = tempfile.mkdtemp(prefix="bisect-", dir=views_home())

    def hold(self, count: int) -> Held:
        self.restore()
        os.mkdir(self._home, 0o700)
        bundle = self._bundle._replace(left_out=self._bundle.series[count:])
        view = open_view(bundle, self._site, self._workspace.reporter, self._home, **self._switches)
        require_sees_view(self._command, view.changed, str(self._workspace.start))
        return Held(view.fingerprint, view.environment(os.environ))

    def restore(self) -> None:
        shutil.rmtree(self._home, ignore_errors=True)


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

    def hold(self, count: int) -> Held:
        stack = self._pristine.push(self._patches[:count])
        with self._workspace.writing() as transaction:
            self._stage(transaction, stack)
        return Held(folder_fingerprint(self._patches[:count], stack.entries()))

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
