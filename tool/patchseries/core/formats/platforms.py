"""`--platform`, as Docker spells it or as a wheel's tag does."""

from __future__ import annotations

import re

_SYNONYMS = {"x86_64": "amd64", "aarch64": "arm64", "macosx": "darwin", "macos": "darwin"}


def fits_platform(wanted: str, offered: str) -> bool:
    """Whether each word of `wanted` is one of `offered`'s."""
    return _words(wanted) <= _words(offered)


def _words(text: str) -> set[str]:
    text = re.sub(r"(many|musl)linux", r"linux_\1", text.lower())
    for name, synonym in _SYNONYMS.items():
        text = text.replace(name, synonym)
    return set(re.findall(r"[a-z0-9]+", text))
