"""Time a command and take its peak memory."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

SERIES = Path(sys.executable).with_name("series")


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The largest resident size of the command and its running children together."""


def measure(command: list[object], folder: Path, env: dict[str, str], expected_status: int = 0) -> Measured:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=os.environ | env, stdout=output, stderr=output
        )
        ended, sizes = threading.Event(), [0]
        threading.Thread(target=_sample_memory, args=(process.pid, ended, sizes), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        ended.set()
        if process.returncode != expected_status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()}")
    return Measured(seconds, max(usage.ru_maxrss * 1024, *sizes) / 1e6)


def _sample_memory(pid: int, ended: threading.Event, sizes: list[int]) -> None:
    while not ended.wait(0.05):
        # A child that has not started its program yet shows its parent's figures, which the set counts once.
        family, figures = [str(pid)], set()
        for member in family:
            with suppress(OSError):
                figures.add(Path(f"/proc/{member}/statm").read_text())
                family += (
                    x for path in Path(f"/proc/{member}").glob("task/*/children") for x in path.read_text().split()
                )
        sizes.append(sum(int(each.split()[1]) for each in figures) * os.sysconf("SC_PAGE_SIZE"))


def print_table(head: list[str], rows: list[list[str]]) -> None:
    for line in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(line)} |", flush=True)
    print()
