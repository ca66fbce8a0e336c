"""The markers that an unfinished git merge leaves in a file."""

from __future__ import annotations

import re

from patchseries.errors import SeriesError

# `=======` is not looked for: alone, it may underline a heading.
_MARKER = re.compile(rb"^(?:\xef\xbb\xbf)?(?:<{7,}|\|{7,}|>{7,})(?: |\r?$)", re.MULTILINE)
_BLOCK = re.compile(
    rb"^<{7,}(?: [^\n]*|\r)?\n(.*?)(?:^\|{7,}(?: [^\n]*|\r)?\n.*?)?^={7,}\r?\n(.*?)^>{7,}(?: [^\n]*|\r)?(?:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_COMMENT = re.compile(rb"(?<!\S)#.*\n")


def has_conflict_markers(data: bytes) -> bool:
    return bool(_MARKER.search(data))


def refuse_conflict_markers(data: bytes, where: str, hint: str = "finish the merge in that file") -> None:
    if any(sign * 7 in data for sign in (b"<", b"|", b">")) and (found := _MARKER.search(data)):
        line = data.count(b"\n", 0, found.start()) + 1
        raise SeriesError(f"{where}, line {line}: git left conflict markers here", hint=hint, code="git-conflict")


def conflict_sides(data: bytes) -> tuple[bytes, bytes]:
    """The file with every conflict settled for our side, and for theirs. Ours also gets their `#` comments."""

    def ours(block: re.Match[bytes]) -> bytes:
        return block[1] + b"".join(x for x in _COMMENT.findall(block[2]) if x not in _COMMENT.findall(block[1]))

    return _BLOCK.sub(ours, data), _BLOCK.sub(rb"\2", data)
