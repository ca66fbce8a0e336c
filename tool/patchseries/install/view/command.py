"""What the words of a command tell of the code that it will run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from patchseries.errors import SeriesError

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_OTHER_USER_OR_MACHINE = ("sudo", "su", "doas", "gosu", "su-exec", "runuser", "ssh")


def imports_from_current_folder(command: Sequence[str]) -> bool:
    """True for `python -m` and `python -c`, unless Python is told to leave that folder off its path."""
    flags = _python_call(command[1:])[0] if _PYTHON.fullmatch(os.path.basename(command[0])) else ""
    return flags.endswith(("m", "c")) and not {"I", "P"} & {*flags} and not os.environ.get("PYTHONSAFEPATH")


def require_sees_view(command: Sequence[str], changed: Collection[str], folder: str = ".") -> None:
    """Refuse a command that would run the install's own code. It starts in `folder`."""
    lines = (command, [*_interpreter_of(command[0], folder), command[0]])
    if cause := next((cause for words in lines for cause in blind_spots(words, changed, folder)), None):
        raise SeriesError(
            f"the command would not see the patched code: {cause}",
            hint="start it without that, or apply the series in place",
            code="view-unseen",
        )


def blind_spots(words: Sequence[str], changed: Collection[str], folder: str) -> Iterator[str]:
    if words and os.path.basename(words[0]) in _OTHER_USER_OR_MACHINE:
        yield f"{words[0]} starts it as another user or on another machine"
    for index, word in enumerate(words):
        name, rest = os.path.basename(word), words[index + 1 :]
        if _PYTHON.fullmatch(name):
            flags, script = _python_call(rest)
            yield from (f"`{name} -{flag}` ignores the view" for flag in flags if flag in "IES")
            if script and os.path.realpath(os.path.join(folder, script)) in changed:
                yield f"{script} is the install's own file, where `python -m` would find the patched one"
        elif name == "env" and re.match(r"(-i|-|--ignore-environment|(-u ?|--unset[= ])PYTHONPATH) ", " ".join(rest)):
            yield "`env` takes away PYTHONPATH, which leads to the view"
        elif name in ("sh", "bash", "dash", "zsh") and rest[1:] and re.fullmatch(r"-[a-z]*c", rest[0]):
            with suppress(ValueError):  # quoting that only the shell can read
                yield from blind_spots(shlex.split(rest[1]), changed, folder)
        elif word.startswith("PYTHONPATH=") and not re.search(r"\$\{?PYTHONPATH", word):
            yield "it replaces PYTHONPATH, which leads to the view; set that before the view is made"


def _python_call(arguments: Sequence[str]) -> tuple[str, str | None]:
    """The letters of the interpreter's own options, of which `c` or `m` is the last; and its script."""
    flags, rest = "", iter(arguments)
    for argument in rest:
        if not (found := re.fullmatch(r"-([A-Za-z]*?)(?:([cmWX])(.*))?", argument, re.DOTALL)):
            return flags, argument
        flags += found[1]
        if found[2] in ("c", "m"):
            return flags + found[2], None
        if found[2] and not found[3]:
            next(rest, None)
    return flags, None


def _interpreter_of(program: str, folder: str) -> list[str]:
    """The words of a script's `#!` line."""
    path = os.path.join(folder, program) if "/" in program else shutil.which(program)
    with suppress(OSError), open(path or "", "rb") as stream:
        if (line := stream.readline(512)).startswith(b"#!"):
            return os.fsdecode(line[2:]).split()
    return []
