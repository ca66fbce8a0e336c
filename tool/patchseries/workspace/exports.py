"""Prepare one image's export. Whatever can refuse does so before anything is written."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchseries.core.formats.metadata import normalized
from patchseries.core.formats.pins import Pin, outside_package, pin_named
from patchseries.core.formats.platforms import wheel_tags, wheels_for_platform
from patchseries.core.patch.diff import diff_changes, renames_in
from patchseries.core.patch.render import render_diffs
from patchseries.errors import SeriesError, UsageError, abridged
from patchseries.outside.output import replacing, require_replaceable
from patchseries.sources.artifact import Artifact
from patchseries.sources.kinds import installed_in
from patchseries.sources.wheel import WheelTree
from patchseries.targets.export.overlay import guessed_site, require_no_other_files, write_overlay
from patchseries.targets.export.pyz import pyz_of
from patchseries.targets.export.wheel import write_wheel
from patchseries.targets.site.caches import as_in_wheel, caches_at_risk
from patchseries.targets.site.prebuilt import bypass_warnings
from patchseries.targets.site.receipt import Layer, Original, Receipt
from patchseries.workspace.bundles import bundle_of, declared_prebuilt_modules
from patchseries.workspace.selection import Selection
from patchseries.workspace.vendor_status import folder_fingerprint


class ExportOptions(NamedTuple):
    platform: str | None
    force: bool
    sites: dict[str, str]
    """For an overlay: by pin, the folder that holds its package in the container. The key "" is for the rest."""
    pin: str | None


class Prepared(NamedTuple):
    path: Path
    write: Callable[[], list[str]]
    """Gives the files to report."""
    mounts: Sequence[str] = ()


class Export:
    def __init__(self, selection: Selection, options: ExportOptions) -> None:
        self.selection, self._options, self._workspace = selection, options, selection.workspace
        self.stack = selection.stack()
        if self.stack.applied and not self.stack.changes():
            raise SeriesError(
                f"the patches of {selection.image} change nothing, so there is nothing to export",
                hint=f"save your edits with `series refresh {selection.image}`, or delete those patches",
                code="changes-nothing",
            )
        if not self.stack.applied:
            self._workspace.reporter.note(f"no patch of {selection.image} is exported, so the export changes nothing")
        self._declared = declared_prebuilt_modules(self.stack.applied)
        self.fingerprint = folder_fingerprint(list(self.stack.applied), self.stack.entries())
        pins, trees = self.stack.pins, self.stack.trees
        self.caches = caches_at_risk(
            [as_in_wheel(pins[x].package, path) for x in pins for path in trees[x].net_changes()]
        )

    def prepare(self, form: str, path: Path) -> Prepared:
        if form in ("wheel", "overlay"):
            if path.exists() and not path.is_dir():
                raise SeriesError(f"{path} is not a folder", hint="give -o a folder to write into")
            return self._wheels(path) if form == "wheel" else self._overlay(path)
        require_replaceable(path)
        files = sorted(self.stack.changes())
        if form == "mbox":
            data, files = self.mbox()
        else:
            data = self._pyz() if form == "pyz" else self.diff()

        def write() -> list[str]:
            with replacing(path, executable=form == "pyz") as stream:
                stream.write(data)
            return files

        return Prepared(path, write)

    def warn_of_bypasses(self, form: str) -> None:
        """Name what could make a container run unpatched code. A pyz looks for prebuilt modules itself."""
        warnings = [cache.warning(self.fingerprint) for cache in self.caches]
        if form != "pyz":
            for pin in self.stack.pins.values():
                own = [patch for patch in self.stack.applied if patch.pin == pin.name]
                warnings += bypass_warnings(pin.package, own, self._declared)
        for warning in warnings if form != "mbox" else ():
            self._workspace.reporter.warn(f"{self.selection.image}: {warning}")

    def diff(self) -> bytes:
        renames = renames_in(diff for patch in self.stack.applied for diff in patch.diffs)
        trees = self.stack.trees.values()
        return b"".join(render_diffs(diff_changes(tree.pristine.get, tree.net_changes(), renames)) for tree in trees)

    def mbox(self) -> tuple[bytes, list[str]]:
        """The mails, and the files that they change."""
        from patchseries.workspace.mails import mails_for

        used = list(dict.fromkeys(patch.pin for patch in self.stack.applied))
        if self._options.pin is not None:
            used = [pin_named(self._options.pin, self.stack.pins, self.selection.image).name]
        if len(used) > 1:
            raise UsageError(
                f"{self.selection.image} patches {' and '.join(used)}, and an mbox is for one project's checkout",
                hint=f"choose with --pin, as in --pin {used[0]}",
            )
        if not used:
            return b"", []
        tree = self.stack.trees[used[0]]
        return mails_for(self.selection, self.stack.pins[used[0]], tree.pristine), sorted(tree.net_changes())

    def _pyz(self) -> bytes:
        bundle = bundle_of(self._workspace, self.selection.image)
        return pyz_of(bundle._replace(left_out=self.selection.left_out))

    def _overlay(self, folder: Path) -> Prepared:
        stack, changes = self.stack, self.stack.changes()
        unbuilt = [path for pin in stack.pins.values() for path in outside_package(pin, stack.trees[pin.name].changes)]
        if lost := abridged([path for path, file in changes.items() if file is None or path in unbuilt]):
            message = "an overlay cannot express a deletion, a rename, or a change outside the installed package"
            if not self._options.force:
                hint = "export another format; or pass --force to leave these out"
                raise SeriesError(message, details=lost, hint=hint)
            self._workspace.reporter.warn(f"{message}: {', '.join(lost)}")
        files = {path: file for path, file in sorted(changes.items()) if file and path not in unbuilt}
        require_no_other_files(folder, files)
        given = {
            name and pin_named(name, stack.pins, self.selection.image).name: site
            for name, site in self._options.sites.items()
        }
        sites: dict[str, str] = {}
        for name, tree in stack.trees.items():
            if own := files.keys() & tree.changes.keys():
                sites |= dict.fromkeys(own, given.get(name) or given.get("") or self._site_of(stack.pins[name]))

        def write() -> list[str]:
            write_overlay(folder, files)
            return list(files)

        return Prepared(folder, write, [f"{folder}/{path}:{sites[path].rstrip('/')}/{path}:ro" for path in files])

    def _site_of(self, pin: Pin) -> str:
        """The folder that holds the package in the container: as the pin knows it, or else a guess."""
        with suppress(SeriesError):  # an older pin does not record it, and its container image may be out of reach
            if known := installed_in(self._workspace.access, pin):
                return known
        guess = guessed_site(normalized(pin.package))
        self._workspace.reporter.warn(
            f"the mounts for {pin.package} guess that it is in {guess}. With a venv or an editable install elsewhere, "
            f"they do nothing or break its imports. Ask `pip show {shlex.quote(pin.package)}` in the container, "
            f"then pass --site {pin.name}=DIR"
        )
        return guess

    def _wheels(self, folder: Path) -> Prepared:
        changed = [name for name, tree in self.stack.trees.items() if tree.net_changes()]
        artifacts = [(name, artifact) for name in changed for artifact in self._artifacts(self.stack.pins[name])]
        for name in changed:
            self._workspace.tree(self.stack.pins[name]).require_same_everywhere(self.stack.trees[name].net_changes())
        originals = [(name, artifact.whole(), artifact.filename) for name, artifact in artifacts]

        def write() -> list[str]:
            folder.mkdir(parents=True, exist_ok=True)
            written = [
                write_wheel(original, filename, folder, self.stack.trees[name].net_changes(), self._receipt(name)).name
                for name, original, filename in originals
            ]
            releases = tuple("-".join(name.split("-")[:2]) + "-" for name in written)
            if older := sorted(path.name for path in folder.glob("*.whl") if not path.name.startswith(releases)):
                self._workspace.reporter.warn(
                    f"{folder} also holds wheels that are not of this export: {', '.join(older)}"
                )
            return written

        return Prepared(folder, write)

    def _receipt(self, pin: str) -> Receipt:
        tree = self.stack.trees[pin]
        files = {path: tree.pristine.get(path) for path in tree.net_changes()}
        before = {
            path: file and Original(file.data, 0o755 if file.executable else 0o644) for path, file in files.items()
        }
        patches = [patch.name for patch in self.stack.applied if patch.pin == pin and patch.diffs]
        return Receipt([Layer(self.selection.image, patches, False, self.selection.left_out)], before, {}, [])

    def _artifacts(self, pin: Pin) -> list[Artifact]:
        """One platform's wheels: several where each Python version has its own."""
        tree, platform = self._workspace.tree(pin), self._options.platform
        if not isinstance(tree, WheelTree):
            raise SeriesError(f"the pin {pin.name} is not of a wheel, so none can be made from it", hint="export a pyz")
        artifacts = {reader.artifact.filename: reader.artifact for reader in tree.readers}
        fitting = wheels_for_platform(platform, artifacts) if platform else list(artifacts)
        if len({name.rpartition("-")[2] for name in fitting}) != 1:
            problem = "has wheels for several platforms" if fitting else f"has no wheel for {platform}"
            raise SeriesError(
                f"{pin.label} {problem}",
                details=map(wheel_tags, fitting or artifacts),
                hint="choose with --platform, such as linux/arm64 or any part of a tag above",
            )
        return [artifacts[name] for name in fitting]
