"""Cut a Python file down to the parts that matter, because parsing and checking all of a large file is slow.

Every line that remains keeps its number.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

_STRING_OR_COMMENT = re.compile(
    rb'#[^\r\n]*|"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|'
    rb"'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|"
    rb'"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'
    rb"'[^'\\\n]*(?:\\.[^'\\\n]*)*'",
    re.DOTALL,
)
_F_PREFIX = re.compile(rb"(?i)\b(?:f|fr|rf)\Z")
_FIELD = re.compile(rb"\{([^{}]*?)=?(?:![rsa])?(?=[:}])")
_DEFINITION = re.compile(rb"\n([ \t]*)(class|def|async def)[ \t]+[\w\x80-\xff]+")
_AFFECTS_TYPES = (
    re.compile(rb"self\.\w+(?:[\w.,* ]*\)? =[^=]| *=[^=]| *: *\w)"),
    re.compile(rb"cls\.\w+ *[:=]"),
    re.compile(rb"\n[ \t]*[)\]] *=[^=]"),  # the end of several lines of targets
)
_ALSO_AFFECTS_TYPES = (b"for self.", b"as self.", b"yield", b"global ")
_ELIDED = "<elided>"

Keeps = Callable[[int, int], bool]
"""Whether the definition between these two offsets is wanted in full."""


class _Definition(NamedTuple):
    """A class or function, by offsets into its file."""

    indent: bytes
    is_class: bool
    start: int
    name_end: int
    body: int
    end: int


@lru_cache(maxsize=256)
def code_only(data: bytes) -> bytes:
    """The same number of bytes, with comments turned into spaces and strings into tildes."""
    return _STRING_OR_COMMENT.sub(lambda found: (b" " if found[0][:1] == b"#" else b"~") * len(found[0]), data)


def with_fields_as_code(data: bytes) -> bytes:
    """The text with each f-string replaced by the expressions in its braces."""

    def fields(found: re.Match[bytes]) -> bytes:
        if found[0][:1] == b"#" or not _F_PREFIX.search(data[max(found.start() - 3, 0) : found.start()]):
            return found[0]
        return b'"" (%s)' % b", ".join(_FIELD.findall(found[0].replace(b"{{", b"")))

    return _STRING_OR_COMMENT.sub(fields, data)


def outline(data: bytes, keeps: Keeps) -> bytes:
    """Reduce each class and function to its name, but for those that `keeps` wants and the classes around them."""
    parts, done = [], 0
    for found in _definitions(data):
        if found.start >= done and not keeps(found.start, found.end):
            newlines = b"\n" * len(data[found.name_end : found.end].splitlines())
            parts += [data[done : found.name_end], f"(): {_ELIDED!r}".encode() + newlines]
            done = found.end
    return b"".join([*parts, data[done:]])


def is_elided(definition: ast.AST | None) -> bool:
    """Whether `outline` reduced this class or function to its name."""
    first = getattr(definition, "body", [None])[0]
    return isinstance(first, ast.Expr) and isinstance(first.value, ast.Constant) and first.value.value == _ELIDED


def typed_outline(data: bytes, keeps: Keeps) -> bytes:
    """Empty each function that `keeps` does not want, unless its body tells a type checker about other code."""
    parts, done, code = [], 0, code_only(data)
    for indent, is_class, start, _, body, end in _definitions(data):
        if not is_class and not keeps(start, end) and not _affects_types(code[body:end]):
            parts += [data[done:body], indent + b" raise" + b"\n" * len(data[body:end].splitlines())]
            done = end
    return b"".join([*parts, data[done:]])


def _affects_types(body: bytes) -> bool:
    """Whether a function's body may define an attribute or a global, or make the function a generator."""
    return any(word in body for word in _ALSO_AFFECTS_TYPES) or any(x.search(body) for x in _AFFECTS_TYPES)


@lru_cache(maxsize=256)
def _definitions(data: bytes) -> list[_Definition]:
    """Those that are not inside a function. One whose extent is in doubt is left out, and so is never cut."""
    return list(_find_definitions(b"\n" + code_only(data)))


def _find_definitions(code: bytes) -> Iterator[_Definition]:
    """`code` has a line feed put before it, so the offset of a line feed here is that of the next line in the file."""
    position = 0
    while found := _DEFINITION.search(code, position):
        indent, is_class, start = found[1], found[2] == b"class", found.start()
        body = code.find(b"\n", found.end())
        while body > 0 and not _is_balanced(code[start:body]):
            body = code.find(b"\n", body + 1)
        if body < 0:
            return
        after = re.compile(rb"\n[ \t]{0,%d}\S" % len(indent)).search(code, body)
        end = after.start() if after else len(code)
        if code[start:body].rstrip().endswith(b":") and code[body:end].strip() and _is_balanced(code[body:end]):
            yield _Definition(indent, is_class, start, found.end() - 1, body, min(end, len(code) - 1))
        position = body if is_class else end


def _is_balanced(code: bytes) -> bool:
    return sum(map(code.count, b"([{")) == sum(map(code.count, b")]}"))
