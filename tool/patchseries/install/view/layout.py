"""The files of a view: list them, make them, and tell whether a folder still holds them.

Each stands at its real path below the view's tree, and all around is linked, so that `..` leads where it does in the
install. A patched package itself is copied. A link would not do: whatever resolves its own path, as Python code and
compilers do, would be back in the install, beside the unpatched files. A hard link fails across mounts and users.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from patchseries.disk.transaction import digest_at, read_file
from patchseries.install.caches import KERNEL_SOURCES
from patchseries.install.view.home import PREFIX, folders_above
from patchseries.install.view.startup import FRONT, LOCKS, TREE, lies_in
from patchseries.model.patch.values import Changes

_LARGE = 1 << 20
_DIGEST_LENGTH = 24
VIEW_NAMES = "?" * _DIGEST_LENGTH + "-[0-9]*"
"""A pattern for the folders that `Layout.find_or_make` names."""


class Wanted(NamedTuple):
    """What a view is to show. Paths are the install's: absolute, with no link in them."""

    roots: list[str]
    """The folders that hold the packages."""
    copied: dict[str, bool]
    """Each file or folder to copy, and whether its large compiled modules are copied too."""
    changes: Changes
    startup: bytes
    """The view's `sitecustomize`."""
    front: list[str]
    """What is linked beside that."""


class Layout:
    """What is wanted, with the install's files as they are now."""

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._folders: set[str] = set()
        self._files: dict[str, os.stat_result] = {}
        self._links: dict[str, str] = {}
        for path in wanted.copied:
            if os.path.lexists(path):
                self._list(path, os.lstat(path))
        self._drop_emptied()
        written = [path for path, file in wanted.changes.items() if file]
        self._folders.update(wanted.roots, *map(folders_above, [*wanted.roots, *wanted.copied, *written]))
        for root in wanted.roots:
            self._links |= self._links_around(root)
        shown = {*self._folders, *self._files, *self._links, *written}
        self._front = {os.path.basename(path): path for path in wanted.front if path in shown}

    def _list(self, path: str, status: os.stat_result) -> None:
        if path in self._wanted.changes or path in self._folders:
            return
        if stat.S_ISREG(status.st_mode):
            self._files[path] = status
        elif not stat.S_ISDIR(status.st_mode) or not os.access(path, os.R_OK | os.X_OK):
            self._links[path] = os.path.realpath(path)
        else:
            self._folders.add(path)
            for entry in list(os.scandir(path)):
                if entry.name != "__pycache__" and not entry.name.startswith(PREFIX):
                    self._list(entry.path, entry.stat(follow_symlinks=False))

    def _drop_emptied(self) -> None:
        """A folder whose last file is deleted would still import, as a namespace package."""
        self._emptied: set[str] = set()
        deleted = [path for path, file in self._wanted.changes.items() if file is None]
        for folder in sorted({x for path in deleted for x in folders_above(path)} & self._folders, reverse=True):
            if not any(x.startswith(f"{folder}/") for x in itertools.chain(self._files, self._links, self._folders)):
                self._emptied.add(folder)
                self._folders.remove(folder)

    def _links_around(self, folder: str) -> dict[str, str]:
        """A link for each entry of the folder that the view has nothing else for."""
        held = (self._folders, self._files, self._wanted.changes, self._emptied)
        names = os.listdir(folder) if os.access(folder, os.R_OK) else []
        paths = (os.path.join(folder, name) for name in names if name != "__pycache__" and not name.startswith(PREFIX))
        return {x: os.path.realpath(x) if os.path.islink(x) else x for x in paths if not any(x in y for y in held)}

    def find_or_make(self, home: str) -> str:
        """The folder of this view in `home`. It appears whole or not at all. Call it under `locked(home)`.

        Its name is the same wherever the same container image is unpacked, since compile caches hold that name.
        """
        files = sorted((path, x.st_size, x.st_mtime_ns, x.st_mode) for path, x in self._files.items())
        key = _digest([self._wanted, files, sorted(self._links.items())])
        for number in itertools.count():
            view = os.path.join(home, f"{key}-{number}")
            is_new = not os.path.lexists(view) and self._publish(view)
            if is_new or (self._is_intact(view) and self._has_same_content(view)):
                break
        # A cleaner of old files must not take this one, which notices that others are gone.
        os.utime(os.path.join(view, FRONT, "sitecustomize.py"))
        # The folders above may be as busy as /tmp, so what they hold is no reason for another view.
        for folder in {x for root in self._wanted.roots for x in folders_above(root)}:
            self._link(os.path.join(view, TREE), self._links_around(folder))
        return view

    def _link(self, tree: str, links: dict[str, str]) -> None:
        for path, target in links.items():
            is_shown = target in self._folders or (target != path and lies_in(target, self._wanted.roots))
            with suppress(FileExistsError):
                os.symlink(os.path.relpath(target, os.path.dirname(path)) if is_shown else target, tree + path)

    def _publish(self, view: str) -> bool:
        """False if another machine was first: a network file system need not share its locks."""
        unfinished = os.path.join(os.path.dirname(view), f"unfinished-on-{os.uname().nodename}")
        shutil.rmtree(unfinished, ignore_errors=True)
        try:
            self._make(unfinished)
            os.rename(unfinished, view)
        except OSError:
            shutil.rmtree(unfinished, ignore_errors=True)
            if not os.path.lexists(view):
                raise
            return False
        return True

    def _make(self, view: str) -> None:
        tree, front = os.path.join(view, TREE), os.path.join(view, FRONT)
        os.mkdir(view, 0o700)
        os.mkdir(front)
        for folder in sorted(self._folders):
            os.mkdir(tree + folder)
        self._link(tree, self._links)
        may_run = not os.statvfs(view).f_flag & getattr(os, "ST_NOEXEC", 0)
        for path, status in self._files.items():
            if self._is_linked(path, status, may_run):
                os.symlink(path, tree + path)
            else:
                _copy(path, tree + path, status)
        # Not the time of day, or ninja would build again whenever the same view is made again.
        newest = max((status.st_mtime_ns for status in self._files.values()), default=0)
        for path, data, is_executable in self._written(view):
            with open(path, "xb") as stream:
                stream.write(data)
            os.chmod(path, 0o755 if is_executable else 0o644)
            os.utime(path, ns=(time.time_ns(), newest))
        for name, path in self._front.items():
            os.symlink(f"../{TREE}{path}", os.path.join(front, name))
        for path in (self._stamp(view), os.path.join(view, LOCKS[-1])):
            open(path, "x").close()

    def _written(self, view: str) -> Iterator[tuple[str, bytes, bool]]:
        yield os.path.join(view, FRONT, "sitecustomize.py"), self._wanted.startup, False
        for path, file in self._wanted.changes.items():
            if file:
                yield os.path.join(view, TREE) + path, file.data, file.executable

    def _is_linked(self, path: str, status: os.stat_result, may_run: bool) -> bool:
        """Whether the file is large and no source, or is machine code that a copy could not run as."""
        if not os.access(path, os.R_OK):
            return True
        if status.st_size <= _LARGE and may_run:
            return False
        with open(path, "rb") as stream:
            start = stream.read(4)
        if start == b"\x7fELF":
            return not may_run or not lies_in(path, [top for top, wholly in self._wanted.copied.items() if wholly])
        return status.st_size > _LARGE and not path.endswith((".py", *KERNEL_SOURCES)) and not start.startswith(b"#!")

    def _is_intact(self, view: str) -> bool:
        """False once a program has edited the view, or a cleaner of old files has been through it."""
        tree = os.path.join(view, TREE)
        try:
            for path, status in self._files.items():
                shown = os.stat(tree + path)
                if (shown.st_size, int(shown.st_mtime)) != (status.st_size, int(status.st_mtime)):
                    return False
        except OSError:
            return False
        links = [tree + path for path in self._links]
        links += [os.path.join(view, FRONT, name) for name in self._front]
        deleted = [tree + path for path, file in self._wanted.changes.items() if file is None]
        is_as_written = all(read_file(path) == data for path, data, _ in self._written(view))
        others = [os.path.join(view, LOCKS[-1]), *(tree + folder for folder in self._folders)]
        is_whole = all(map(os.path.islink, links)) and all(map(os.path.exists, others))
        return is_as_written and is_whole and not any(map(os.path.isfile, deleted))

    def _has_same_content(self, view: str) -> bool:
        """An edit can keep a file's size and time, but not its inode's time. Where that has moved, compare bytes."""
        if not os.path.exists(stamp := self._stamp(view)):
            tree = os.path.join(view, TREE)
            if any(not os.path.islink(tree + x) and digest_at(tree + x) != digest_at(x) for x in self._files):
                return False
            open(stamp, "a").close()
        return True

    def _stamp(self, view: str) -> str:
        return os.path.join(view, "same-as-" + _digest([x.st_ctime_ns for _, x in sorted(self._files.items())]))


def _copy(source: str, target: str, status: os.stat_result) -> None:
    with open(source, "rb", buffering=0) as old, open(target, "xb") as new:
        shutil.copyfileobj(old, new, _LARGE)
        new.flush()
        os.chmod(new.fileno(), status.st_mode & 0o755 | 0o400)
        os.utime(new.fileno(), ns=(time.time_ns(), status.st_mtime_ns))  # the install's bytecode then fits it


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:_DIGEST_LENGTH]
