"""Plain text and JSON output. Standard library only: the exported pyz prints through this too."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from patchseries.errors import SeriesError, describe, from_os_error, printable
from patchseries.reporter import Reporter
from patchseries.results import to_json

_json_was_printed = False


class PlainReporter(Reporter):
    def warn(self, message: str) -> None:
        self.show(f"warning: {message}")

    def note(self, message: str) -> None:
        self.show(f"note: {message}")

    def show(self, text: str) -> None:
        sys.stdout.flush()  # so that a log of both streams reads in order
        print(printable(text), file=sys.stderr)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def say_bytes(data: bytes) -> None:
    """Print the bytes unchanged; on a terminal, with control characters spelled out."""
    if sys.stdout.isatty():
        print(printable(data.decode(errors="backslashreplace")), end="")
    else:
        sys.stdout.buffer.write(data)


def say_json(value: Any) -> None:
    global _json_was_printed
    print(json.dumps(to_json(value), indent=2))
    _json_was_printed = True


def _has_json_flag() -> bool:
    """Read from the raw arguments, so that the parser's own refusals are JSON too."""
    return any(word.partition("=")[0] == "--json" for word in takewhile(lambda word: word != "--", sys.argv[1:]))


def exit_status_of(command: Callable[[], int]) -> int:
    """Run a command, and turn whatever stops it into a message and a status."""
    if sys.getfilesystemencoding() != "utf-8":  # paths in patches and wheels are UTF-8, whatever the locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        status = command()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (SeriesError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        print(describe(error), file=sys.stderr)
        if _has_json_flag() and not _json_was_printed:  # standard output holds one document at most
            say_json(error)
        return error.exit_status
