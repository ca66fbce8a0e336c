"""Progress bars, on a terminal only."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING

from patchseries.errors import printable
from patchseries.terminal.plain import PlainReporter

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_WORTH_A_BAR = 1 << 20


class TerminalReporter(PlainReporter):
    """Prints warnings and notes, and draws a bar for each large download."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._bars: Progress | None = None
        self._tasks: dict[str, tuple[TaskID, int]] = {}
        self._warned: set[str] = set()

    def warn(self, message: str) -> None:
        """Print each warning once, although a command on several images may give it for each."""
        if message not in self._warned:
            self._warned.add(message)
            super().warn(message)

    def expect(self, label: str, size: int) -> None:
        if size < _WORTH_A_BAR or not sys.stderr.isatty():
            return
        from rich.console import Console
        from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

        with self._lock:
            if self._bars is None:
                columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
                self._bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
                self._bars.start()
            if label in self._tasks:
                self._bars.remove_task(self._tasks[label][0])
            self._tasks[label] = self._bars.add_task(printable(label), total=size), size

    def advance(self, label: str, size: int) -> None:
        with self._lock:
            if self._bars and label in self._tasks:
                task, left = self._tasks.pop(label)
                self._bars.advance(task, size)
                if left > size:
                    self._tasks[label] = task, left - size
                elif not self._tasks:
                    self.close()

    def close(self) -> None:
        with self._lock:
            if self._bars:
                self._bars.stop()
            self._bars, self._tasks = None, {}
