"""What was edited in installed packages since a series was applied to them. The install is only read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from patchseries.disk.transaction import digest_at
from patchseries.errors import SeriesError, abridged
from patchseries.install.layers import plan_without
from patchseries.install.locate import Site
from patchseries.install.package import Installed
from patchseries.model.packages.metadata import normalized, public_version, record_hashes, record_paths
from patchseries.model.patch.sections import MAX_PATCH_BYTES
from patchseries.model.patch.values import Changes, File, digest_of
from patchseries.model.paths import is_metadata, is_stray
from patchseries.model.pins import Pin
from patchseries.model.tree import Patched
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace


class LiveEdits(NamedTuple):
    before: Changes
    """Each edited file, as it was installed or as `apply` left it."""
    after: Changes


def applied_images(site: Site, pins: dict[str, Pin]) -> list[str]:
    """The series that the receipts of the pinned packages name, the lowest first."""
    packages = dict.fromkeys(normalized(pin.package) for pin in pins.values())
    installed = [Installed(site.install_of(package), []) for package in packages if package in site.installs]
    return list(dict.fromkeys(layer.image for found in installed for layer in found.layers))


def live_edits(workspace: Workspace, site: Site, pin: Pin, source: Patched, series: Patched) -> LiveEdits:
    """`source` is the release that is said to be installed, and `series` the tree that the edits are to join."""
    tops = {path.partition("/")[0] for path in source.pristine.entries if path.endswith("/__init__.py")}
    found = Installed(site.install_of(normalized(pin.package)), sorted(tops))
    site.require_unshadowed(found.root, sorted(tops))
    expected = _expected_digests(workspace, found, pin, source, is_named=source is not series)
    now = {path: digest_at(f"{found.root}/{path}") for path in [*expected, *_unlisted_files(site, found, expected)]}
    saved = {path: entry.digest for path, entry in series.entries.items()}
    edited = sorted(path for path, digest in now.items() if digest not in (expected.get(path), saved.get(path)))
    edits, unknown = LiveEdits({}, {}), []
    for path in edited:
        if reason := _why_no_patch_holds(found, path):
            if expected.get(path):
                raise _unsavable_edit(path, reason)
            workspace.reporter.warn(f"left out {path}, which {reason}")
            continue
        if found.current_digest(path) in (expected.get(path), saved.get(path)):  # but for the call of a guard
            continue
        versions = _earlier_versions(workspace, found, pin, path, [series, source])
        before = next((file for file in versions if digest_of(file) == expected.get(path)), None)
        if before is None and expected.get(path):
            unknown.append(path)
        elif before and b"\0" in before.data:
            raise _unsavable_edit(path, "was a binary file")
        else:
            after = found.current(path)
            # Installers and container mounts differ in the modes that they give, so a mode is not taken for an edit.
            edits.before[path], edits.after[path] = before, after and File(after.data, (before or after).executable)
    if unknown:
        raise _unknown_base(found, pin, unknown)
    return edits


def _expected_digests(
    workspace: Workspace, found: Installed, pin: Pin, source: Patched, is_named: bool
) -> dict[str, str | None]:
    """Each source file's digest, if nobody had touched the install since `apply`.

    `is_named` says that the user gave `pin` with --from, so its version need not be the installed one's.
    """
    pinned = {path: entry.digest for path, entry in source.pristine.entries.items() if not is_metadata(path)}
    record = (found.install.record or b"") if found.root == found.install.site else b""
    recorded = {path: digest for path, (kind, digest) in record_hashes(record).items() if kind == "sha256"}
    listed = [path for path in record_paths(record) if not is_metadata(path) and not path.startswith(("..", "/"))]
    present = {path: digest for path, digest in pinned.items() if os.path.isfile(f"{found.root}/{path}")}
    if not _is_same_version(found, pin) and not is_named and not recorded.keys() & pinned.keys():
        raise SeriesError(
            f"{pin.package} {found.install.version} is installed, not {pin.version}, and no RECORD has its digests, "
            "so edits cannot be told from upstream's changes",
            hint="name the installed release or commit with --from SOURCE",
            code="unknown-base",
        )
    if not listed:
        workspace.reporter.warn(
            f"no RECORD lists the files in {found.root}, so all that differs from {pin.label} counts as edited, "
            "and no missing file as deleted"
        )
    # A container image or a folder may hold changes that its own RECORD does not know of.
    is_pin_exact = not listed or ("tree" in pin.digests and _is_same_version(found, pin))
    sources = (path for path in listed if path in pinned or (path.endswith(".py") and path in recorded))
    expected = {path: recorded.get(path) or pinned[path] for path in sources} | (present if is_pin_exact else {})
    return {**expected, **(found.receipt.after if found.receipt else {})}


def _unlisted_files(site: Site, found: Installed, expected: dict[str, str | None]) -> Iterator[str]:
    """The files in the package's folders that no installed package lists, since two may share a folder."""
    paths = []
    for top in sorted({path.partition("/")[0] for path in expected if "/" in path}):
        for parent, _, names in os.walk(f"{found.root}/{top}"):
            paths += [os.path.relpath(f"{parent}/{name}", found.root) for name in names]
    if unknown := {path for path in paths if path not in expected and not is_stray(path)}:
        neighbours = (install for installs in site.installs.values() for install in installs)
        records = (install.record or b"" for install in neighbours if install.site == found.root)
        yield from unknown.difference(*map(record_paths, records))


def _why_no_patch_holds(found: Installed, path: str) -> str | None:
    full = f"{found.root}/{path}"
    if os.path.islink(full):
        return "is a symlink"
    if os.path.isfile(full) and os.path.getsize(full) > MAX_PATCH_BYTES:
        return f"is over the limit of {MAX_PATCH_BYTES >> 20} MiB for a patch"
    return "is a binary file" if (file := found.current(path)) and b"\0" in file.data else None


def _unsavable_edit(path: str, reason: str) -> SeriesError:
    """A new file of that kind is mostly a dump. A change to one of the package's own is part of the fix."""
    return SeriesError(
        f"{path} was changed and {reason}, so the patch would lack that change",
        hint="replace a symlink by the file behind it; put any other file back, and copy it into the image yourself",
    )


def _earlier_versions(
    workspace: Workspace, found: Installed, pin: Pin, path: str, trees: list[Patched]
) -> Iterator[File | None]:
    """Each text that the file may have had before the edit. Its digest says which one it was."""
    for tree in trees:
        yield from (tree.get(path), tree.pristine.get(path))
    for layer in found.layers:
        with suppress(SeriesError):  # the series may have been renamed or broken since
            others = [name for name in workspace.repo.series(layer.image).patches if name not in layer.patches]
            yield Selection(workspace, layer.image, others).stack().get(path)
    yield plan_without(found, set()).changes.get(path)


def _is_same_version(found: Installed, pin: Pin) -> bool:
    return public_version(found.install.version) == public_version(pin.version)


def _unknown_base(found: Installed, pin: Pin, paths: list[str]) -> SeriesError:
    if _is_same_version(found, pin):
        hint = "check out the revision of this repository that the install was patched from, and capture there"
    else:
        version = public_version(found.install.version)
        hint = f"{pin.package} {version} is installed, not {pin.version}; add --from {pin.package}=={version}"
    return SeriesError(
        "these files were edited, but neither the pin nor the series has the text that they had before",
        details=abridged(paths),
        hint=hint,
        code="unknown-base",
    )
