"""File names as diffs spell them: bare, or in C-style quotes."""

from __future__ import annotations

import re

from patchseries.model.patch.values import to_bytes, to_text

QUOTED = rb'"(?:[^"\\]|\\.)*"'
_NAMED = dict(zip(b'abfnrtv"\\', b'\a\b\f\n\r\t\v"\\', strict=True))
_ESCAPES = {byte: b"\\%c" % letter for letter, byte in _NAMED.items()}


def unquote(name: bytes) -> str:
    """The name as text, with any quotes and escapes undone."""

    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 8) if len(code) == 3 else _NAMED.get(code[0], code[0])])

    if re.fullmatch(QUOTED, name):
        name = re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, name[1:-1])
    return to_text(name)


def quote(path: str) -> bytes:
    """The path as git writes it. Spaces are quoted too: GNU patch cannot otherwise split a `diff --git` line."""
    name = to_bytes(path)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda m: _ESCAPES.get(m[0][0], b"\\%03o" % m[0][0]), name)
    return name if escaped == name and b" " not in name else b'"%s"' % escaped
