"""The names in a foreign diff, less the folders that only tell its two sides apart, such as `a/` or `orig/`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

from patchseries.model.patch.sections import Section
from patchseries.model.patch.unreadable import Unreadable

BACKUP_SUFFIX = re.compile(r"(\.(orig|bak|old|new|patched)|~)$")
_GIT_PREFIXES = ("a", "b", "i", "w", "c", "o")

Parts = tuple[str, ...]


class Speller:
    """Learns the folders of the two sides from the whole diff, so that every name loses the same ones."""

    def __init__(self, sections: Sequence[Section], folders: set[str], label: str, strip: int | None) -> None:
        """`folders` are those of the pinned trees. `strip` is the user's -p, which replaces all guessing."""
        self._folders, self._label, self._strip = folders, label, strip
        self._replacements: dict[Parts, Parts] = {}
        for section in sections if strip is None else ():
            if len(sides := [self._parts(name) for name in _written(section)]) == 2:
                self._learn_sides(*sides, is_one_file=not (section.renamed or section.copied))

    def before(self, section: Section) -> tuple[str, ...]:
        """Each way to spell the file that the section changes or deletes. The first is the best to show."""
        is_pair = section.renamed or section.copied
        names = self._usable([section.old_name or ""] if is_pair else _written(section)[::-1], section)
        plain = [name for name in names if not BACKUP_SUFFIX.search(name)]
        # `x.old` and `x.new` are two copies of `x`, but a diff that names only `x.orig` is about that leftover.
        copied = [BACKUP_SUFFIX.sub("", names[0])] if not plain and len(set(names)) > 1 else []
        return tuple(dict.fromkeys([*plain, *names, *copied]))

    def after(self, section: Section) -> str:
        """The name of the file that the section creates. Of `x` and `x.new`, that is `x`, as in GNU patch."""
        is_pair = section.renamed or section.copied
        names = self._usable([section.new_name or ""] if is_pair else _written(section)[::-1], section)
        return names[-1] if names[0].startswith(names[-1]) else names[0]

    def is_side_folder(self, folder: str) -> bool:
        """Whether `folder` lies in one of the two folders that were compared."""
        parts = self._parts(f"{folder}/")
        return parts != _split(folder) or any(side and parts[: len(side)] == side for side in self._replacements)

    def _usable(self, names: Sequence[str], section: Section) -> list[str]:
        """The names without their sides' folders. As in GNU patch, one that leaves the tree is skipped."""
        where = f"{self._label}, line {section.line_number}"
        spelled = [parts for name in names if (parts := self._without_sides(name))]
        if not spelled:
            reason = f"-p{self._strip} leaves nothing of {names[0]}" if self._strip else "a file's name is empty"
            raise Unreadable(f"{where}: {reason}", hint="give a smaller -p, or correct the name")
        if inside := ["/".join(parts) for parts in spelled if ".." not in parts]:
            return inside
        raise Unreadable(
            f"{where}: the path {names[0]} leaves the tree",
            hint="make the diff again from the package's folder or one above it, or strip the `..` with -p",
        )

    def _without_sides(self, name: str) -> Parts:
        if self._strip is not None:
            return _split("/".join(re.split("/+", name)[self._strip :]))
        parts = self._parts(name)
        for length in reversed(range(len(parts))):
            if parts[:length] in self._replacements:
                return self._replacements[parts[:length]] + parts[length:]
        return parts

    def _parts(self, name: str) -> Parts:
        first, slash, _ = name.removeprefix("./").partition("/")
        has_prefix = bool(slash) and first in _GIT_PREFIXES and first not in self._folders
        return _split(name)[has_prefix:]

    def _learn_sides(self, old: Parts, new: Parts, *, is_one_file: bool) -> None:
        """Note the leading folders in which two names of one file differ, and what is to replace them."""
        shared = sum(takewhile(bool, (x == y for x, y in zip(old[-2::-1], new[-2::-1], strict=False))))
        old_side, new_side = old[: len(old) - 1 - shared], new[: len(new) - 1 - shared]
        is_same_name = is_one_file and _without_backup(old[-1:]) == _without_backup(new[-1:])
        if old_side == new_side or not is_same_name:
            return
        pairs = ((old_side, new_side), (new_side, old_side))
        real = [side for side, other in pairs if self._is_real(side, other)]
        if len(real) < 2:
            kept = real[0] if real else ()
            self._replacements |= {side: kept for side in (old_side, new_side) if side}

    def _is_real(self, side: Parts, other: Parts) -> bool:
        """Whether a side's folder is part of the file's path, as `demo` is in `diff -ru demo.orig demo`."""
        if not side or ".." in side:
            return False
        if any("/".join(side[start:]) in self._folders for start in range(len(side))):
            return True
        is_original = bool(other) and other[-1] != side[-1] and other[-1].startswith(side[-1])
        return is_original and any(folder.endswith("/" + "/".join(side)) for folder in self._folders)


def _written(section: Section) -> list[str]:
    """The old and the new name as the diff has them, even for a side that is absent."""
    names = (section.old_name or section.absent_name, section.new_name or section.absent_name)
    return [name for name in names if name]


def _split(name: str) -> Parts:
    return tuple(part for part in name.split("/") if part not in ("", "."))


def _without_backup(name: Parts) -> str:
    return BACKUP_SUFFIX.sub("", "".join(name))
