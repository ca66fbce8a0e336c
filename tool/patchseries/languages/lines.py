"""What can be told of one line of Python, C++ or CUDA without parsing its file."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable
from typing import NamedTuple

_WORD = re.compile(rb"\w+")
_PLAIN_WORDS = frozenset(word.encode() for word in (*keyword.kwlist, "self", "const", "void", "int", "auto"))
_IMPORT = re.compile(rb"import \S|from \S+ import |#include")
_DIRECTIVE = re.compile(rb"#(if|else|elif|endif|define|undef|pragma|include)")
_DANGLING_DECORATOR = re.compile(rb"^\s*@(?![\s\S]*^\s*(def|async|class) )", re.MULTILINE)
_STRING_ACROSS_LINES = re.compile(rb"\"\"\"|'''|R\"\w*\(|^[^\"\n]*(\"[^\"\n]*\"[^\"\n]*)*\"[^\"\n]*\\$", re.MULTILINE)
_PRAGMA = re.compile(rb"#\s*(noqa|(type|ty|pyright|pylint|pragma|fmt|isort|ruff|mypy):)")
_COMMENT_START = re.compile(rb"\s#|(?<=[;{}])\s*//")
_CLAUSE = re.compile(rb"(\} *)?(else|elif|except|finally|catch)\b")
_EXIT = re.compile(rb"(return|raise|throw|break|continue)\b")
_LEAVING_LINE = re.compile(rb"(?:(?:if|el)[^#\n]*[:)] )?(return|break|continue)\b")
_LOOP_LINE = re.compile(rb"(?:async )?(?:for|while|do|switch)\b")
_BRACKET = re.compile(rb"(?P<opens>[({]|^[ \t]*#if)|[)}]|^[ \t]*#endif", re.MULTILINE)
QUOTED = rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
"""A pattern for a string on one line."""

Keys = tuple[bytes, ...]


class Enclosure(NamedTuple):
    """What stands around a line, outermost first."""

    scope: Keys = ()
    """The names of the classes and functions."""
    openers: Keys = ()
    """The lines that open its other blocks and brackets."""


def key_of(line: bytes) -> bytes:
    """A line without the white space around it, which is how lines are compared."""
    return line.strip() + b"\n"


def indent_of(line: bytes) -> bytes:
    return line[: len(line) - len(line.lstrip(b" \t"))]


def words_of(text: bytes) -> set[bytes]:
    return set(_WORD.findall(text))


def names_in(text: bytes) -> list[bytes]:
    """Its words, without keywords and others that most lines have."""
    return [word for word in _WORD.findall(text) if word not in _PLAIN_WORDS]


def is_import(key: bytes) -> bool:
    return bool(_IMPORT.match(key))


def is_comment(key: bytes) -> bool:
    return key.startswith((b"#", b"//")) and not is_directive(key)


def code_lines(lines: Iterable[bytes]) -> list[bytes]:
    """Those that are neither blank nor only a comment."""
    return [line for line in lines if not line.isspace() and not is_comment(line.strip())]


def is_pragma(comment: bytes) -> bool:
    """Whether a comment speaks to a tool, as `# noqa` and `# type: ignore` do."""
    return bool(_PRAGMA.match(comment))


def without_comment(line: bytes) -> bytes:
    """A line's indentation and code. A line whose comment may be part of a string is kept whole."""
    code, *comment = _COMMENT_START.split(line, maxsplit=1)
    return (line if comment and (code.count(b'"') % 2 or code.count(b"'") % 2) else code).rstrip()


def continues_statement(key: bytes) -> bool:
    """Whether the line begins a further clause, such as `else`, of the statement above it."""
    return bool(_CLAUSE.match(key))


def leaves_block(key: bytes) -> bool:
    """Whether the line begins a statement after which the rest of its block never runs."""
    return bool(_EXIT.match(key))


def exit_keyword(key: bytes) -> bytes:
    """The `return`, `break` or `continue` that a line holds, alone or after its condition. Empty if it has none."""
    return found[1] if (found := _LEAVING_LINE.match(key)) else b""


def is_ended_by_break(key: bytes) -> bool:
    """Whether a line opens a loop or a `switch`."""
    return bool(_LOOP_LINE.match(key))


def open_brackets(lines: Iterable[bytes]) -> int:
    """How many more brackets and `#if`s these lines open than they close."""
    return sum(1 if found["opens"] else -1 for found in _BRACKET.finditer(b"".join(lines)))


def ends_in_decorator(text: bytes) -> bool:
    """Whether these lines hold a decorator whose definition is not among them."""
    return bool(_DANGLING_DECORATOR.search(text))


def has_string_across_lines(text: bytes) -> bool:
    """Whether a triple-quoted, raw or continued string may begin in these lines."""
    return bool(_STRING_ACROSS_LINES.search(text))


def is_directive(line: bytes) -> bool:
    """Whether it is a preprocessor line, which stands flush left at any depth."""
    return bool(_DIRECTIVE.match(line))
