"""The user's editor."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchseries.errors import SeriesError


def edit_files(paths: list[str]) -> None:
    """Open the files in $VISUAL or $EDITOR, and wait for it to end."""
    import subprocess

    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    if status := subprocess.call(["sh", "-c", f'{editor} "$@"', editor, *paths]):
        raise SeriesError(f"the editor `{editor}` ended with status {status}", hint="set EDITOR to the one you use")


@contextmanager
def edit_text(text: bytes) -> Iterator[bytes]:
    """Let the user edit `text`, and give the result. If the caller refuses that, it is kept in a file."""
    import tempfile

    descriptor, name = tempfile.mkstemp(prefix="series-header-", suffix=".txt")
    with open(descriptor, "wb") as stream:
        stream.write(text)
    try:
        edit_files([name])
        yield Path(name).read_bytes()
    except SeriesError as error:
        error.parts()[-1].hints.append(f"your text is in {name}")
        raise
    os.unlink(name)
