"""`--move OLD=NEW`: the user's word on where code went."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from patchseries.errors import UsageError
from patchseries.model.paths import checked_path

_SPELLING = re.compile(r"(.+?)(?::(\d{1,9}))?=(.+?)(?::(\d{1,9}))?")


class Redirect(NamedTuple):
    old: str
    new: str
    old_line: int | None = None
    new_line: int | None = None

    def __str__(self) -> str:
        old, new = (f":{line}" if line else "" for line in (self.old_line, self.new_line))
        return f"{self.old}{old}={self.new}{new}"


def parse_redirects(texts: Iterable[str]) -> list[Redirect]:
    redirects = []
    for text in dict.fromkeys(texts):
        found = _SPELLING.fullmatch(text.strip())
        if not found or bool(found[2]) != bool(found[4]):
            raise UsageError(
                f"`--move {text}` is not OLD=NEW",
                hint="give two paths as in site-packages, or OLD:LINE=NEW:LINE to choose between places in one file",
            )
        lines = [int(line) if line else None for line in (found[2], found[4])]
        redirects.append(Redirect(checked_path(found[1], "--move"), checked_path(found[3], "--move"), *lines))
    return redirects
