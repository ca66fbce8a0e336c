"""vendor/IMAGE/: upstream source with patches applied, for reading and editing."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from patchseries.disk.transaction import Transaction, read_file
from patchseries.errors import NOTHING_CHANGED, SeriesError, abridged
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import Changes, File, Patch, fingerprint, sha256, to_bytes, to_text
from patchseries.model.paths import checked_path, is_stray, parents
from patchseries.model.pins import Pin, pin_fields, pin_from
from patchseries.model.stack import Stack
from patchseries.model.tree import Entry, differing_paths
from patchseries.reporter import Reporter
from patchseries.vendor_folder.fill import fill_folder, stream_files
from patchseries.vendor_folder.ignore_rules import IgnoreRules
from patchseries.vendor_folder.scan import Scanner, is_still, read_changes

STATE_FOLDER = "vendor/.series"
_FORMAT = 1


class Checkout(NamedTuple):
    """What the tool last put in the folder."""

    pins: dict[str, list[str]]
    """The digests that fix each pin's tree."""
    patches: dict[str, str]
    """The applied patches in order, each with the digest of its diff."""
    forced: str
    """If the top patch did not apply: the fingerprint of what there is of it, which counts as unsaved edits."""
    files: dict[str, Entry]
    forced_paths: list[str]
    """The files that such a top patch created or changed."""
    pin_tables: dict[str, dict[str, Any]]
    diffs: list[str] | None
    """With `pin_tables`, enough to make `files` again. A folder that version 0.1 wrote has neither."""

    def has_patch(self, patch: Patch) -> bool:
        return _digests([patch]).items() <= self.patches.items()

    def recorded(self) -> tuple[dict[str, Pin], list[Patch]] | None:
        """The pins and patches that give `files`."""
        if self.diffs is None:
            return None
        pins = {name: pin_from(name, table) for name, table in self.pin_tables.items()}
        patches = [parse_patch(name, to_bytes(diff)) for name, diff in zip(self.patches, self.diffs, strict=True)]
        return pins, patches[:-1] if self.forced else patches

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
            added = saved.get("forced_paths", []), saved.get("pin_tables", {}), saved.get("diffs")
            return Checkout(saved["pins"], saved["patches"], saved["forced"], files, *added)
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            return None

    @property
    def applied(self) -> list[str]:
        return list(self.checkout.patches) if self.checkout else []

    @property
    def drafts(self) -> list[str]:
        """The applied patches that had no diff yet. Version 0.1 let their headers be free text."""
        return [name for name in self.applied if self.checkout and self.checkout.has_patch(Patch(name, b"", ()))]

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner(read_file(self._stats_path) if self.checkout else None)

    @cached_property
    def on_disk(self) -> dict[str, Entry]:
        if not os.path.lexists(self.path):
            return {}
        if not self.checkout:
            return self._scanner.scan(self.path, ())
        return self._scanner.scan(self.path, self._expected, self._ignore_rules.ignores)

    @cached_property
    def _expected(self) -> set[str]:
        return {*self.checkout.files, *self.checkout.forced_paths} if self.checkout else set()

    @cached_property
    def _ignore_rules(self) -> IgnoreRules:
        return IgnoreRules(Path(self.path), self._expected)

    @property
    def ignored(self) -> list[str]:
        """The new files that git's ignore rules name. They do not count as edits."""
        _ = self.on_disk
        return sorted(self._scanner.ignored)

    def report_left_out(self, reporter: Reporter) -> None:
        """Name the new files that do not count as edits, unless they are mere backups."""
        if self.ignored:
            reporter.note(f"left out by git's ignore rules: {', '.join(abridged(self.ignored))}")
        self._scanner.warn_of_libraries(reporter)

    def would_skip(self, path: str) -> bool:
        """Whether a file at this path is left out of every patch, as litter or by git's ignore rules."""
        return path not in self._expected and (is_stray(path) or self._ignore_rules.ignores(path))

    @cached_property
    def edited(self) -> list[str]:
        return differing_paths(self.on_disk, self.checkout.files if self.checkout else {})

    def is_as_left(self) -> bool:
        """Whether it shows a patch that does not apply, and the user has not worked on that since."""
        checkout = self.checkout
        return bool(checkout and checkout.forced == _fingerprint_of_difference(self.on_disk, checkout.files))

    def read_edits(self) -> Changes:
        return read_changes(self.path, self.on_disk, self.edited, self.label)

    def require_saved(self, stack: Stack | None = None, *, has_force: bool = True) -> None:
        """Refuse if edits would be lost. One that `stack` has too is not lost.

        `has_force` says that the command has a --force that discards edits, for the hint.
        """
        unsaved = self.edited
        if unsaved and stack:
            wanted = stack.entries()
            unsaved = [path for path in unsaved if self.on_disk.get(path) != wanted.get(path)]
            if not self.checkout:  # with no record of the folder, a pristine file is no edit either
                pristine = [tree.pristine.entries for tree in stack.trees.values()]
                unsaved = [path for path in unsaved if all(self.on_disk[path] != x.get(path) for x in pristine)]
        if unsaved and not self.is_as_left():
            discard = "--force" if has_force else f"`series apply {self.image} --force`"
            raise SeriesError(
                f"{self.label} has unsaved edits",
                details=[*abridged(unsaved), NOTHING_CHANGED],
                hint=f"{self._how_to_save()}; or discard them with {discard}",
                code="unsaved-edits",
            )

    def _how_to_save(self) -> str:
        if not self.checkout:
            return f"copy them aside, since {STATE_FOLDER} has no record of what they were made to"
        if not self.applied:
            return f"save them with `series new -s {self.image} NAME`, then `series refresh {self.image}`"
        lower = f", or in a lower patch with `series refresh {self.image} -P PATCH`" if self.applied[1:] else ""
        return f"save them in {self.applied[-1]} with `series refresh {self.image}`{lower}"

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
        tables = {name: pin_fields(pin) for name, pin in stack.pins.items()}
        diffs = [to_text(render_diffs(patch.diffs)) for patch in stack.applied]
        digests = {patch.name: sha256(to_bytes(diff)) for patch, diff in zip(stack.applied, diffs, strict=True)}
        state = Checkout(_contents(stack.pins), digests, "", entries, [], tables, diffs)
        wanted = entries
        if forced is not None:
            stack = stack.with_patch(stack.applied[-1], forced)
            wanted = stack.entries()
            state = state._replace(forced=_fingerprint_of_difference(wanted, entries), forced_paths=sorted(forced))
        changed = set(differing_paths(self.on_disk, wanted)) - set(keep)
        if not os.path.lexists(self.path):
            remember = self._scanner.remember
            folder = transaction.folder(self.path)
            fill_folder(folder, stack, lambda path, status: remember(path, status, wanted[path].digest))
        else:
            self._watch(transaction, changed, wanted)
            self._stage_files(transaction, stack, changed, wanted.keys())
        for path, data in (litter or {}).items():
            transaction.write(f"{self.path}/{path}", data)
        if changed or state != self.checkout or list(state.patches) != self.applied:
            self._stage_state(transaction, state)
            transaction.write(self._stats_path, self._scanner.dump())
        return sorted(changed)

    def stage_rename(self, transaction: Transaction, patches: Mapping[str, str], pins: Mapping[str, str] = {}) -> None:
        """Record the new names of patches and pins."""
        old = self.checkout
        if old and (patches.keys() & old.patches.keys() or pins.keys() & old.pins.keys()):
            renamed = old._replace(
                patches={patches.get(name, name): digest for name, digest in old.patches.items()},
                pins={pins.get(name, name): content for name, content in old.pins.items()},
                pin_tables={pins.get(name, name): table for name, table in old.pin_tables.items()},
            )
            self._stage_state(transaction, renamed)

    def path_of(self, typed: str, start: Path) -> str:
        """A path in the tree, from one that is relative to `start` or to the tree's top."""
        path = os.path.relpath(start / typed, self.path)
        return checked_path(os.path.normpath(typed) if path.startswith("..") else path, self.label)

    def stage_removal(self, transaction: Transaction) -> None:
        self._watch(transaction, self.on_disk.keys(), {})
        for path in self.on_disk:
            transaction.delete(f"{self.path}/{path}", keep=os.path.dirname(self.path))
        for path in (self._state_path, self._stats_path):
            transaction.delete(path, keep=os.path.dirname(os.path.dirname(self._state_folder)))

    def _watch(self, transaction: Transaction, paths: Collection[str], wanted: Mapping[str, Entry]) -> None:
        """Let the transaction commit only if `paths` are still as the scan found them."""
        ignored = set(self.ignored).intersection(paths)
        if in_the_way := sorted(path for path in ignored if not is_still(f"{self.path}/{path}", wanted.get(path))):
            raise SeriesError(
                f"the series would overwrite files in {self.label} that git's ignore rules name",
                details=[*abridged(in_the_way), NOTHING_CHANGED],
                hint="move them away, or remove them",
            )
        folders = {folder for path in paths for folder in parents(path)} & self.on_disk.keys()
        if links := sorted(folder for folder in folders if os.path.islink(f"{self.path}/{folder}")):
            raise SeriesError(
                f"{self.label}/{links[0]} is a symlink, where the series has a folder",
                details=[NOTHING_CHANGED],
                hint="remove the link",
            )
        watched = [path for path in paths if path in self.on_disk or not (path in ignored or is_stray(path))]
        transaction.watch(
            lambda: [f"{self.label}/{x}" for x in watched if not is_still(f"{self.path}/{x}", self.on_disk.get(x))]
        )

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
