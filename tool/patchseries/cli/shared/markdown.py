"""Markdown in which names and code stay text."""

from __future__ import annotations

import re
from collections.abc import Sequence


def text(words: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|~&#@!$])", r"\\\1", " ".join(words.split()))


def code(words: str) -> str:
    ticks = _longer_than_any_run(words, 1)
    padding = " " * ("`" in words)
    return f"{ticks}{padding}{' '.join(words.splitlines())}{padding}{ticks}"


def block(lines: Sequence[str], language: str = "") -> list[str]:
    fence = _longer_than_any_run("\n".join(lines), 3)
    return ["", fence + language, *lines, fence]


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A bar splits a cell even inside code."""
    lines = [head, ["---"] * len(head), *rows]
    cells = ([re.sub(r"(?<!\\)\|", r"\\|", cell) for cell in line] for line in lines)
    return ["", *(f"| {' | '.join(line)} |" for line in cells)]


def _longer_than_any_run(words: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", words))])
