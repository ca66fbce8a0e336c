"""Only the changed files, laid out as in site-packages."""

from __future__ import annotations

from pathlib import Path

from patchseries.disk.output import replacing
from patchseries.errors import SeriesError, abridged
from patchseries.export.guard import is_listing
from patchseries.model.patch.values import File


def require_no_other_files(folder: Path, files: dict[str, File]) -> None:
    """Refuse a folder that holds anything but `files`, such as what an earlier export left."""
    present = (str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())
    if others := sorted(path for path in present if path not in files and not is_listing(path)):
        raise SeriesError(
            f"{folder} holds other files, which would be laid over the packages too",
            details=abridged(others, 5),
            hint="remove that folder, or name a new one",
        )


def write_overlay(folder: Path, files: dict[str, File]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in [path for path in folder.iterdir() if is_listing(path.name)]:
        earlier.unlink()
    for path, file in files.items():
        with replacing(folder / path, executable=file.executable) as stream:
            stream.write(file.data)
