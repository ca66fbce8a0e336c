"""Markdown in which names and code stay text."""

from __future__ import annotations

import re
from collections.abc import Sequence


def text(words: str) -> str:
    """Escape words so that Markdown shows them as they are."""
    return _escaped(" ".join(words.split()))


def message(words: str) -> str:
    """As `text`, but what stands between backticks, such as a command to run, becomes inline code."""
    parts = re.split(r"(?<![^ (])`([^`]+)`(?![^ ,.:;)])", " ".join(words.split()))
    return "".join(code(part) if index % 2 else _escaped(part) for index, part in enumerate(parts))


def code(words: str) -> str:
    """Words as inline code."""
    ticks = _backticks_around(words, 1)
    padding = " " * ("`" in words)
    return f"{ticks}{padding}{' '.join(words.splitlines())}{padding}{ticks}"


def block(lines: Sequence[str], language: str = "") -> list[str]:
    """Lines as a fenced block of code, after a blank line."""
    fence = _backticks_around("\n".join(lines), 3)
    return ["", fence + language, *lines, fence]


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A table, after a blank line. Bars are escaped, since one splits a cell even inside code."""
    lines = [head, ["---"] * len(head), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in line] for line in lines)
    return ["", *(f"| {' | '.join(line)} |" for line in cells)]


def _escaped(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#@!$])", r"\\\1", words)


def _backticks_around(words: str, least: int) -> str:
    """At least `least` backticks, and more than `words` has in a row."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])
