"""Temporary copies of the folders that a script uses, with the paths in its scripts redirected."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from patchseries.capture.redirect import Redirector, is_package
from patchseries.model.patch.values import to_bytes, to_text

_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".env")
_LARGEST_COPY = 1 << 20
_MOST_COPIED = 2000
_DEEPEST = 8


class Mirror:
    """Each copy stands at its real path below `root`. Small files are copied, and all around them is linked.

    So a script still finds what lies beside and above it, and what it writes there lands in the copy.
    """

    def __init__(self, root: Path, redirector: Redirector) -> None:
        self.root, self._redirector = root, redirector
        self.texts: dict[Path, str] = {}
        """Each script that was copied, by its real path, as it now reads."""

    def path_of(self, real: Path) -> Path:
        return self.root / real.relative_to("/")

    def add(self, source: Path, scripts: Sequence[Path]) -> None:
        """Copy the folder or file `source`. `scripts` are redirected whatever their names and sizes."""
        for script in scripts:
            self._copy_file(script, is_script=True)
        if not source.is_dir():
            self._copy_file(source, is_script=False)
            return
        site, budget, queue = self._redirector.site, _MOST_COPIED, [source]
        for folder in queue:
            self._open_folder(folder)
            for entry in sorted(folder.iterdir()):
                budget -= 1
                depth, copy = len(entry.relative_to(source).parts), self.path_of(entry)
                is_package_copy = depth <= 2 and is_package(entry, self._redirector.tops) and _is_whole(entry, site)
                if is_package_copy and copy.is_symlink():
                    copy.unlink()
                    copy.symlink_to(site / entry.name)
                elif budget < 0 or depth > _DEEPEST or not _is_worth_copying(entry, site):
                    continue
                elif entry.is_dir():
                    queue.append(entry)
                else:
                    self._copy_file(entry, is_script=False)

    def _open_folder(self, folder: Path) -> None:
        """Make the folder's copy a real folder, at first of links to the real entries."""
        copy = self.path_of(folder)
        if folder != folder.parent:
            self._open_folder(folder.parent)
        if copy.is_symlink():
            copy.unlink()
        if not copy.exists():
            copy.mkdir()
            with suppress(PermissionError):
                for name in os.listdir(folder):
                    (copy / name).symlink_to(folder / name)

    def _copy_file(self, file: Path, *, is_script: bool) -> None:
        self._open_folder(file.parent)
        copy = self.path_of(file)
        copy.unlink(missing_ok=True)
        shutil.copy(file, copy)
        copy.chmod(copy.stat().st_mode | 0o200)
        if is_script or file in self.texts or file.name.endswith(_SCRIPT_SUFFIXES):
            self.texts[file] = self._redirector.rewrite(to_text(file.read_bytes()))
            copy.write_bytes(to_bytes(self.texts[file]))


def _is_whole(package: Path, site: Path) -> bool:
    """Whether the folder is a copy of the package, rather than a few files to lay over it."""
    return 2 * len(os.listdir(package)) > len(os.listdir(site / package.name))


def _is_worth_copying(entry: Path, site: Path) -> bool:
    if entry.is_symlink() or not os.access(entry, os.R_OK) or site.is_relative_to(entry):
        return False
    if entry.is_dir():
        return not (entry.name.startswith(".") or entry.name == "vendor" or os.path.exists(entry / "pyvenv.cfg"))
    return entry.is_file() and entry.stat().st_size <= _LARGEST_COPY
