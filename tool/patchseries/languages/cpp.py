"""What holds each line of C++ or CUDA, as far as its comments, brackets and `#if 0` show."""

from __future__ import annotations

import re
from functools import lru_cache

_TOKEN = re.compile(
    rb"""(?P<comment>/\*.*?\*/|^[ \t]*\#[ \t]*if[ \t]+0\b.*?^[ \t]*\#[ \t]*(?:else|elif|endif))
    |(?P<string>R"(?P<tag>\w*)\(.*?\)(?P=tag)")
    |//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'
    |(?:\b(?P<callee>\w+)\s*(?:<[^;{}()]*>\s*)?)?(?P<call>\()
    |(?P<block>\{)|(?P<end>[)}])|\n""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


@lru_cache(maxsize=16)
def holders(data: bytes) -> list[str]:
    """For each row, in words, what it begins in: a block, a comment, a string, or the brackets after some name."""
    found, opened = ["a block"], ["a block"]
    for token in _TOKEN.finditer(data):
        inside = "a comment" if token["comment"] else "a string" if token["string"] else opened[-1]
        found += [inside] * token[0].count(b"\n")
        if token["call"]:
            opened.append(f"the brackets of `{token['callee'].decode()}`" if token["callee"] else "brackets")
        elif token["block"]:
            opened.append("a block")
        elif token["end"] and opened[1:]:
            opened.pop()
    return [*found, "a block"]
