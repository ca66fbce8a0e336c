"""Progress, on a terminal only: what a slow command is doing, and a bar for each large download."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from patchseries.errors import printable
from patchseries.terminal.plain import PlainReporter

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_WORTH_A_BAR = 1 << 20
_QUIET_SECONDS = 1
"""A command that ends sooner draws nothing, and does not pay for loading rich."""


class TerminalReporter(PlainReporter):
    """Prints warnings and notes, and below them draws the work that is under way."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._started = time.monotonic()
        self._stages: list[str | None] = []
        self._downloads: dict[str, tuple[int, int]] = {}
        """By label, the bytes that were read and those that are expected."""
        self._timer: threading.Timer | None = None
        self._display: Live | None = None
        self._warned: set[str] = set()

    def warn(self, message: str) -> None:
        """Print each warning once, although a command on several images may give it for each."""
        if message not in self._warned:
            self._warned.add(message)
            super().warn(message)

    def show(self, text: str) -> None:
        with self._lock:  # so that the display does not start in the middle of the text
            super().show(text)

    @contextmanager
    def working(self, stage: str | None) -> Iterator[None]:
        with self._changing():
            self._stages.append(stage)
        try:
            yield
        finally:
            with self._changing():
                self._stages.remove(stage)

    def expect(self, label: str, size: int) -> None:
        if size >= _WORTH_A_BAR:
            with self._changing():
                self._downloads[label] = 0, size

    def advance(self, label: str, size: int) -> None:
        with self._changing():
            done, total = self._downloads.get(label, (0, 0))
            if done + size < total:
                self._downloads[label] = done + size, total
            else:
                self._downloads.pop(label, None)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """After the block, start or erase the display, as the work now asks."""
        with self._lock:
            yield
            if None in self._stages or not self._stages:
                if self._timer:
                    self._timer.cancel()
                if self._display:
                    self._display.stop()
                self._timer, self._display, self._downloads = None, None, {}
            elif not self._timer and sys.stderr.isatty():
                self._timer = threading.Timer(self._started + _QUIET_SECONDS - time.monotonic(), self._start_display)
                self._timer.start()

    def _start_display(self) -> None:
        from rich.console import Console
        from rich.live import Live

        with self._lock:
            if self._timer is threading.current_thread():
                console = Console(stderr=True, soft_wrap=True)
                self._display = Live(console=console, get_renderable=self._rows, transient=True, redirect_stdout=False)
                self._display.start(refresh=True)
                console.show_cursor()  # a kill would leave it hidden

    def _rows(self) -> Table:
        """Called by rich's thread, which must not wait for the lock."""
        from rich.filesize import decimal
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        rows = Table.grid(padding=(0, 1))
        for label, (done, total) in self._downloads.copy().items():
            rows.add_row(Text(printable(label)), ProgressBar(total, done, width=20), decimal(total))
        for stage in filter(None, self._stages[-1:]):
            rows.add_row(Text(f"{printable(stage)}, {time.monotonic() - self._started:.0f} s"))
        return rows
