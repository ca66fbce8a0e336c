"""Where a statement of Python, C++ or CUDA begins and ends, and the names that it computes with."""

from __future__ import annotations

import builtins
import re
from collections import Counter
from collections.abc import Collection, Sequence

from patchseries.languages import cpp
from patchseries.languages.lines import code_lines, is_directive, names_in, without_comment
from patchseries.languages.python import nodes
from patchseries.languages.python.outline import with_fields_as_code
from patchseries.languages.python.parsed import PythonFile

_NAME = rb"(?P<name>[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)*)(?P<after>\s*\(|=(?!=))?|[\d.]\w*"
_STRING = rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
_PYTHON_TOKEN = re.compile(rb"#[^\n]*|[rRbBfF]{0,2}(?:\"\"\".*?\"\"\"|'''.*?'''|%s)|%s" % (_STRING, _NAME), re.DOTALL)
_CPP_TOKEN = re.compile(rb"//[^\n]*|/\*.*?\*/|%s|%s" % (_STRING, _NAME), re.DOTALL)
_BUILTINS = frozenset(name.encode() for name in dir(builtins))
_TYPE_OR_KEYWORD = re.compile(
    rb"bool|float|double|str|unsigned|size_t|u?int\d+_t|true|false|nullptr|this|sizeof|constexpr|typename|\w+_cast"
)


def continues_python(file: PythonFile, row: int) -> bool:
    """Whether a row goes on with the simple statement, or the head of a block, that an earlier row began."""
    return any(node.type not in (*nodes.BLOCKS, *nodes.COMPOUND) for node in file.nodes_around(row)[:1])


def continues_cpp(data: bytes, lines: Sequence[bytes], row: int) -> bool:
    """The same for C++ and CUDA. A lambda's body has statements of its own, though it stands in a call."""
    if cpp.holders(data)[row] != "a block":
        return True
    above = next((lines[at] for at in reversed(range(row)) if code_lines([lines[at]])), b";")
    last = without_comment(above).rstrip(b" \t\\")
    return not (last.endswith((b";", b"{", b"}", b":", b"*/")) or is_directive(last.strip()))


def inputs_of(text: bytes, modules: Collection[bytes], *, is_python: bool) -> Counter[bytes]:
    """How often whole statements use each variable or function, by its last name: `scale` for `layer.scale`.

    A method's call counts for its object, since `q.contiguous()` and `k.contiguous()` are different work.
    """
    found: Counter[bytes] = Counter()
    for token in _PYTHON_TOKEN.finditer(with_fields_as_code(text)) if is_python else _CPP_TOKEN.finditer(text):
        if token["name"] and token["after"] != b"=":
            *owners, name = re.split(rb"\.|->", token["name"])
            is_method = token["after"] and owners and owners[-1] not in (b"self", b"this", *modules)
            is_builtin = token["after"] and not owners and name in _BUILTINS
            found.update([] if is_builtin else names_in(owners[-1] if is_method else name))
    return Counter({name: count for name, count in found.items() if not _TYPE_OR_KEYWORD.fullmatch(name)})
