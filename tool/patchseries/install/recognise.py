"""Infer the receipt of a package that holds a series' result and has none.

An overlay or a diff writes no receipt. Undoing the patches only proposes what the files were before: the proposal
counts if it has the pin's digests, and gives today's files when patched again.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection

from patchseries.install.bundle import Package
from patchseries.install.package import Installed
from patchseries.install.receipt import Layer, Original, Receipt
from patchseries.model.packages.metadata import record_hashes
from patchseries.model.patch.apply import attempt_patch
from patchseries.model.patch.values import Changes, File, FileDiff, Patch, digest_of, reversed_hunks


def inferred_receipt(image: str, package: Package, found: Installed) -> Receipt | None:
    """The receipt that `apply` would have left, or None unless the files are the pin's plus some of the diffs."""
    pinned = package.pristine_digests()
    current = {path: found.current(path) for path in pinned}
    files, undone = _undo(package, current)
    if any(digest_of(files[path]) != digest for path, digest in pinned.items()):
        return None
    originals = dict(files)
    for patch in reversed(undone):
        files.update(attempt_patch(patch, files.get).changes)
    after = {path: digest_of(current[path]) for path in pinned if current[path] != originals[path]}
    # What RECORD vouches for came with the package: a later release may hold the same fix.
    shipped = record_hashes(found.install.record or b"")
    if files != current or any(path in shipped and _has_hash(current[path], *shipped[path]) for path in after):
        return None
    whole = [patch.name for patch in package.patches if len(patch.diffs) == sum(x.name == patch.name for x in undone)]
    left_out = [patch.name for patch in package.patches if patch.name not in whole]
    before = {path: _with_mode(originals[path], os.path.join(found.root, path)) for path in after}
    return Receipt([Layer(image, whole, False, left_out)], before, after, [])


def inferred_originals(package: Package, found: Installed, listed: Collection[str]) -> dict[str, Original | None]:
    """The originals of files that are patched but not `listed` in the receipt, as after capturing a live edit."""
    patches = [
        patch._replace(diffs=tuple(diff for diff in patch.diffs if not any(path in listed for path in diff.paths)))
        for patch in package.patches
    ]
    receipt = inferred_receipt("", package._replace(patches=patches), found)
    return receipt.before if receipt else {}


def _has_hash(file: File | None, algorithm: str, digest: str) -> bool:
    return file is not None and hashlib.new(algorithm, file.data).hexdigest() == digest


def _undo(package: Package, current: Changes) -> tuple[Changes, list[Patch]]:
    """The files with every diff undone that can be, and those diffs as patches of one diff each, the last first."""
    pinned, files, undone = package.pristine_digests(), dict(current), []
    for patch in reversed(package.patches):
        for diff in reversed(patch.diffs):
            changes_only_mode = len(diff.paths) == 1 and diff.old_path and diff.new_path and not diff.hunks
            if changes_only_mode or any(digest_of(files[path]) != pinned[path] for path in diff.paths):
                attempt = attempt_patch(patch._replace(diffs=(_reversed(diff),)), files.get)
                if not attempt.errors:
                    files.update(attempt.changes)
                    undone.append(patch._replace(diffs=(diff,)))
    return files, undone


def _reversed(diff: FileDiff) -> FileDiff:
    changes_mode = diff.old_path and diff.new_path and diff.executable is not None
    executable = not diff.executable if changes_mode else diff.executable
    return FileDiff(diff.new_path, diff.old_path, tuple(reversed_hunks(diff.hunks)), executable)


def _with_mode(file: File | None, path: str) -> Original | None:
    if file is None:
        return None
    mode = os.stat(path).st_mode & 0o666 if os.path.exists(path) else 0o644
    return Original(file.data, mode | (mode & 0o444) >> 2 if file.executable else mode)
