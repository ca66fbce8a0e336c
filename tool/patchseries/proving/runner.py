"""Run a patch's Test-Command on a stack, away from the vendor folder and the install."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import signal
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Literal, TypeVar

from patchseries.disk.shell import kill_marked, run_shell
from patchseries.errors import UsageError
from patchseries.install.caches import CACHES
from patchseries.install.locate import Site
from patchseries.install.view.command import blind_spots
from patchseries.install.view.home import views_home
from patchseries.model.patch.proof_field import FIELD, command_of
from patchseries.model.patch.values import Patch, digest_of, sha256, to_bytes
from patchseries.model.stack import Stack
from patchseries.proving.trees import TREE_VARIABLE, absent_paths, source_variables, view_variables
from patchseries.reporter import Reporter

T = TypeVar("T")
R = TypeVar("R")
RunVerdict = Literal["passed", "failed", "skipped", "could-not-run"]
DEFAULT_SECONDS = 600
_SKIP, _TIMED_OUT, _NOT_STARTED = 77, 124, (126, 127)
_SIGNAL_BASE = 128
"""The shell adds a signal's number to this."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_IDLE_PYTEST = re.compile(
    r"(?m)^=* ?(no tests ran|(\d+ (skipped|deselected|xfailed|warnings?)(, )?)+) in \d.*(\s+ERROR: (?s:.*))?\Z"
)
"""How pytest's output ends if no test passed or failed."""
_IDLE_UNITTEST = re.compile(r"(?m)^Ran (?:0 tests.*\n\n.*|(\d+) tests? in .*\n\nOK \(skipped=\1\))\Z")
_CACHE_VARIABLES = (
    *(cache.variable for cache in CACHES),
    *("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUDA_CACHE_PATH", "CUTE_DSL_CACHE_DIR"),
    *("DG_JIT_CACHE_DIR", "TILELANG_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CCACHE_DIR"),
)


@dataclass(frozen=True)
class CommandRun:
    """One run of a Test-Command."""

    verdict: RunVerdict
    reason: str
    """Such as `exited with 1`, or `ran out of time after 600 s`."""
    status: int | None = None
    output: str = ""
    """The last lines that it printed."""
    seconds: float = 0


def work_of(patch: Patch, stack: Stack, is_repeat: bool = False) -> str:
    """A digest that is equal for one command on one tree."""
    changes = [(path, digest_of(file), file and file.executable) for path, file in sorted(stack.changes().items())]
    pins = sorted(pin.content for pin in stack.pins.values())
    return sha256(to_bytes(repr([command_of(patch), pins, changes, absent_paths(patch, stack), is_repeat])))


class Runner:
    """Runs each command once on each distinct tree. Threads may share it.

    Commands start in `root`. They see a view of `site` if that is given, and else the pinned source. `python` is the
    interpreter that their `python` and `python3` are to mean.
    """

    def __init__(
        self,
        root: Path,
        reporter: Reporter,
        *,
        site: Site | None = None,
        python: str | None = None,
        seconds: float = DEFAULT_SECONDS,
    ) -> None:
        if not seconds > 0:
            raise UsageError(f"a test cannot run in {seconds:g} seconds", hint="give a time limit above 0")
        self._root, self._reporter, self._site, self._seconds = root, reporter, site, seconds
        self._python = python and os.path.abspath(shutil.which(python) or python)
        self._runs: dict[object, CommandRun] = {}
        self._turns: dict[object, threading.Lock] = defaultdict(threading.Lock)
        self._preparing = threading.Lock()
        self._marks: set[str] = set()
        self._is_stopped = False

    def map(self, work: Callable[[T], R], items: Iterable[T], jobs: int) -> list[R]:
        """Do work that calls `run` in `jobs` threads. An error or Ctrl-C ends the commands of all."""
        if jobs == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(jobs) as pool:
            futures = [pool.submit(work, item) for item in items]
            try:
                return [future.result() for future in futures]
            finally:
                self._is_stopped = True
                while running := [future for future in futures if not (future.cancel() or future.done())]:
                    for mark in list(self._marks):
                        kill_marked(mark)
                    wait(running, timeout=0.1)
                self._is_stopped = False

    def run(self, patch: Patch, stack: Stack, label: str, *, is_repeat: bool = False) -> CommandRun:
        """Run the patch's command on the stack, which need not hold it. `label` names that tree in the progress.

        A repeat does not take the first run's result.
        """
        command = command_of(patch)
        assert command, f"{patch.name} has no {FIELD}"
        key = work_of(patch, stack, is_repeat), self._site and stack.pins[patch.pin].package
        with self._turns[key]:
            if key not in self._runs:
                self._runs[key] = self._run(command, patch, stack, f"{patch.name} {label}")
            return self._runs[key]

    def _run(self, command: str, patch: Patch, stack: Stack, label: str) -> CommandRun:
        blind_spot = next(blind_spots(["sh", "-c", command], (), str(self._root)), None)
        if blind_spot and TREE_VARIABLE not in command:
            return CommandRun("could-not-run", f"would not see the tree under test: {blind_spot}")
        with self._reporter.working("testing"), self._prepared(patch, stack) as (scratch, variables):
            self._marks.add(mark := f"SERIES_RUN_{os.urandom(8).hex()}")
            if self._is_stopped:
                raise KeyboardInterrupt
            self._reporter.note(f"testing {label}")
            started = monotonic()
            status, output = run_shell(
                command,
                self._root,
                scratch / "output",
                seconds=self._seconds,
                variables=variables,
                mark=mark,
                tick=lambda elapsed: self._reporter.note(f"still testing {label}, after {elapsed:.0f} s"),
            )
            self._marks.discard(mark)
            if self._is_stopped:  # its end says nothing of the patch
                raise KeyboardInterrupt
        output = output.replace(variables[TREE_VARIABLE], f"${TREE_VARIABLE}")  # the folder is gone when this is read
        return CommandRun(*self._judge(status, output), status, output, round(monotonic() - started, 2))

    def _judge(self, status: int | None, output: str) -> tuple[RunVerdict, str]:
        if status is None:
            return "could-not-run", f"ran out of time after {self._seconds:g} s"
        if status == _TIMED_OUT:
            return "could-not-run", f"ran out of time (status {status})"
        if status in _NOT_STARTED:
            return "could-not-run", f"could not be run (status {status})"
        if (number := -status if status < 0 else status - _SIGNAL_BASE) in signal.valid_signals():
            return "could-not-run", f"was killed by signal {number}"
        # A framework that skips or finds no test exits with 0, or with a status that would pass for a failure.
        plain = _COLOUR.sub("", output)
        if status in (0, 2, 3, 4, 5) and (idle := _IDLE_PYTEST.search(plain) or _IDLE_UNITTEST.search(plain)):
            is_skip = status in (0, 5) and re.search("skipped|xfailed", idle[0])
            return ("skipped", "skipped its tests") if is_skip else ("could-not-run", f"ran no test (status {status})")
        return "passed" if status == 0 else "skipped" if status == _SKIP else "failed", f"exited with {status}"

    @contextmanager
    def _prepared(self, patch: Patch, stack: Stack) -> Iterator[tuple[Path, dict[str, str]]]:
        """A folder for this run alone, and the variables that lead to its tree and its empty caches."""
        with tempfile.TemporaryDirectory(prefix="test-", dir=views_home()) as name:
            scratch = Path(name)
            with self._preparing:
                if self._site:
                    variables = view_variables(patch, stack, self._site, self._reporter, scratch)
                else:
                    variables = source_variables(patch, stack, scratch)
            variables |= {variable: str(scratch / variable.lower()) for variable in _CACHE_VARIABLES}
            yield scratch, {**variables, **self._python_first(scratch), "PYTHONDONTWRITEBYTECODE": "1"}

    def _python_first(self, scratch: Path) -> dict[str, str]:
        """A PATH that leads to the chosen interpreter and its scripts. A link to it would leave its environment."""
        if not self._python:
            return {}
        (programs := scratch / "bin").mkdir()
        for name in ("python", "python3"):
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.quote(self._python)} "$@"\n')
            (programs / name).chmod(0o755)
        return {"PATH": os.pathsep.join([str(programs), os.path.dirname(self._python), *os.get_exec_path()])}
