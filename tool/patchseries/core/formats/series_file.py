"""A quilt series file. Edits keep every other line as the user wrote it."""

from __future__ import annotations

import re
from itertools import takewhile

from patchseries.core.trees.paths import checked_path
from patchseries.errors import SeriesError

NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}")


def checked_name(kind: str, name: str) -> str:
    if not NAME.fullmatch(name):
        raise SeriesError(f"`{name}` cannot name {kind}", hint="use letters, digits, `-`, `_`, `+` and `.`")
    return name


def checked_patch_name(name: str, where: str) -> str:
    if "/" not in checked_path(name, where) or re.search(r"\s|^#", name):
        raise SeriesError(f"{where}: `{name}` cannot name a patch", hint="spell it PIN/NAME.patch, with no spaces")
    return name


def patch_file_name(pin: str, name: str) -> str:
    if not name.strip("/."):
        raise SeriesError(f"`{name}` cannot name a patch", hint="spell it PIN/NAME")
    return checked_patch_name(f"{pin}/{name}" + ("" if name.endswith((".patch", ".diff")) else ".patch"), "the name")


def words_of(line: str) -> list[str]:
    """The patch and its options; nothing for a comment or a blank line."""
    return list(takewhile(lambda word: not word.startswith("#"), line.split()))


class SeriesFile:
    def __init__(self, text: str, where: str) -> None:
        self._lines = text.splitlines(keepends=True)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first_seen: dict[str, int] = {}
        for number, line in enumerate(self._lines, 1):
            if not (words := words_of(line)):
                continue
            here = f"{where}, line {number}"
            name = checked_patch_name(words[0], here)
            if options := [word for word in words[1:] if word != "-p1"]:
                raise SeriesError(
                    f"{here}: `{' '.join(options)}` follows the patch; every patch here is plain -p1",
                    hint="`series import` converts -pN and -R; a comment begins with #",
                )
            if first_seen.setdefault(name, number) != number:
                raise SeriesError(
                    f"{here}: {name} is listed twice (first on line {first_seen[name]})", hint="remove one"
                )

    @property
    def patches(self) -> list[str]:
        return [words[0] for line in self._lines if (words := words_of(line))]

    @property
    def description(self) -> str:
        comment = takewhile(lambda line: line.startswith("#"), "".join(self._lines).strip().splitlines())
        return "\n".join(line.lstrip("#").strip() for line in comment).strip()

    def __str__(self) -> str:
        return "".join(self._lines)

    def insert(self, name: str, *, position: int) -> None:
        """Make `name` the patch at `position`, counted from 0."""
        patches = self.patches
        if position >= len(patches):
            index = len(self._lines)
        else:
            index = self._line_of(patches[position - 1]) + 1 if position else self._line_of(patches[0])
        if index and not self._lines[index - 1].endswith("\n"):
            self._lines[index - 1] += self._newline
        self._lines.insert(index, name + self._newline)

    def remove(self, name: str) -> None:
        del self._lines[self._line_of(name)]

    def rename(self, name: str, new_name: str) -> None:
        index = self._line_of(name)
        self._lines[index] = self._lines[index].replace(name, new_name, 1)

    def _line_of(self, name: str) -> int:
        return next(index for index, line in enumerate(self._lines) if words_of(line)[:1] == [name])
