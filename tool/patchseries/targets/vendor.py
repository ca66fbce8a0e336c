"""vendor/IMAGE/: upstream source with patches applied, for reading and editing."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from patchseries.core.formats.pins import Pin
from patchseries.core.patch.model import Changes, File, Patch, fingerprint, sha256
from patchseries.core.patch.render import render_diffs
from patchseries.core.trees.paths import checked_path
from patchseries.core.trees.stack import Stack
from patchseries.core.trees.tree import Entry, differing_paths
from patchseries.errors import SeriesError, abridged
from patchseries.outside.transaction import Transaction, read_file
from patchseries.targets.folder import fill_folder, stream_files
from patchseries.targets.vendor_scan import Scanner, read_changes

STATE_FOLDER = "vendor/.series"
_FORMAT = 1


class Checkout(NamedTuple):
    """What the tool last put in the folder."""

    pins: dict[str, list[str]]
    patches: dict[str, str]
    """The applied patches in order, each with the digest of its diff."""
    forced: str
    """If the top patch did not apply: the fingerprint of what there is of it, which counts as unsaved edits."""
    files: dict[str, Entry]

    def is_of(self, pins: dict[str, Pin], patches: Iterable[Patch]) -> bool:
        return self.pins == _contents(pins) and list(self.patches.items()) == list(_digests(patches).items())


def _contents(pins: dict[str, Pin]) -> dict[str, list[str]]:
    return {name: pin.content for name, pin in pins.items()}


def _digests(patches: Iterable[Patch]) -> dict[str, str]:
    return {patch.name: sha256(render_diffs(patch.diffs)) for patch in patches}


def _fingerprint_of_difference(found: dict[str, Entry], expected: dict[str, Entry]) -> str:
    return fingerprint({path: str(found.get(path)) for path in differing_paths(found, expected)})


class VendorFolder:
    def __init__(self, root: Path, image: str) -> None:
        self.image = image
        self.label = f"vendor/{image}"
        self.path = str(root / self.label)
        self._state_folder = str(root / STATE_FOLDER)
        self._state_path = f"{self._state_folder}/{image}.files.json"
        self._stats_path = f"{self._state_folder}/{image}.stats.json"

    @cached_property
    def checkout(self) -> Checkout | None:
        try:
            saved = json.loads(read_file(self._state_path) or b"")
            if saved["format"] != _FORMAT or (not os.listdir(self.path) and saved["files"]):
                return None
            files = {path: Entry(*entry) for path, entry in saved["files"].items()}
            return Checkout(saved["pins"], saved["patches"], saved["forced"], files)
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            return None

    @property
    def applied(self) -> list[str]:
        return list(self.checkout.patches) if self.checkout else []

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(read_file(self._stats_path) if self.checkout else None)

    @cached_property
    def on_disk(self) -> dict[str, Entry]:
        if not os.path.lexists(self.path):
            return {}
        return self._scanner.scan(self.path, self.checkout.files if self.checkout else ())

    @cached_property
    def edited(self) -> list[str]:
        return differing_paths(self.on_disk, self.checkout.files if self.checkout else {})

    def is_as_left(self) -> bool:
        """Whether it shows a patch that does not apply, and the user has not worked on that since."""
        checkout = self.checkout
        return bool(checkout and checkout.forced == _fingerprint_of_difference(self.on_disk, checkout.files))

    def read_edits(self) -> Changes:
        return read_changes(self.path, self.on_disk, self.edited, self.label)

    def require_saved(self, stack: Stack | None = None) -> None:
        """Refuse if edits would be lost. One that `stack` has too is not lost."""
        unsaved = self.edited
        if unsaved and stack:
            wanted = stack.entries()
            unsaved = [path for path in unsaved if self.on_disk.get(path) != wanted.get(path)]
            if not self.checkout:  # with no record of the folder, a pristine file is no edit either
                pristine = [tree.pristine.entries for tree in stack.trees.values()]
                unsaved = [path for path in unsaved if all(self.on_disk[path] != x.get(path) for x in pristine)]
        if unsaved and not self.is_as_left():
            raise SeriesError(
                f"{self.label} has unsaved edits",
                details=[*abridged(unsaved), "nothing was changed"],
                hint=f"save them with `series refresh {self.image}`, or discard them with --force",
            )

    def stage(
        self,
        transaction: Transaction,
        stack: Stack,
        *,
        keep: Collection[str] = (),
        forced: Changes | None = None,
        litter: Mapping[str, bytes] | None = None,
    ) -> list[str]:
        """Make the folder hold `stack`, but for the paths to `keep`; gives the paths that change.

        `forced` is what there is of a top patch that does not apply, and `litter` its rejected hunks.
        """
        entries = stack.entries()
        state = Checkout(_contents(stack.pins), _digests(stack.applied), "", entries)
        wanted = entries
        if forced is not None:
            stack = stack.with_patch(stack.applied[-1], forced)
            wanted = stack.entries()
            state = state._replace(forced=_fingerprint_of_difference(wanted, entries))
        changed = set(differing_paths(self.on_disk, wanted)) - set(keep)
        if not os.path.lexists(self.path):
            remember = self._scanner.remember
            folder = transaction.folder(self.path)
            fill_folder(folder, stack, lambda path, status: remember(path, status, wanted[path].digest))
        else:
            self._stage_files(transaction, stack, changed, wanted.keys())
        for path, data in (litter or {}).items():
            transaction.write(f"{self.path}/{path}", data)
        if changed or state != self.checkout or list(state.patches) != self.applied:
            self._stage_state(transaction, state)
            transaction.write(self._stats_path, self._scanner.dump())
        return sorted(changed)

    def stage_rename(self, transaction: Transaction, patch: str, new_name: str) -> None:
        if self.checkout and patch in self.checkout.patches:
            patches = {new_name if name == patch else name: digest for name, digest in self.checkout.patches.items()}
            self._stage_state(transaction, self.checkout._replace(patches=patches))

    def path_of(self, typed: str, start: Path) -> str:
        """A path in the tree, from one that is relative to `start` or to the tree's top."""
        path = os.path.relpath(start / typed, self.path)
        return checked_path(os.path.normpath(typed) if path.startswith("..") else path, self.label)

    def stage_removal(self, transaction: Transaction) -> None:
        for path in self.on_disk:
            transaction.delete(f"{self.path}/{path}", keep=os.path.dirname(self.path))
        for path in (self._state_path, self._stats_path):
            transaction.delete(path, keep=os.path.dirname(os.path.dirname(self._state_folder)))

    def _stage_state(self, transaction: Transaction, state: Checkout) -> None:
        saved = json.dumps({"format": _FORMAT, **state._asdict()}, separators=(",", ":"))
        transaction.write(self._state_path, saved.encode())

    def _stage_files(self, transaction: Transaction, stack: Stack, paths: set[str], wanted: Collection[str]) -> None:
        lock = threading.Lock()

        def write(path: str, file: File) -> None:
            with lock:
                transaction.write(f"{self.path}/{path}", file.data, executable=file.executable)

        for path in paths:
            if path not in wanted:
                transaction.delete(f"{self.path}/{path}", keep=self.path)
        stream_files(stack, paths, write)
