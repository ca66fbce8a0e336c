"""The folder that holds views, in which no other user can put one."""

from __future__ import annotations

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager

from patchseries.errors import SeriesError

VARIABLE = "SERIES_VIEW_DIR"
PREFIX = "series-views-"


def views_home() -> str:
    """This user's folder of views, made if need be."""
    causes = []
    for place in _places():
        home = os.path.join(os.path.realpath(place), f"{PREFIX}{os.geteuid()}")
        try:
            cause = _why_unfit(home)
        except OSError as error:
            cause = error.strerror
        if not cause:
            return home
        causes.append(f"{place}: {cause}")
    raise SeriesError(
        "there is no writable folder for a view of the patched packages",
        details=causes,
        hint=f"mount one at /tmp (Kubernetes: an emptyDir; Docker: --tmpfs /tmp:exec), or name one in {VARIABLE}",
        code="no-view-folder",
    )


@contextmanager
def locked(home: str) -> Iterator[None]:
    """Keep others from making, finding or deleting a view."""
    with open(os.path.join(home, "lock"), "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def folders_above(path: str) -> Iterator[str]:
    while path != "/":
        yield (path := os.path.dirname(path))


def _places() -> list[str]:
    if given := os.environ.get(VARIABLE):
        return [given]
    user = os.environ.get("HOME", "")
    cache = os.environ.get("XDG_CACHE_HOME") or (os.path.join(user, ".cache") if os.path.isdir(user) else "")
    places = [os.environ.get("SERIES_CACHE_DIR", ""), cache, os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp"]
    return [place for place in dict.fromkeys([*places, "/dev/shm"]) if os.path.isabs(place)]


def _why_unfit(home: str) -> str | None:
    if os.pathsep in home:
        return f"PYTHONPATH cannot hold a name with `{os.pathsep}`"
    os.makedirs(home, 0o700, exist_ok=True)
    own = os.lstat(home)
    if not stat.S_ISDIR(own.st_mode) or own.st_uid != os.geteuid() or own.st_mode & 0o022:
        return f"{os.path.basename(home)} is not this user's alone"
    if folder := next(filter(_lets_others_swap, folders_above(home)), None):
        return f"another user could replace what is in {folder}"
    return None if os.access(home, os.W_OK) else "it cannot be written"


def _lets_others_swap(folder: str) -> bool:
    """A mount is taken on trust: whoever starts the container chose it, and an emptyDir is always open to all."""
    status = os.stat(folder)
    # On a cluster, all users may have one group.
    is_own_group = status.st_gid == os.getegid() and status.st_gid in (os.geteuid(), 0)
    is_open = status.st_mode & (0o002 if is_own_group else 0o022)
    owners = (os.geteuid(), 0, os.stat("/").st_uid)  # in a user namespace, root has another number
    is_unsafe = status.st_uid not in owners or (is_open and not status.st_mode & stat.S_ISVTX)
    return bool(is_unsafe) and not _is_mount(folder)


def _is_mount(folder: str) -> bool:
    """`os.path.ismount` misses a folder that is bound from the same file system."""
    if not os.path.exists("/proc/self/mounts"):
        return os.path.ismount(folder)
    with open("/proc/self/mounts", "rb") as mounts:
        return any(line.split()[1] == os.fsencode(folder).replace(b" ", rb"\040") for line in mounts)
