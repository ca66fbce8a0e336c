"""Run the CLI in a process of its own, forked from one that has the slow imports behind it."""

import functools
import multiprocessing
import os
import pkgutil
import sys
import tempfile
from multiprocessing import forkserver
from pathlib import Path
from typing import NamedTuple
from unittest import mock


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Fault(NamedTuple):
    """Kill the process, or fill its disk, just before its `at`-th change to anything under `under`."""

    kind: str
    at: int
    under: str


def start(arguments, folder, env, *, stdin=b"", fault=None, user=None):
    """Gives a function that waits for the result."""
    scratch = tempfile.TemporaryDirectory()
    Path(scratch.name, "in").write_bytes(stdin)
    process = _server().Process(target=_Run(), args=(arguments, str(folder), env, scratch.name, fault, user))
    process.start()

    def wait():
        process.join(600)
        process.kill()
        with scratch:
            out, err = (
                Path(scratch.name, name).read_bytes().decode(errors="surrogateescape") for name in ("out", "err")
            )
        return Result(process.exitcode, out, err)

    return wait


@functools.cache
def _server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.forked"])
    # The server does not inherit sys.path.
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)):
        forkserver.ensure_running()
    return context


class _Run:
    """Stands for `forked.run`, and is that function once unpickled. Only the server has to import its module."""

    def __reduce__(self):
        return pkgutil.resolve_name, ("support.forked:run",)
