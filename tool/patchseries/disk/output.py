"""Files that the user asked for by name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from patchseries.errors import SeriesError


def require_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise SeriesError(f"{path} is not a regular file", hint="give the name of a file to write")


@contextmanager
def replacing(path: Path, *, executable: bool = False) -> Iterator[IO[bytes]]:
    """The file appears whole or not at all."""
    require_replaceable(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".series-partial-{os.getpid()}")
    try:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o777 if executable else 0o666)
        with open(descriptor, "wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
