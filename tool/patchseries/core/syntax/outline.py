"""Cut a Python file down to the functions that matter, because parsing all of a large file is slow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

_STRING_OR_COMMENT = re.compile(
    rb'#[^\r\n]*|"""(?:[^"\\]|\\.|"(?!""))*"""|'
    rb"'''(?:[^'\\]|\\.|'(?!''))*'''|"
    rb'"(?:[^"\\\n]|\\.)*"|'
    rb"'(?:[^'\\\n]|\\.)*'",
    re.DOTALL,
)
_FUNCTION = re.compile(rb"^([ \t]*)(?:async[ \t]+)?def[ \t]", re.MULTILINE)


def code_only(data: bytes) -> bytes:
    """The same number of bytes, with comments turned into spaces and strings into tildes."""
    return _STRING_OR_COMMENT.sub(lambda found: (b" " if found[0][:1] == b"#" else b"~") * len(found[0]), data)


def outline(data: bytes, keeps: Callable[[int, int], bool]) -> bytes:
    """Replace the body of each outermost function with `pass`, unless `keeps(start, end)` is true of its bytes.

    Every line that remains keeps its number.
    """
    parts, done = [], 0
    for indent, start, body, end in _functions(code_only(data)):
        if not keeps(start, end):
            parts += [data[done:body], indent + b" pass" + b"\n" * len(data[body:end].splitlines())]
            done = end
    return b"".join([*parts, data[done:]])


def _functions(code: bytes) -> Iterator[tuple[bytes, int, int, int]]:
    """Each outermost function's indentation, and the offsets of its `def`, its body and its end."""
    end = 0
    while found := _FUNCTION.search(code, end):
        indent, start = found[1], found.start()
        body = code.find(b"\n", start) + 1
        while body and not _is_balanced(code[start:body]):
            body = code.find(b"\n", body) + 1
        if not body:
            return
        after = re.compile(rb"\n[ \t]{0,%d}\S" % len(indent)).search(code, body - 1)
        end = after.start() + 1 if after else len(code)
        if code[start:body].rstrip().endswith(b":") and code[body:end].strip() and _is_balanced(code[body:end]):
            yield indent, start, body, end


def _is_balanced(code: bytes) -> bool:
    return sum(map(code.count, b"([{")) == sum(map(code.count, b")]}"))
