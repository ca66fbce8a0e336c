"""Remember a check's result in the cache, under a name that changes with anything that could change the result."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import pyflakes

import patchseries
from patchseries.disk.cache import Cache
from patchseries.model.patch.values import sha256

T = TypeVar("T")


def note_name(*inputs: object) -> str:
    """The name of the result for these inputs, which must be JSON."""
    return f"check-{sha256(json.dumps([_checks_identity(), inputs]).encode())}"


def remembered(cache: Cache, inputs: object, work: Callable[[], T]) -> T:
    """The JSON that `work` gives, or that it gave for the same inputs in an earlier run."""
    name = note_name(inputs)
    result: T | None = cache.get_note(name)
    if result is None:
        result = work()
        with suppress(OSError):  # a cache that cannot be written to only costs time
            cache.put_note(name, result)
    return result


@cache
def _checks_identity() -> str:
    """The tool's version number is not enough: an install from git changes without it."""
    package = Path(patchseries.__file__).parent
    sources = sorted(package.rglob("*.py"))
    return f"{sha256(b''.join(map(Path.read_bytes, sources)))} {sys.version} {pyflakes.__version__}"
