"""Scopes and names as indentation and simple patterns show them: for C++, CUDA, and Python that does not parse."""

from __future__ import annotations

import re
from collections.abc import Sequence

from patchseries.languages.lines import Enclosure, indent_of, key_of, words_of

_PYTHON_SCOPE = re.compile(rb"(?:async )?(?:def|class) (\w+)")
_C_SCOPE = re.compile(rb"(?:struct|class|namespace) (\w+)|(?!(?:if|else|for|while|switch)\b)[^=(]*?(\w+)\(")
_NEVER_ENCLOSES = (b"#", b"//", b"/*", b"*", b")", b"]", b"{")
_DEEPEST_C_DEFINITION = 2
"""Deeper than a member function, `name(` is a call."""
_ASSIGNED = re.compile(rb"^\s*(?:[\w:<>]+[ *&]+)*?((?:\w+, *)*\w+) *(?::[^=\n]+)?[-+*/|&]?= ", re.MULTILINE)
_USED = re.compile(rb"(?<![\w.])\w+\b(?!=[^=])")


def enclosures(lines: Sequence[bytes], *, is_python: bool) -> list[Enclosure]:
    """What stands around each of these non-blank lines."""
    found = []
    opened = [(-1, Enclosure())]
    for line in lines:
        key, depth = key_of(line), len(indent_of(line))
        if key.startswith(_NEVER_ENCLOSES):
            limit = depth + key.startswith((b")", b"]"))
            found.append(next(around for at, around in reversed(opened) if at < limit))
            continue
        while opened[-1][0] >= depth:
            opened.pop()
        found.append(opened[-1][1])
        scope, openers = found[-1]
        name = _scope_name(key, is_python) if is_python or depth <= _DEEPEST_C_DEFINITION else b""
        inner = Enclosure((*scope, name), openers) if name else Enclosure(scope, (*openers, key))
        opened.append((depth, inner))
    return found


def defined_name(line: bytes, *, is_python: bool) -> bytes:
    """The class or function that a line opens, else nothing. In C++ that is certain only at the left margin."""
    if is_python:
        return _scope_name(line.lstrip(), is_python)
    is_opening = (line[:1].isalpha() or line[:1] == b"_") and not line.rstrip().endswith(b";")
    return _scope_name(line, is_python) if is_opening else b""


def _scope_name(key: bytes, is_python: bool) -> bytes:
    named = (_PYTHON_SCOPE if is_python else _C_SCOPE).match(key)
    return named[named.lastindex or 0] if named else b""


def assigned_names(text: bytes) -> set[bytes]:
    """The local variables that these lines set. They need not be whole statements."""
    return {name for names in _ASSIGNED.findall(text) for name in words_of(names)}


def used_names(text: bytes) -> set[bytes]:
    """The words of these lines that are neither attributes nor the names of keyword arguments."""
    return set(_USED.findall(text))
