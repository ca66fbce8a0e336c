"""One installed package: what it holds now, what it held before any series, and how to change it."""

from __future__ import annotations

import os
from contextlib import suppress

from patchseries.disk.transaction import Transaction, read_file
from patchseries.install.checkout_receipt import copy_name, dump_copy, surviving_receipt
from patchseries.install.guarding import Guarding
from patchseries.install.locate import Install
from patchseries.install.receipt import (
    RECEIPT,
    Layer,
    Original,
    Receipt,
    issue_receipt,
    load_receipt,
    record_before,
)
from patchseries.model.patch.values import Changes, File, digest_of


class Installed:
    """The files and the receipt of one installed package.

    `paths` are the files that will be read. They tell which folder of an editable install holds the package.
    """

    def __init__(self, install: Install, paths: list[str]) -> None:
        self.install = install
        self._receipt_path = os.path.join(install.info, RECEIPT)
        self._receipt_bytes = read_file(self._receipt_path)
        self._stored = None if self._receipt_bytes is None else load_receipt(self._receipt_bytes, self._receipt_path)
        self.receipt = self._stored or surviving_receipt(install)
        """What is known to be applied. That may be more than the dist-info's receipt says."""
        self.inferred_originals: dict[str, Original | None] = {}
        """What files outside the receipt were before, if they were found to hold the series' result already."""
        self.root = install.find_root([*paths, *self._originals])
        self.guarding = Guarding(install, self.root)
        self._read: dict[str, File | None] = {}
        self._digests: dict[str, str | None] = {}

    @property
    def _originals(self) -> dict[str, Original | None]:
        return self.inferred_originals | (self.receipt.before if self.receipt else {})

    @property
    def layers(self) -> list[Layer]:
        return self.receipt.layers if self.receipt else []

    def layer_of(self, image: str) -> Layer | None:
        return next((layer for layer in self.layers if layer.image == image), None)

    def current(self, path: str) -> File | None:
        if path not in self._read:
            self._read[path] = self.install.read(self.root, path)
        return self._read[path]

    def current_digest(self, path: str) -> str | None:
        if path not in self._digests:
            self._digests[path] = digest_of(self.current(path))
        return self._digests[path]

    def unpatched_digest(self, path: str) -> str | None:
        return digest_of(self.unpatched(path)) if path in self._originals else self.current_digest(path)

    def unpatched(self, path: str) -> File | None:
        """The file as it was before any series was applied."""
        if path not in self._originals:
            return self.current(path)
        original = self._originals[path]
        return original.file if original else None

    def edited(self, planned: Changes | None = None) -> list[str]:
        """Patched files that are now neither as `apply` left them, nor as it found them, nor as `planned`."""
        planned = planned or {}
        return [
            path
            for path, after in (self.receipt.after if self.receipt else {}).items()
            if after != self.current_digest(path) != self.unpatched_digest(path)
            and (path not in planned or planned[path] != self.current(path))
        ]

    def take_as_applied(self, layers: list[Layer], changes: Changes) -> None:
        """If the package is already its unpatched self plus `changes`, go on as if the receipt said so."""
        if all(file == self.current(path) for path, file in self._wanted(changes).items()):
            after = {path: digest_of(file) for path, file in changes.items()}
            self.receipt = Receipt(layers, {path: self._original(path) for path in changes}, after, [])

    def stage(self, transaction: Transaction, layers: list[Layer], changes: Changes) -> list[str]:
        """Make the package its unpatched self plus `changes`, with a receipt for `layers`. Gives the paths written.

        From then on this object describes the package as it is once the transaction has committed.
        """
        wanted = self._wanted(changes)
        written = [path for path, file in sorted(wanted.items()) if file != self.current(path)]
        info_name = os.path.basename(self.install.info)
        record = self.guarding.unlisted(self.install.record or b"", wanted)
        if self._stored:
            record = record_before(self._stored, record, info_name)
        receipt, dumped = None, None
        if layers:
            blank = Receipt(layers, {path: self._original(path) for path in changes}, {}, [])
            in_record = self.root == self.install.site
            receipt, dumped, record = issue_receipt(blank, changes, record, info_name, in_record=in_record)
        guards = self.guarding.wanted(receipt, {layer.image for layer in [*self.layers, *layers]})
        callers = self.guarding.callers(wanted, guards, lambda x: wanted[x] if x in wanted else self.current(x))
        record = self.guarding.listed(record, guards, callers)
        for path, file in ({path: wanted[path] for path in written} | callers).items():
            if path in written or (file and file.data != read_file(os.path.join(self.root, path))):
                self._stage_file(transaction, path, file)
        for path, file in guards.items():
            if file is None:
                transaction.delete(path)
            elif file.data != read_file(path):
                transaction.write(path, file.data, mode=0o644)
        if dumped is None:
            transaction.delete(self._receipt_path)
        elif dumped != self._receipt_bytes:
            transaction.write(self._receipt_path, dumped, mode=os.stat(self.install.info).st_mode & 0o666)
        if self.install.record not in (None, record):
            transaction.write(os.path.join(self.install.info, "RECORD"), record)
            self.install.record = record
        if self.root != self.install.site:
            self._stage_receipt_copy(transaction, dumped)
        self.receipt = self._stored = receipt
        self._receipt_bytes, self.inferred_originals = dumped, {}
        self._read |= wanted
        self._digests = dict(receipt.after) if receipt else {}
        return written

    def _wanted(self, changes: Changes) -> Changes:
        return {path: self.unpatched(path) for path in self._originals} | changes

    def _stage_receipt_copy(self, transaction: Transaction, receipt: bytes | None) -> None:
        path = os.path.join(self.root, copy_name(self.install))
        if receipt is None:
            transaction.delete(path)
        elif (copy := dump_copy(receipt, self.install)) != read_file(path):
            transaction.write(path, copy, mode=os.stat(self.root).st_mode & 0o666)

    def _original(self, path: str) -> Original | None:
        if path in self._originals:
            return self._originals[path]
        file = self.current(path)
        return Original(file.data, os.stat(os.path.join(self.root, path)).st_mode & 0o7777) if file else None

    def _stage_file(self, transaction: Transaction, path: str, file: File | None) -> None:
        full = os.path.join(self.root, path)
        delete_bytecode(transaction, full)
        if file is None:
            transaction.delete(full, keep=self.root)
        else:
            original = self._original(path)
            mode = original.mode if original else 0o644
            transaction.write(full, file.data, mode=mode, executable=file.executable)


def delete_bytecode(transaction: Transaction, path: str) -> None:
    """Delete a module's .pyc files. Python would use them if the new source had the same size and second."""
    if path.endswith(".py"):
        folder, name = os.path.split(path.removesuffix("py"))
        cache = os.path.join(folder, "__pycache__")
        transaction.delete(f"{path}c")
        with suppress(FileNotFoundError, NotADirectoryError):
            for compiled in os.listdir(cache):
                if compiled.startswith(name) and compiled.endswith(".pyc"):
                    transaction.delete(os.path.join(cache, compiled), keep=folder)
