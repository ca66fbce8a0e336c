"""Delete the views that no program is on."""

from __future__ import annotations

import fcntl
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

from patchseries.disk.pruning import size_of
from patchseries.install.view.home import locked
from patchseries.install.view.layout import VIEW_NAMES
from patchseries.install.view.startup import LOCKS


def prune_views(home: str, dry_run: bool) -> int:
    """The bytes that were freed, or would be."""
    return sum(_prune_view(view, dry_run) for view in list(Path(home).glob(VIEW_NAMES)))


def _prune_view(view: Path, dry_run: bool) -> int:
    """The bytes that it took; none if a program is on it."""
    with locked(str(view.parent)):
        try:
            for path in filter(Path.exists, (view / name for name in LOCKS)):
                with ExitStack() as held:
                    held.callback(os.close, lock := os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return 0
        size = size_of(view)
        if not dry_run:  # with its locks closed, since NFS cannot delete the folder of an open file
            shutil.rmtree(view)
    return size
