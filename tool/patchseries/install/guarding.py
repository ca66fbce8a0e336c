"""Which guard files an install needs for the series that its receipt lists."""

from __future__ import annotations

import os
from collections.abc import Iterable

from patchseries.install.guard import checkout_loader, guard_files, guard_names, guard_of
from patchseries.install.guard_program import Guard
from patchseries.install.locate import Install
from patchseries.install.receipt import Receipt
from patchseries.model.packages.metadata import package_of, record_line, record_path
from patchseries.model.patch.values import Changes, split_lines


class Guarding:
    """The guards of one install, whose package lies in `root`. Paths are absolute."""

    def __init__(self, install: Install, root: str) -> None:
        self._install, self._root = install, root
        self._package = package_of(os.path.basename(install.info)) or ""

    def guard(self, receipt: Receipt | None) -> Guard:
        return guard_of(self._package, receipt.after if receipt else {})

    def paths(self, images: Iterable[str]) -> list[str]:
        """The files that `apply` may write, and those that exports of these images bring."""
        own = [os.path.join(self._install.site, name) for name in guard_names(self._package)]
        return own + [path for image in images for path in self._exported(image)]

    def wanted(self, receipt: Receipt | None, outdated: Iterable[str] = ()) -> Changes:
        """What those files must hold. The exports' guards of the `outdated` images are to go."""
        wanted: Changes = dict.fromkeys(self.paths(outdated))
        if receipt is None:
            return wanted
        files: Changes = {}
        guard = self.guard(receipt)
        exported = (path for layer in receipt.layers for path in self._exported(layer.image))
        is_guarded = self._root == self._install.site and all(x not in wanted and os.path.isfile(x) for x in exported)
        if guard.caches and not is_guarded:
            files |= guard_files(guard)
        if self._root != self._install.site and (editable := self._install.editable):
            new = (path for path, original in receipt.before.items() if original is None)
            files |= checkout_loader(self._package, self._root, filter(editable.hides, new))
        return wanted | {os.path.join(self._install.site, name): file for name, file in files.items()}

    def is_missing(self, receipt: Receipt | None) -> bool:
        """Whether a needed file is absent, as after an `apply` of version 0.2."""
        exported = [path for layer in (receipt.layers if receipt else ()) for path in self._exported(layer.image)]
        needed = [path for path, file in self.wanted(receipt).items() if file]
        return not all(map(os.path.isfile, needed)) and not all(map(os.path.isfile, exported))

    def unlisted(self, record: bytes, images: Iterable[str]) -> bytes:
        """RECORD without the lines for `paths`."""
        names = {os.path.basename(path) for path in self.paths(images)}
        if not any(name.encode() in record for name in names):
            return record  # most RECORDs, which are long
        return b"".join(line for line in split_lines(record) if record_path(line) not in names)

    def listed(self, record: bytes, files: Changes) -> bytes:
        """RECORD with lines for `files`, so that pip removes them with the patches. A checkout keeps its patches."""
        if self._root != self._install.site:
            return record
        newline = "\r\n" if b"\r\n" in record else "\n"
        return (
            b"".join(record_line(os.path.basename(x), file.data, newline) for x, file in files.items() if file) + record
        )

    def _exported(self, image: str) -> list[str]:
        return [os.path.join(self._root, name) for name in guard_names(self._package, image)]
