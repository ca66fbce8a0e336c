"""Time a command and take its peak memory."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SERIES = Path(sys.executable).with_name("series")


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    """The largest resident size of any one process."""


def measure(command: list[object], folder: Path, env: dict[str, str], expected_status: int = 0) -> Measured:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=os.environ | env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode != expected_status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()}")
    return Measured(seconds, usage.ru_maxrss * 1024 / 1e6)


def print_table(head: list[str], rows: list[list[str]]) -> None:
    for line in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(line)} |", flush=True)
    print()
