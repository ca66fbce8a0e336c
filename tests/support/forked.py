"""What a forked CLI process runs. The fork server imports this module, so no run pays for what it does on import."""

import errno
import gc
import os
import pkgutil
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module

import patchseries
from patchseries import main
from patchseries.disk.result_cache import tool_digest

_LIBRARIES = [
    "dulwich.ignore",
    "pyflakes.checker",
    "tomlkit",
    "tree_sitter",
    "tree_sitter_python",
    "ty",
]
_LIBRARIES += ["typer._click.decorators"]  # typer imports it only as it parses
_LIBRARIES += ["support.process"]  # for Fault
_LIBRARIES += ["pytest"]  # multiprocessing runs the parent's script again in each child
_STANDARD = ["concurrent.futures.thread", "configparser", "difflib", "netrc"]
_STANDARD += ["encodings.ascii", "encodings.cp437", "encodings.utf_8_sig"]
_WRITING_EVENTS = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod")


def _preload():
    """For speed, and because the interpreter may live where the user of a test cannot read."""
    own = [x.name for x in pkgutil.walk_packages(patchseries.__path__, "patchseries.") if "__main__" not in x.name]
    for name in (*own, *_LIBRARIES, *_STANDARD):
        with suppress(ImportError):  # A run that needs the module reports this.
            import_module(name)
    # With every command imported, typer takes longer to build their parsers than most commands take to run.
    root = main.root_command()
    root.list_commands(None)
    main.root_command = lambda: root
    tool_digest()  # It reads all of the source, and keeps the answer.
    gc.freeze()  # A collection in a child would copy every page that it shares with the server.


def run(arguments, folder, env, scratch, fault, user):
    """Become `series ARGUMENTS`. The standard streams are files in `scratch`."""
    for descriptor, name in enumerate(("in", "out", "err")):
        os.dup2(os.open(f"{scratch}/{name}", os.O_RDWR | os.O_CREAT), descriptor)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["series", *arguments]
    sys.dont_write_bytecode = True
    if user is not None:
        os.setgid(user)
        os.setuid(user)
    if fault:
        _inject(fault)
    main.main()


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


_preload()
