"""The names that some lines set and use, as simple patterns show them in any language."""

from __future__ import annotations

import builtins
import re
from collections import Counter
from collections.abc import Collection

from patchseries.languages.lines import names_in, words_of

_ASSIGNED = re.compile(rb"^\s*(?:[\w:<>]+[ *&]+)*?((?:\w+, *)*\w+) *(?::[^=\n]+)?[-+*/|&]?= ", re.MULTILINE)
_USED = re.compile(rb"(?<![\w.])\w+\b(?!=[^=])")
_NAME = re.compile(rb"(?P<name>[A-Za-z_]\w*(?:(?:\.|->|::)[A-Za-z_]\w*)*)(?P<after>\s*\(|=(?!=))?|[\d.]\w*")
_BUILTINS = frozenset(name.encode() for name in dir(builtins))
_TYPE_OR_KEYWORD = re.compile(
    rb"bool|float|double|str|unsigned|size_t|u?int\d+_t|true|false|nullptr|this|sizeof|constexpr|typename|\w+_cast"
)


def assigned_names(text: bytes) -> set[bytes]:
    """The local variables that these lines set. They need not be whole statements."""
    return {name for names in _ASSIGNED.findall(text) for name in words_of(names)}


def used_names(text: bytes) -> set[bytes]:
    """The words of these lines that are neither attributes nor the names of keyword arguments."""
    return set(_USED.findall(text))


def inputs_of(code: bytes, modules: Collection[bytes]) -> Counter[bytes]:
    """How often statements use each variable or function, by its last name: `scale` for `layer.scale`.

    A method's call counts for its object, since `q.contiguous()` and `k.contiguous()` are different work.
    """
    found: Counter[bytes] = Counter()
    for token in _NAME.finditer(code):
        if token["name"] and token["after"] != b"=":
            *owners, name = re.split(rb"\.|->", token["name"])
            is_method = token["after"] and owners and owners[-1] not in (b"self", b"this", *modules)
            is_builtin = token["after"] and not owners and name in _BUILTINS
            found.update([] if is_builtin else names_in(owners[-1] if is_method else name))
    return Counter({name: count for name, count in found.items() if not _TYPE_OR_KEYWORD.fullmatch(name)})
