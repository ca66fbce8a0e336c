"""`--platform`, as Docker spells it (linux/arm64) or as a wheel's tag does (manylinux_2_28_aarch64)."""

from __future__ import annotations

import re
from collections.abc import Iterable

_SYNONYMS = {
    "x86_64": "amd64",
    "x86-64": "amd64",
    "aarch64": "arm64",
    "arm64/v8": "arm64",
    "macosx": "darwin",
    "macos": "darwin",
    "windows": "win",
}
_SYSTEMS = {"linux", "darwin", "win", "win32"}
_PROCESSORS = {"amd64", "arm64", "arm", "armv7l", "386", "i686", "ppc64le", "s390x", "riscv64", "loongarch64"}


def names_a_platform(text: str) -> bool:
    """Whether `text` has the name of an operating system or a processor in it."""
    return bool(_machine(text))


def fits_platform(wanted: str, offered: str) -> bool:
    """Whether each word of `wanted` is one of `offered`'s."""
    return _words(wanted) <= _words(offered)


def wheel_tags(filename: str) -> str:
    """The end of a wheel's name, such as cp38-abi3-manylinux1_x86_64."""
    return "-".join(filename.removesuffix(".whl").split("-")[-3:])


def wheels_for_platform(platform: str, filenames: Iterable[str]) -> list[str]:
    """Those of one release's wheels that were built for `platform`, or else those that run anywhere."""
    names = list(filenames)
    built_for_it = [name for name in names if fits_platform(platform, wheel_tags(name))]
    return built_for_it or [name for name in names if name.endswith("-any.whl")]


def are_for_one_machine(filenames: Iterable[str]) -> bool:
    """Whether these wheels share an operating system and a processor. They may differ in Python or C library."""
    return len({_machine(wheel_tags(name)) for name in filenames}) == 1


def _machine(text: str) -> frozenset[str]:
    return frozenset(_words(text) & (_SYSTEMS | _PROCESSORS))


def _words(text: str) -> set[str]:
    text = re.sub(r"(many|musl)linux", r"linux_\1", text.lower())
    for name, synonym in _SYNONYMS.items():
        text = text.replace(name, synonym)
    return set(re.findall(r"[a-z0-9]+", text))
