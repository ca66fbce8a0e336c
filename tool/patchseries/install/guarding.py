"""Which guard files an install needs for the series that its receipt lists."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from patchseries.disk.transaction import read_file
from patchseries.install.caches import PACKAGES_WITH_CACHES
from patchseries.install.guard import (
    calling_guards,
    checkout_loader,
    guard_files,
    guard_of,
    guard_stem,
    loader_name,
    receipt_guard,
)
from patchseries.install.guard_program import less_call
from patchseries.install.locate import Install
from patchseries.install.receipt import Receipt
from patchseries.model.packages.metadata import record_line, record_path
from patchseries.model.patch.apply import Read
from patchseries.model.patch.values import Changes, split_lines


class Guarding:
    """The guards of one install, whose package lies in `root`. Paths are absolute."""

    def __init__(self, install: Install, root: str) -> None:
        self._install, self._root = install, root
        self._package = install.package
        self._stem = os.path.join(install.site, guard_stem(self._package))

    def paths(self, images: Iterable[str]) -> list[str]:
        """The files that `apply` may write, and those that overlays or diffs of these images have brought."""
        own = [f"{self._stem}.py", f"{self._stem}.pth", os.path.join(self._install.site, loader_name(self._package))]
        stems = {guard_stem(self._package, image) for image in images}
        names = (x for x in os.listdir(self._root) if re.sub(r"\.(py|pth|[0-9a-f]+\.json)$", "", x) in stems)
        return own + [os.path.join(self._root, name) for name in sorted(names)]

    def wanted(self, receipt: Receipt | None, images: Iterable[str]) -> Changes:
        """What those files must hold. The receipt's guard takes the place of those of the images' exports."""
        wanted: Changes = dict.fromkeys(self.paths(images))
        if receipt is None:
            return wanted
        files: Changes = {}
        is_checkout = self._root != self._install.site
        guard = receipt_guard(self._package, receipt)._replace(checkout=self._root if is_checkout else "")
        if guard.caches or os.path.isfile(f"{self._stem}.py"):  # a wheel always brings one
            files |= guard_files(guard)
        if is_checkout and (editable := self._install.editable):
            new = (path for path, original in receipt.before.items() if original is None)
            files |= checkout_loader(self._package, self._root, filter(editable.hides, new))
        return wanted | {os.path.join(self._install.site, name): file for name, file in files.items()}

    def inits(self, touched: Iterable[str]) -> list[str]:
        """The `__init__.py` of each top-level module that these paths belong to. All are relative."""
        return [f"{top}/__init__.py" for top in guard_of(self._package, dict.fromkeys(touched)).modules]

    def callers(self, touched: Iterable[str], guards: Changes, read: Read) -> Changes:
        """Each of the `inits` that calls the guards or is to, as it must be beside `guards`."""
        stem = os.path.join(self._root, guard_stem(self._package))
        present = {os.path.join(self._root, name): True for name in os.listdir(self._root)} | guards
        has_guard = any(file and re.fullmatch(re.escape(stem) + r"(-.*)?\.py", x) for x, file in present.items())
        callers: Changes = {}
        for path in self.inits(touched):
            needs_call = path.partition("/")[0] in PACKAGES_WITH_CACHES and guards.get(f"{stem}.py")
            if (needs_call or self._with_call(path)) and (init := read(path)):
                callers[path] = calling_guards(self._package, init) if has_guard else init
        return callers

    def is_missing(self, receipt: Receipt) -> bool:
        """Whether no guard is there for these very files, as after an `apply` of version 0.2, or a captured edit."""
        guard, present = receipt_guard(self._package, receipt), self.paths(x.image for x in receipt.layers)
        keyed = [x for x in present if x.endswith(".py") and guard.key.encode() in (read_file(x) or b"")]
        is_started = any(os.path.isfile(path.removesuffix("py") + "pth") for path in keyed)
        loader = os.path.join(self._install.site, loader_name(self._package))
        lacks_loader = self.wanted(receipt, ())[loader] is not None and not os.path.isfile(loader)
        return (bool(guard.caches) and not is_started) or lacks_loader

    def unlisted(self, record: bytes, touched: Iterable[str]) -> bytes:
        """RECORD as it would be with no guard."""
        for path in self.inits(touched):
            if calling := self._with_call(path):
                record = _relisted(record, path, calling, less_call(calling))
        names = {os.path.basename(path) for path in self.paths(())}
        if not any(name.encode() in record for name in names):
            return record  # most RECORDs, which are long
        return b"".join(line for line in split_lines(record) if record_path(line) not in names)

    def listed(self, record: bytes, files: Changes, callers: Changes) -> bytes:
        """RECORD with lines for `files`, so that pip removes them with the patches. A checkout keeps its patches."""
        if self._root != self._install.site:
            return record
        for path, file in callers.items():
            record = _relisted(record, path, less_call(file.data), file.data) if file else record
        newline = "\r\n" if b"\r\n" in record else "\n"
        return (
            b"".join(record_line(os.path.basename(x), file.data, newline) for x, file in files.items() if file) + record
        )

    def _with_call(self, path: str) -> bytes | None:
        """The file's bytes, if it calls the guards."""
        data = read_file(os.path.join(self._root, path))
        return data if data and data != less_call(data) else None


def _relisted(record: bytes, path: str, old: bytes, new: bytes) -> bytes:
    return record.replace(record_line(path, old).rstrip(), record_line(path, new).rstrip())
