"""A temporary copy of the folder that a script lives in, with its paths redirected."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from patchseries.capture.redirect import Redirector, is_package
from patchseries.core.patch.model import to_bytes, to_text

_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".env")
_LARGEST_COPY = 1 << 20
_MOST_COPIED = 2000
_DEEPEST = 8


class Mirror:
    """Small files are copied, and the rest is linked, so that a script still finds what lies beside it."""

    def __init__(self, source: Path, target: Path, scripts: list[Path], redirector: Redirector) -> None:
        self.texts: dict[Path, str] = {}
        """Each script that was copied, as it now reads."""
        self._scripts, self._redirector = scripts, redirector
        queue = [(source, target)]
        self._budget = _MOST_COPIED
        for folder, copy in queue:
            copy.mkdir(parents=True)
            for entry in sorted(folder.iterdir()):
                if self._copy(entry, copy / entry.name, len(entry.relative_to(source).parts)):
                    queue.append((entry, copy / entry.name))

    def _copy(self, entry: Path, copy: Path, depth: int) -> bool:
        """True for a folder whose content is still to be copied."""
        site = self._redirector.site
        is_needed = any(script.is_relative_to(entry) for script in self._scripts)
        self._budget -= 1
        if not is_needed and depth <= 2 and is_package(entry, self._redirector.tops) and _is_whole(entry, site):
            copy.symlink_to(site / entry.name)
        elif not is_needed and (self._budget < 0 or depth > _DEEPEST or not _is_worth_copying(entry, site)):
            copy.symlink_to(entry)
        elif entry.is_dir():
            return True
        else:
            shutil.copy(entry, copy)
            if entry in self._scripts or entry.name.endswith(_SCRIPT_SUFFIXES):
                self.texts[entry] = self._redirector.rewrite(to_text(entry.read_bytes()))
                copy.chmod(copy.stat().st_mode | 0o200)
                copy.write_bytes(to_bytes(self.texts[entry]))
        return False


def _is_whole(package: Path, site: Path) -> bool:
    """A copy of the package, rather than a few files to lay over it."""
    return 2 * len(os.listdir(package)) > len(os.listdir(site / package.name))


def _is_worth_copying(entry: Path, site: Path) -> bool:
    if entry.is_symlink() or not os.access(entry, os.R_OK) or site.is_relative_to(entry):
        return False
    if entry.is_dir():
        return not (entry.name.startswith(".") or entry.name == "vendor" or os.path.exists(entry / "pyvenv.cfg"))
    return entry.is_file() and entry.stat().st_size <= _LARGEST_COPY
