"""The export formats. The command line, the API and `--all` know a format by its entry here alone."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # the help lists the formats, and should not wait for the code that makes them
    from patchseries.export.prepare import Export, Prepared


class OneFile(NamedTuple):
    """With `--all`, the format's name is the file's suffix."""

    content: Callable[[Export], bytes]
    is_program: bool = False
    """It is made executable. Any other file is text, which `-o -` prints."""


class Folder(NamedTuple):
    prepare: Callable[[Export, Path], Prepared]


class Format(NamedTuple):
    output: OneFile | Folder
    options: tuple[str, ...] = ()
    """Which of --platform, --site and --pin it takes. With --pin, `--all` makes one export for each pin."""
    warns_of_bypasses: bool = False
    """Whether it reaches an install with no program of ours there to look for prebuilt modules first."""


FORMATS = {
    "pyz": Format(OneFile(lambda job: job.pyz(), is_program=True)),
    "wheel": Format(Folder(lambda job, path: job.wheels(path)), ("--platform",), warns_of_bypasses=True),
    "overlay": Format(Folder(lambda job, path: job.overlay(path)), ("--site",), warns_of_bypasses=True),
    "diff": Format(OneFile(lambda job: job.diff()), ("--site",), warns_of_bypasses=True),
    "mbox": Format(OneFile(lambda job: job.mbox()), ("--pin",)),
}
