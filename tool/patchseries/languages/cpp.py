"""C++ and CUDA, as far as their comments, brackets and `#if 0` show."""

from __future__ import annotations

import re

from patchseries.languages.language import Language
from patchseries.languages.lines import QUOTED, code_lines, is_directive, without_comment
from patchseries.model.patch.values import split_lines

_NOT_CODE = re.compile(rb"//[^\n]*|/\*.*?\*/|%s" % QUOTED, re.DOTALL)
_TOKEN = re.compile(
    rb"""(?P<comment>/\*.*?\*/|^[ \t]*\#[ \t]*if[ \t]+0\b.*?^[ \t]*\#[ \t]*(?:else|elif|endif))
    |(?P<string>R"(?P<tag>\w*)\(.*?\)(?P=tag)")
    |//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'
    |(?:\b(?P<callee>\w+)\s*(?:<[^;{}()]*>\s*)?)?(?P<call>\()
    |(?P<block>\{)|(?P<end>[)}])|\n""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)


class _File:
    def __init__(self, data: bytes) -> None:
        self._lines, self._holders = split_lines(data), _holders(data)

    def describe_holder(self, row: int) -> str:
        return self._holders[row]

    def continues_statement(self, row: int) -> bool:
        """A lambda's body has statements of its own, though it stands in a call."""
        if self._holders[row] != "a block":
            return True
        above = next((self._lines[at] for at in reversed(range(row)) if code_lines([self._lines[at]])), b";")
        last = without_comment(above).rstrip(b" \t\\")
        return not (last.endswith((b";", b"{", b"}", b":", b"*/")) or is_directive(last.strip()))


def _holders(data: bytes) -> list[str]:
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


CPP = Language(
    suffixes=(".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc", ".inl"),
    comment=b"//",
    definition=re.compile(rb"(?:struct|class|namespace) (\w+)|(?!(?:if|else|for|while|switch)\b)[^=(]*?(\w+)\("),
    deepest_definition=2,  # that of a member function
    code_of=lambda text: _NOT_CODE.sub(b'""', text),
    read=_File,
)
