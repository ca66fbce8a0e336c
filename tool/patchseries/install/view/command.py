"""What the words of a command tell of the code that it will run."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from patchseries.errors import SeriesError

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_OTHER_USER_OR_MACHINE = ("sudo", "su", "doas", "gosu", "su-exec", "runuser", "ssh")
_BEFORE_A_COMMAND = (";", "&", "&&", "|", "||", "(", "exec", "then", "do", "--")
_DROPS_PYTHONPATH = {
    "env": r"(-[uC] \S+ |-\S+ )*?(-v*iv*|-|--ignore-environment|(-u ?|--unset[= ])PYTHONPATH) ",
    "unset": r"([\w-]+ )*PYTHONPATH ",
    "srun": r"(.* )?--export[= ](?!\S*\b(ALL|PYTHONPATH)\b)[A-Z]",
}
"""The arguments with which each of these does so."""


def imports_from_current_folder(command: Sequence[str]) -> bool:
    """True for `python -m` and `python -c`, unless Python is told to leave that folder off its path."""
    flags = _python_flags(command[1:]) if _PYTHON.fullmatch(os.path.basename(command[0])) else ""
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
    for index, word in enumerate(words):
        name, rest = os.path.basename(word), words[index + 1 :]
        if name in _OTHER_USER_OR_MACHINE and (index == 0 or words[index - 1] in _BEFORE_A_COMMAND):
            yield f"{word} starts it as another user or on another machine"
        elif os.path.realpath(os.path.join(folder, word)) in changed:
            yield f"{word} is the install's own file; use `python -m`, or its path below $SERIES_VIEW/tree"
        elif _PYTHON.fullmatch(name):
            yield from (f"`{name} -{flag}` ignores the view" for flag in _python_flags(rest) if flag in "IES")
        elif name in _DROPS_PYTHONPATH and re.match(_DROPS_PYTHONPATH[name], " ".join([*rest, ""])):
            yield f"`{name}` takes away PYTHONPATH, which leads to the view"
        elif name in ("sh", "bash", "dash", "zsh"):
            yield from blind_spots(_shell_words(rest), changed, folder)
        elif word.startswith("PYTHONPATH=") and not re.search(r"\$\{?PYTHONPATH", word):
            yield "it replaces PYTHONPATH, which leads to the view; set that before the view is made"


def _shell_words(arguments: Sequence[str]) -> list[str]:
    """The words of the string that a shell is given after `-c`."""
    for option, script in pairwise(word for word in arguments if word != "--"):
        if re.fullmatch(r"-[a-z]*c[a-z]*", option):
            lexer = shlex.shlex(script.replace("\\\n", "").replace("\n", "\n ; "), posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            with suppress(ValueError):  # quoting that only the shell can read
                return list(lexer)
    return []


def _python_flags(arguments: Sequence[str]) -> str:
    """The letters of the interpreter's own options, of which `c` or `m` is the last."""
    flags, rest = "", iter(arguments)
    for argument in rest:
        if not (found := re.fullmatch(r"-([A-Za-z]*?)(?:([cmWX])(.*))?", argument, re.DOTALL)):
            break
        flags += found[1]
        if found[2] in ("c", "m"):
            return flags + found[2]
        if found[2] and not found[3]:
            next(rest, None)
    return flags


def _interpreter_of(program: str, folder: str) -> list[str]:
    """The words of a script's `#!` line."""
    path = os.path.join(folder, program) if "/" in program else shutil.which(program)
    with suppress(OSError), open(path or "", "rb") as stream:
        if (line := stream.readline(512)).startswith(b"#!"):
            return os.fsdecode(line[2:]).split()
    return []
