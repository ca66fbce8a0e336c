"""Print diffs in colour on a terminal, and as plain text anywhere else."""

from __future__ import annotations

import os
import sys

from patchseries.errors import printable

_BOLD, _RED, _GREEN, _CYAN = 1, 31, 32, 36
_STYLES = (
    (("diff --git ", "--- a/", "--- /dev/null", "+++ b/", "+++ /dev/null"), _BOLD),
    (("@@", "<<<<<<<", "|||||||", "=======", ">>>>>>>"), _CYAN),
    (("-",), _RED),
    (("+",), _GREEN),
)


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say_diff(*lines: str, indent: str = "") -> None:
    """Print the lines of a diff, or of a conflict's block, each after `indent`."""
    in_colour = wants_colour()
    for line in lines:
        style = next((style for starts, style in _STYLES if line.startswith(starts)), None) if in_colour else None
        print(f"{indent}\x1b[{style}m{printable(line)}\x1b[0m" if style else indent + printable(line))


def say_diff_bytes(data: bytes) -> None:
    """Print a whole diff: byte for byte into a pipe or file, and safe and coloured on a terminal."""
    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
    elif data:
        say_diff(*data.decode(errors="backslashreplace").removesuffix("\n").split("\n"))
