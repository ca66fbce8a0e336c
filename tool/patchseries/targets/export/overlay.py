"""Only the changed files, laid out as in site-packages."""

from __future__ import annotations

from pathlib import Path

from patchseries.core.patch.model import Changes
from patchseries.errors import SeriesError, abridged
from patchseries.outside.output import replacing


def write_overlay(folder: Path, changes: Changes) -> list[str]:
    files = {path: file for path, file in sorted(changes.items()) if file}
    present = (str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())
    if strangers := sorted(path for path in present if path not in files):
        raise SeriesError(
            f"{folder} holds other files, which would be laid over the packages too",
            details=abridged(strangers, 5),
            hint="remove that folder, or name a new one",
        )
    for path, file in files.items():
        with replacing(folder / path, executable=file.executable) as stream:
            stream.write(file.data)
    return list(files)
