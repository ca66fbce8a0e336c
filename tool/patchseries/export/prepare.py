"""Prepare one image's export. Whatever can refuse does so before anything is written."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from patchseries.disk.output import replacing, require_replaceable
from patchseries.errors import SeriesError, UsageError, abridged
from patchseries.export.formats import Folder, Format, OneFile
from patchseries.export.guard import guarded, is_listing
from patchseries.export.overlay import require_no_other_files, write_overlay
from patchseries.export.pyz import pyz_of
from patchseries.export.wheel import require_no_dropped_package, write_wheel
from patchseries.install.bundle import Bundle
from patchseries.install.caches import as_in_wheel, caches_at_risk
from patchseries.install.guard import guard_of
from patchseries.install.prebuilt import bypass_warnings, bypassable
from patchseries.install.receipt import Layer, Original, Receipt
from patchseries.model.packages.metadata import public_version
from patchseries.model.packages.platforms import wheel_tags, wheels_for_platform
from patchseries.model.patch.diff import diff_changes, renames_in
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import Changes, File, Patch, digest_of
from patchseries.model.pins import Pin, outside_package, pin_named
from patchseries.repo.bundles import bundle_of, declared_prebuilt_modules, require_diffs
from patchseries.repo.selection import Selection
from patchseries.upstream.kinds import installed_in
from patchseries.upstream.wheels.artifact import Artifact
from patchseries.upstream.wheels.tree import WheelTree
from patchseries.vendor_folder.status import folder_fingerprint


class ExportOptions(NamedTuple):
    platform: str | None
    force: bool
    sites: dict[str, str]
    """For an overlay or a diff: by pin, the folder of its package in the container. The key "" is for the rest."""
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
        require_diffs(selection.image, self.stack.applied)
        if not self.stack.applied:
            self._workspace.reporter.note(f"no patch of {selection.image} is exported, so the export changes nothing")
        self._declared = declared_prebuilt_modules(self.stack.applied)
        self.fingerprint = folder_fingerprint(list(self.stack.applied), self.stack.entries())
        pins, trees = self.stack.pins, self.stack.trees
        self.caches = caches_at_risk(
            [as_in_wheel(pins[x].package, path) for x in pins for path in trees[x].net_changes()]
        )

    def prepare(self, output: OneFile | Folder, path: Path) -> Prepared:
        if isinstance(output, Folder):
            if path.exists() and not path.is_dir():
                raise SeriesError(f"{path} is not a folder", hint="give -o a folder to write into")
            return output.prepare(self, path)
        require_replaceable(path)
        data, files = output.content(self), self.changed_files()

        def write() -> list[str]:
            with replacing(path, executable=output.is_program) as stream:
                stream.write(data)
            return files

        return Prepared(path, write)

    def changed_files(self) -> list[str]:
        return sorted(path for pin in self._chosen_pins() for path in self.stack.trees[pin].net_changes())

    def warn_of_bypasses(self, form: Format) -> None:
        """Name the prebuilt modules that would make the guard stop an import."""
        for pin in self.stack.pins.values() if form.warns_of_bypasses else ():
            for warning in bypass_warnings(pin.package, self._patches_of(pin.name), self._declared):
                self._workspace.reporter.warn(f"{self.selection.image}: {warning}")

    def diff(self) -> bytes:
        renames = renames_in(diff for patch in self.stack.applied for diff in patch.diffs)
        text = b""
        for name, site in self._sites().items():
            tree = self.stack.trees[name]
            changes = self._guarded(name, tree.net_changes(), site, overwrites=False)
            text += render_diffs(diff_changes(tree.pristine.get, changes, renames))
        return text

    def mbox(self) -> bytes:
        from patchseries.export.mails import mails_for

        used = self._chosen_pins()
        if len(used) > 1:
            raise UsageError(
                f"{self.selection.image} patches {' and '.join(used)}, and an mbox is for one project's checkout",
                hint=f"choose with --pin, as in --pin {used[0]}",
            )
        if not used:
            return b""
        return mails_for(self.selection, self.stack.pins[used[0]], self.stack.trees[used[0]].pristine)

    def bundle(self) -> Bundle:
        return bundle_of(self._workspace, self.selection.image)._replace(left_out=self.selection.left_out)

    def pyz(self) -> bytes:
        return pyz_of([self.bundle()])

    def overlay(self, folder: Path) -> Prepared:
        stack, changes = self.stack, self.stack.changes()
        unbuilt = [path for pin in stack.pins.values() for path in outside_package(pin, stack.trees[pin.name].changes)]
        if lost := abridged([path for path, file in changes.items() if file is None or path in unbuilt]):
            message = "an overlay cannot express a deletion, a rename, or a change outside the installed package"
            if not self._options.force:
                hint = "export another format; or pass --force to leave these out"
                raise SeriesError(message, details=lost, hint=hint)
            self._workspace.reporter.warn(f"{message}: {', '.join(lost)}")
        files: dict[str, File] = {}
        mounts, sites = [], self._sites()
        for name, site in sites.items():
            tree = stack.trees[name]
            own: Changes = {path: file for path, file in tree.net_changes().items() if file and path not in unbuilt}
            laid = self._guarded(name, own, site, overwrites=True)
            files |= {path: file for path, file in laid.items() if file}
            if site:  # no later overlay meets a mounted one, and without the listing the flags outlast a revision
                mounts += [f"{folder}/{x}:{site.rstrip('/')}/{x}:ro" for x in sorted(laid) if not is_listing(x)]
            else:
                self._workspace.reporter.note(
                    f"for `docker run` flags, pass --site {name}=DIR with the folder that Python imports it from: "
                    "site-packages, or the checkout of an editable install"
                )
        require_no_other_files(folder, files)

        def write() -> list[str]:
            write_overlay(folder, files)
            return sorted(files.keys() & changes.keys())

        # Flags for only some of the packages would start a container with half of the series.
        return Prepared(folder, write, mounts if all(sites.values()) else [])

    def _chosen_pins(self) -> list[str]:
        """The one that --pin names, or else all that have patches."""
        if self._options.pin is not None:
            return [pin_named(self._options.pin, self.stack.pins, self.selection.image).name]
        return list(dict.fromkeys(patch.pin for patch in self.stack.applied))

    def _sites(self) -> dict[str, str | None]:
        """For each pin that has changes: the folder that holds its package in the container, if that is known."""
        pins, image = self.stack.pins, self.selection.image
        given = {name and pin_named(name, pins, image).name: site for name, site in self._options.sites.items()}
        changed = (name for name, tree in self.stack.trees.items() if tree.net_changes())
        return {name: given.get(name) or given.get("") or self._site_of(pins[name]) for name in changed}

    def _site_of(self, pin: Pin) -> str | None:
        with suppress(SeriesError):  # an older pin does not record it, and its container image may be out of reach
            return installed_in(self._workspace.access, pin)
        return None

    def _patches_of(self, pin: str) -> list[Patch]:
        return [patch for patch in self.stack.applied if patch.pin == pin and patch.diffs]

    def _guarded(self, name: str, changes: Changes, site: str | None, *, overwrites: bool) -> Changes:
        pin, tree = self.stack.pins[name], self.stack.trees[name]
        guard = guard_of(pin.package, {path: digest_of(file) for path, file in tree.net_changes().items()})._replace(
            bypassed_by=bypassable(self._patches_of(name), self._declared),
            image=self.selection.image,
            version="" if " @ git+" in (pin.source or "") else public_version(pin.version),
        )
        return guarded(guard, changes, tree.pristine.get, site, overwrites=overwrites)

    def wheels(self, folder: Path) -> Prepared:
        changed = [name for name, tree in self.stack.trees.items() if tree.net_changes()]
        artifacts = [(name, artifact) for name in changed for artifact in self._artifacts(self.stack.pins[name])]
        for name in changed:
            self._workspace.tree(self.stack.pins[name]).require_same_everywhere(self.stack.trees[name].net_changes())
        require_no_dropped_package(folder, self.selection.image, [artifact.filename for _, artifact in artifacts])
        originals = [(name, artifact.whole(), artifact.filename) for name, artifact in artifacts]

        def write() -> list[str]:
            folder.mkdir(parents=True, exist_ok=True)
            written = []
            for name, original, filename in originals:
                changes = self.stack.trees[name].net_changes()
                written.append(write_wheel(original, filename, folder, changes, self._receipt(name)).name)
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
        patches = self._patches_of(pin)
        layer = Layer(self.selection.image, [patch.name for patch in patches], False, self.selection.left_out)
        return Receipt([layer._replace(bypassed_by=bypassable(patches, self._declared))], before, {}, [])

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
