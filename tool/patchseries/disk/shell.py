"""Run a user's line for the shell with a time limit, and leave none of its processes behind."""

from __future__ import annotations

import glob
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_GRACE_SECONDS = 2
"""How long a command that is asked to stop may clean up."""
_TICK_SECONDS = 30
_TAIL_BYTES = 4000
_WITH_WATCHER = f"""
exec 3<&0 <"$2"
( (
  trap '' TERM; read -r _ <&3; kill -s TERM 0; sleep {_GRACE_SECONDS}
  kill -s KILL $(grep -ls "$3=" /proc/[0-9]*/environ | cut -d / -f 3) 0
) & ) >/dev/null 2>&1
exec env "$3=1" sh -c "$1" 3<&-
"""
"""The watcher reads a pipe that only we hold open, so it ends the command's processes even if we are killed.

They inherit a variable, the mark, by which Linux shows those that have left the process group.
"""


class ShellRun(NamedTuple):
    status: int | None
    """Negative for a signal, and None if it ran out of time."""
    tail: str
    """The last lines that it printed."""


def run_shell(
    command: str,
    folder: Path,
    output: Path,
    *,
    seconds: float,
    variables: Mapping[str, str],
    mark: str,
    tick: Callable[[float], None],
    input_file: str | Path = os.devnull,
) -> ShellRun:
    """Run `command` in `folder`, away from the terminal, with all that it prints going to the file `output`.

    `tick` is called now and then while it runs, with the seconds that have passed. `mark` names a variable that no
    other run has, for `kill_marked`.
    """
    started, status = time.monotonic(), None
    with (
        output.open("w+b") as log,
        subprocess.Popen(
            ["sh", "-c", _WITH_WATCHER, "sh", command, input_file, mark],
            cwd=folder,
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            while status is None and (left := started + seconds - time.monotonic()) > 0:
                try:
                    status = process.wait(min(left, _TICK_SECONDS))
                except subprocess.TimeoutExpired:
                    if left > _TICK_SECONDS:
                        tick(time.monotonic() - started)
        finally:
            try:
                _signal_all(process.pid, mark, signal.SIGTERM)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            finally:  # a second Ctrl-C only cuts the grace short
                _signal_all(process.pid, mark, signal.SIGKILL)
        is_cut = log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0)) > 0
        tail = log.read().decode(errors="replace").strip()
        return ShellRun(status, tail.split("\n", 1)[-1] if is_cut else tail)


def kill_marked(mark: str, number: signal.Signals = signal.SIGKILL, *, but_group: int | None = None) -> None:
    for path in glob.glob("/proc/[0-9]*/environ"):
        pid = int(path.split("/")[2])
        with suppress(OSError):  # it has ended, or is another user's
            if f"{mark}=".encode() in Path(path).read_bytes() and os.getpgid(pid) != but_group:
                os.kill(pid, number)


def _signal_all(group: int, mark: str, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
    kill_marked(mark, number, but_group=group)
