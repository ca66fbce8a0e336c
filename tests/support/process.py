"""Run the CLI in a process of its own, forked from one that has the slow imports behind it."""

import errno
import gc
import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import patchseries

# Loaded once: for speed, and because the interpreter may live where the user of a test cannot read.
_OWN = [x.name for x in pkgutil.walk_packages(patchseries.__path__, "patchseries.") if "__main__" not in x.name]
_LIBRARIES = ["dulwich.ignore", "pyflakes.checker", "pytest", "rich.progress", "tomlkit", "tree_sitter_python", "typer"]
_LIBRARIES += ["typer._click.decorators"]  # typer imports it only as it parses
_STANDARD = ["concurrent.futures.thread", "configparser", "difflib", "encodings.ascii", "encodings.utf_8_sig"]
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([*_OWN, *_LIBRARIES, *_STANDARD])
_WRITING_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")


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
    process = _CONTEXT.Process(target=_child, args=(arguments, str(folder), env, scratch.name, fault, user))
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


def _child(arguments, folder, env, scratch, fault, user):
    gc.freeze()  # A collection would copy every page that is shared with the parent.
    for descriptor, name in enumerate(("in", "out", "err")):
        os.dup2(os.open(f"{scratch}/{name}", os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["series", *arguments]
    sys.dont_write_bytecode = True
    from patchseries.main import main

    if user is not None:
        os.setgid(user)
        os.setuid(user)
    if fault:
        _inject(fault)
    main()


def _inject(fault):
    if fault.kind == "size":
        resource.setrlimit(resource.RLIMIT_FSIZE, (fault.at, fault.at))
        return
    count = 0

    def audit(event, args):
        nonlocal count
        opens_to_write = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        if (opens_to_write or event in _WRITING_EVENTS) and str(args[0]).startswith(fault.under):
            count += 1
            if count == fault.at and fault.kind == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if count >= fault.at and (opens_to_write or event == "os.mkdir"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), args[0])

    sys.addaudithook(audit)
