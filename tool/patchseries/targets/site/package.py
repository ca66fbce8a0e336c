"""One installed package: what it holds now, what it held before any series, and how to change it."""

from __future__ import annotations

import os
from contextlib import suppress

from patchseries.core.patch.apply import attempt_patch
from patchseries.core.patch.model import Changes, File, digest_of
from patchseries.errors import SeriesError
from patchseries.outside.transaction import Transaction, read_file
from patchseries.targets.site.bundle import Package
from patchseries.targets.site.locate import Install, read_installed
from patchseries.targets.site.receipt import (
    RECEIPT,
    Original,
    Receipt,
    issue_receipt,
    load_receipt,
    record_before,
)


class Installed:
    def __init__(self, install: Install, paths: list[str]) -> None:
        self.install = install
        self._receipt_path = os.path.join(install.info, RECEIPT)
        self._receipt_bytes = read_file(self._receipt_path)
        self.receipt = None if self._receipt_bytes is None else load_receipt(self._receipt_bytes, self._receipt_path)
        self._originals = self.receipt.before if self.receipt else {}
        self.root = install.find_root([*paths, *self._originals])
        self._read: dict[str, File | None] = {}

    def current(self, path: str) -> File | None:
        if path not in self._read:
            self._read[path] = read_installed(self.root, path)
        return self._read[path]

    def unpatched(self, path: str) -> File | None:
        if path not in self._originals:
            return self.current(path)
        original = self._originals[path]
        return original.file if original else None

    def edited(self) -> list[str]:
        """Patched files that are now neither as `apply` left them nor as it found them."""
        return [
            path
            for path, after in (self.receipt.after if self.receipt else {}).items()
            if digest_of(self.current(path)) not in (after, digest_of(self.unpatched(path)))
        ]

    def differing_from_pin(self, package: Package) -> list[str]:
        pinned = package.pristine_digests()
        return [path for path, digest in pinned.items() if digest_of(self.unpatched(path)) != digest]

    def plan(self, package: Package, *, only_once: bool) -> tuple[Changes, list[SeriesError]]:
        changes: Changes = {}
        errors = []
        for patch in package.patches:
            attempt = attempt_patch(
                patch,
                lambda path: changes[path] if path in changes else self.unpatched(path),
                only_once=only_once,
            )
            changes.update(attempt.changes)
            errors += attempt.errors
        return {path: file for path, file in changes.items() if file != self.unpatched(path)}, errors

    def stage(self, transaction: Transaction, changes: Changes, blank: Receipt | None) -> list[str]:
        """Make the package its unpatched self plus `changes`. With no receipt to fill in, that is a revert."""
        wanted = {path: self.unpatched(path) for path in self._originals} | changes
        written = [path for path, file in sorted(wanted.items()) if file != self.current(path)]
        for path in written:
            self._stage_file(transaction, path, wanted[path])
        info_name, record = os.path.basename(self.install.info), self.install.record or b""
        if self.receipt:
            record = record_before(self.receipt, record, info_name)
        if blank is None:
            transaction.delete(self._receipt_path)
        else:
            blank = blank._replace(before={path: self._original(path) for path in changes})
            receipt, record = issue_receipt(blank, changes, record, info_name, in_record=self.root == self.install.site)
            if receipt != self._receipt_bytes:
                transaction.write(self._receipt_path, receipt, mode=os.stat(self.install.info).st_mode & 0o666)
        if self.install.record not in (None, record):
            transaction.write(os.path.join(self.install.info, "RECORD"), record)
        return written

    def _original(self, path: str) -> Original | None:
        if path in self._originals:
            return self._originals[path]
        file = self.current(path)
        return Original(file.data, os.stat(os.path.join(self.root, path)).st_mode & 0o7777) if file else None

    def _stage_file(self, transaction: Transaction, path: str, file: File | None) -> None:
        full = os.path.join(self.root, path)
        if path.endswith(".py"):
            folder, name = os.path.split(full.removesuffix("py"))
            cache = os.path.join(folder, "__pycache__")
            transaction.delete(f"{full}c")
            with suppress(FileNotFoundError, NotADirectoryError):
                for compiled in os.listdir(cache):
                    if compiled.startswith(name) and compiled.endswith(".pyc"):
                        transaction.delete(os.path.join(cache, compiled), keep=folder)
        if file is None:
            transaction.delete(full, keep=self.root)
        else:
            original = self._original(path)
            mode = original.mode if original else 0o644
            transaction.write(full, file.data, mode=mode, executable=file.executable)
