"""Results that were worked out before, found by a digest of their inputs and of the tool that worked them out.

This only saves time. What a person answered at a conflict is kept by `conflicts/answers.py`.
"""

from __future__ import annotations

import dataclasses
import io
import json
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cache as once
from pathlib import Path
from typing import Any, TypeVar

import patchseries
from patchseries.disk.cache import Cache
from patchseries.model.patch.values import sha256

T = TypeVar("T")

_DECIDING_LIBRARIES = ("pyflakes", "tree-sitter", "tree-sitter-python", "ty")


class References:
    """Subclass this to store the large objects in a result by name, where its reader has them at hand."""

    def name_of(self, value: object) -> object:
        """None for a value that is to be stored whole."""
        return None

    def named(self, name: Any) -> object:
        raise pickle.UnpicklingError(name)


def remembered(cache: Cache, inputs: object, work: Callable[[], T], references: References | None = None) -> T:
    """What `work` gives, or gave for the same inputs in an earlier run.

    `inputs` must hold everything that decides the result, as JSON values, tuples and bytes. The result may hold plain
    values and the tool's own named tuples, dataclasses and enums; it is never None.
    """
    result: T | None = recall(cache, inputs, references)
    if result is None:
        remember(cache, inputs, result := work(), references)
    return result


def recall(cache: Cache, inputs: object, references: References | None = None) -> Any:
    """The result that was stored for these inputs, or None."""
    if (data := cache.get_result(_key(inputs))) is None:
        return None
    try:
        return _RecordReader(io.BytesIO(data), references or References()).load()
    except pickle.UnpicklingError:
        return None


def remember(cache: Cache, inputs: object, result: object, references: References | None = None) -> None:
    _RecordWriter(stream := io.BytesIO(), references or References()).dump(result)
    with suppress(OSError):  # a cache that cannot be written to only costs time
        cache.put_result(_key(inputs), stream.getvalue())


@once
def tool_digest() -> str:
    """Changes with any of the tool's source, with Python, and with the libraries that parse and check code.

    The version number is not enough: an install from git changes without it.
    """
    from importlib.metadata import version

    package = Path(patchseries.__file__).parent
    sources = {str(path.relative_to(package)): sha256(path.read_bytes()) for path in sorted(package.rglob("*.py"))}
    return sha256(json.dumps([sources, sys.version, *map(version, _DECIDING_LIBRARIES)]).encode())


def _key(inputs: object) -> str:
    return sha256(json.dumps([tool_digest(), inputs], default=sha256).encode())


class _RecordWriter(pickle.Pickler):
    def __init__(self, stream: io.BytesIO, references: References) -> None:
        super().__init__(stream)
        self._references = references

    def persistent_id(self, value: object) -> object:
        return self._references.name_of(value)


class _RecordReader(pickle.Unpickler):
    """Builds the tool's own records and nothing else, so that a file in the cache cannot name code to run."""

    def __init__(self, stream: io.BytesIO, references: References) -> None:
        super().__init__(stream)
        self._references = references

    def persistent_load(self, name: Any) -> object:
        return self._references.named(name)

    def find_class(self, module: str, name: str) -> type:
        found = super().find_class(module, name) if module.startswith("patchseries.") and "." not in name else None
        if isinstance(found, type) and (issubclass(found, tuple | Enum) or dataclasses.is_dataclass(found)):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no record")
