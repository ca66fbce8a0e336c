"""The files of a folder or of a container image, seen the same way."""

from __future__ import annotations

import posixpath
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping

_MOST_LINKS = 40
"""Linux gives up after as many."""


class FileView:
    """Paths are relative to the view's top, which is the empty path.

    `paths` are all files and symlinks, and `links` says where each symlink points. `mount` is the absolute path of
    the top, by which absolute links and editable installs are understood.
    """

    def __init__(
        self, paths: Collection[str], links: Mapping[str, str], read: Callable[[str], bytes], mount: str = "/"
    ) -> None:
        self.paths, self.links = paths, links
        self._read = read
        self._mount = mount.rstrip("/") + "/"
        self._sorted = sorted(paths)

    def read(self, path: str) -> bytes | None:
        """The content of the file that `path` leads to, if it leads to one."""
        real = self.resolve(path)
        return self._read(real) if real is not None and real in self.paths else None

    def below(self, folder: str) -> list[str]:
        """Every path at any depth in `folder`, sorted. Links are not followed."""
        if not folder:
            return self._sorted
        return self._sorted[bisect_left(self._sorted, f"{folder}/") : bisect_left(self._sorted, f"{folder}0")]

    def exists(self, path: str) -> bool:
        real = self.resolve(path)
        return real is not None and (real in self.paths or bool(self.below(real)))

    def resolve(self, path: str, start: str = "") -> str | None:
        """Where `path` leads from the folder `start`, with every link followed. None if that is outside the view."""
        done: list[str] = []
        waiting = posixpath.join(self._mount, start, path).split("/")[::-1]
        followed = 0
        while waiting and followed <= _MOST_LINKS:
            name = waiting.pop()
            if name == "..":
                del done[-1:]
            elif name not in ("", "."):
                done.append(name)
                if (target := self.links.get(self._inside(done) or "")) is not None:
                    done = [] if target.startswith("/") else done[:-1]
                    waiting += reversed(target.split("/"))
                    followed += 1
        return self._inside(done) if followed <= _MOST_LINKS else None

    def _inside(self, names: list[str]) -> str | None:
        absolute = "/".join(["", *names, ""])
        return absolute[len(self._mount) : -1] if absolute.startswith(self._mount) else None


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it."""
    return not folder or f"{path}/".startswith(f"{folder}/")
