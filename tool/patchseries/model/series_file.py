"""A quilt series file. Edits keep every other line as the user wrote it."""

from __future__ import annotations

import re
from collections.abc import Collection
from copy import copy
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from patchseries.errors import SeriesError, UsageError, unknown
from patchseries.model.patch.values import without_pin
from patchseries.model.paths import checked_path, is_backup

NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._+-]{0,99}")
PATCH_SUFFIXES = (".patch", ".diff")
_COMMENTED_PATCH = re.compile(r"\s*#[#\s]*((?:[^\s/#.][^\s/]*/)+[^\s/]+\.(?:patch|diff))(?!\S)")


def checked_name(kind: str, name: str) -> str:
    if not NAME.fullmatch(name):
        raise SeriesError(
            f"`{name}` cannot name {kind}", hint="use letters, digits, `-`, `_`, `+` and `.`", code="bad-name"
        )
    return name


def is_image_name(name: str) -> bool:
    """Whether a file of this name in series/ is a series, and not a note or an editor's leftover."""
    return bool(NAME.fullmatch(name)) and not is_backup(name) and not name.endswith(".md")


def checked_image_name(name: str) -> str:
    if not is_image_name(checked_name("an image", name)):
        raise SeriesError(
            f"`{name}` cannot name an image: a file of that name is skipped as a backup or a note",
            hint="choose a name with another ending",
            code="bad-name",
        )
    return name


def checked_patch_name(name: str, where: str) -> str:
    if "/" not in checked_path(name, where) or re.search(r"\s|^#", name):
        raise SeriesError(
            f"{where}: `{name}` cannot name a patch", hint="spell it PIN/NAME.patch, with no spaces", code="bad-name"
        )
    return name


def patch_file_name(pin: str, name: str) -> str:
    if not name.rpartition("/")[2].strip(".") or not name.isprintable():
        raise SeriesError(f"`{name}` cannot name a patch", hint="spell it PIN/NAME", code="bad-name")
    return checked_patch_name(f"{pin}/{name}" + ("" if name.endswith(PATCH_SUFFIXES) else ".patch"), "the name")


def patches_named(typed: str, names: Collection[str]) -> list[str]:
    """Those of `names` that the user may mean. `patches/`, the pin and the suffix may each be left off."""
    wanted = typed.strip().removeprefix("patches/")
    if wanted in names:
        return [wanted]
    spellings = {wanted + suffix for suffix in ("", *PATCH_SUFFIXES)}
    return sorted({name for name in names if spellings & {name, without_pin(name)}})


def find_patch(typed: str, names: Collection[str], kind: str, hint: str = "start one with `series new NAME`") -> str:
    """The one of `names` that the user means. `kind` and `hint` are for the error if there is none."""
    found = patches_named(typed, names)
    if len(found) > 1:
        raise UsageError(f"{typed} could be {' or '.join(found)}", hint="give the whole name")
    if not found:
        has_pin = "/" in typed.removeprefix("patches/")
        raise unknown(kind, typed, {name if has_pin else without_pin(name) for name in names}, hint=hint)
    return found[0]


def words_of(line: str) -> list[str]:
    """The patch and its options; nothing for a comment or a blank line."""
    return list(takewhile(lambda word: not word.startswith("#"), line.split()))


class _SeriesLine(NamedTuple):
    text: str
    listed: str | None
    """The patch that the line applies."""
    commented: str | None
    """The patch that the line would apply without its `#`."""


@lru_cache(maxsize=1 << 14)  # series share most of their lines
def _parse_line(text: str) -> _SeriesLine:
    if not (words := words_of(text)):
        commented = _COMMENTED_PATCH.match(text)
        return _SeriesLine(text, None, commented[1] if commented else None)
    if options := [word for word in words[1:] if word != "-p1"]:
        checked_patch_name(words[0], "")
        raise SeriesError(
            f": `{' '.join(options)}` follows the patch; every patch here is plain -p1",
            hint="`series import` converts -pN and -R; a comment begins with #",
            code="bad-series",
        )
    return _SeriesLine(text, checked_patch_name(words[0], ""), None)


class SeriesFile:
    def __init__(self, text: str, where: str) -> None:
        self._lines: list[_SeriesLine] = []
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first_seen: dict[str, int] = {}
        for number, line in enumerate(text.splitlines(keepends=True), 1):
            try:
                self._lines.append(_parse_line(line))
            except SeriesError as error:
                raise SeriesError(
                    f"{where}, line {number}{error.message}", hint=error.hints[0], code="bad-series"
                ) from None
            if (name := self._lines[-1].listed) and first_seen.setdefault(name, number) != number:
                raise SeriesError(
                    f"{where}, line {number}: {name} is listed twice (first on line {first_seen[name]})",
                    hint="remove one",
                    code="bad-series",
                )

    def copy(self) -> SeriesFile:
        twin = copy(self)
        twin._lines = list(self._lines)
        return twin

    @property
    def patches(self) -> list[str]:
        """The patches that are applied, in order."""
        return [line.listed for line in self._lines if line.listed]

    @property
    def parked(self) -> list[str]:
        """The patches that are commented out, as in `# vllm/fix.patch`, and not listed too. Their files may be gone."""
        listed = set(self.patches)
        return list(dict.fromkeys(x.commented for x in self._lines if x.commented and x.commented not in listed))

    @property
    def patches_and_parked(self) -> list[str]:
        """Both kinds, in the order of their lines."""
        parked = set(self.parked)
        names = (line.commented if line.commented in parked else line.listed for line in self._lines)
        return list(dict.fromkeys(filter(None, names)))

    @property
    def description(self) -> str:
        parked = set(self.parked)
        text = "".join(line.text for line in takewhile(lambda line: line.commented not in parked, self._lines))
        comment = takewhile(lambda line: line.startswith("#"), text.strip().splitlines())
        return "\n".join(line.lstrip("#").strip() for line in comment).strip()

    def __str__(self) -> str:
        return "".join([line.text for line in self._lines])

    def insert(self, name: str, *, position: int) -> None:
        """Make `name` the patch at `position`, counted from 0."""
        indexes = [index for index, line in enumerate(self._lines) if line.listed]
        index = len(self._lines)
        if position < len(indexes):
            index = indexes[position - 1] + 1 if position else indexes[0]
        if index and not (above := self._lines[index - 1]).text.endswith("\n"):
            self._lines[index - 1] = above._replace(text=above.text + self._newline)
        self._lines.insert(index, _parse_line(name + self._newline))

    def remove(self, name: str) -> None:
        """Delete the lines that list or park the patch, and comments that begin with its name."""
        self._lines = [line for line in self._lines if name != line.listed and name != line.commented]

    def rename(self, name: str, new_name: str) -> None:
        """Rename the patch wherever it is listed or parked."""
        for index, line in enumerate(self._lines):
            if name == line.listed or name == line.commented:
                self._lines[index] = _parse_line(line.text.replace(name, new_name, 1))
