"""Run the command, redirected, and report what it printed."""

from __future__ import annotations

import ast
import errno
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from patchseries.capture import landlock
from patchseries.capture.mirror import Mirror
from patchseries.capture.reach import require_out_of_reach
from patchseries.capture.redirect import Redirector, is_package
from patchseries.errors import SeriesError
from patchseries.languages.python.edited import whole_module
from patchseries.model.patch.values import to_text


class Run(NamedTuple):
    status: int
    output: str
    description: str
    was_denied: bool
    """Whether its output shows that the kernel refused it something."""


def run_script(
    command: Sequence[str], start: Path, redirector: Redirector, versions: Mapping[str, str], maps: Mapping[str, Path]
) -> Run:
    """Run the command in a copy of `start`.

    `versions` gives each package's version by its top folder. `maps` gives what the script is to find at some paths.
    """
    scratch = redirector.scratch
    mirror = Mirror(scratch / "mirror", redirector)
    redirector.mapped = {mount: mirror.path_of(source) for mount, source in maps.items()}
    found = {index: _script_at(start, _unmapped(word, maps), index, redirector) for index, word in enumerate(command)}
    scripts = {index: path for index, path in found.items() if path}
    main = next(iter(scripts.values()), None)
    for source in dict.fromkeys([start, *([main.parent] if main else []), *maps.values()]):
        mirror.add(source, list(scripts.values()))
    texts = _texts_in_use(mirror, list(scripts.values()), " ".join(command))
    everything = "\n".join([*texts.values(), *command])
    words = [
        str(mirror.path_of(scripts[index])) if index in scripts else redirector.rewrite_value(word, everything)
        for index, word in enumerate(command)
    ]
    variables = {
        name: redirector.rewrite_value(value, everything)
        for name, value in os.environ.items()
        if name not in ("PATH", "HOME", "PWD") and re.search(rf"\b{re.escape(name)}\b", everything)
    }
    words = _runnable(words, 0 in scripts)
    interpreter = words[0] if os.path.basename(words[0]).startswith("python") else None
    given = " ".join([*words[1:], *variables.values()])
    require_out_of_reach(texts | {"the command": f"{os.path.basename(words[0])} {given}"}, interpreter, redirector)
    env = {**os.environ, **variables, **_stand_in_variables(scratch, redirector.site, versions)}
    with landlock.writing_only_in(scratch) as confine:
        done = subprocess.run(
            words,
            cwd=mirror.path_of(start),
            env=env,
            input=b"",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            preexec_fn=confine,
        )
    output = to_text(done.stdout).replace(str(mirror.root), "").replace(f"{redirector.site}/", "")
    was_denied = confine is not None and os.strerror(errno.EACCES) in output
    return Run(done.returncode, output, _description(main) if main else "", was_denied)


def _unmapped(word: str, maps: Mapping[str, Path]) -> str:
    """The real file that a word of the command means, if it lies under a path that --map names."""
    mount = max((mount for mount in maps if f"{word}/".startswith(f"{mount}/")), key=len, default=None)
    return word if mount is None else f"{maps[mount]}{word.removeprefix(mount)}"


def _script_at(start: Path, word: str, index: int, redirector: Redirector) -> Path | None:
    """The text file that a word of the command names, unless it is one to be patched."""
    path = start / word
    if not os.path.isfile(path) or (index == 0 and "/" not in word and shutil.which(word)):
        return None
    with path.open("rb") as stream:
        is_text = b"\0" not in stream.read(1024)
    is_shim = index == 0 and re.fullmatch(r"python[\d.]*", path.name)
    is_target = any(is_package(folder, redirector.tops) for folder in path.resolve().parents)
    return path.resolve() if is_text and not is_shim and not is_target else None


def _texts_in_use(mirror: Mirror, scripts: list[Path], command: str) -> dict[str, str]:
    """The scripts, and those beside them that they or the command name."""
    scripts += [x for x in mirror.texts if x not in scripts and re.search(rf"\b{re.escape(x.name)}\b", command)]
    for script in scripts:
        scripts += [
            x for x in mirror.texts if x not in scripts and re.search(rf"\b{re.escape(x.stem)}\b", mirror.texts[script])
        ]
    return {script.name: mirror.texts[script] for script in scripts}


def _runnable(words: list[str], starts_with_script: bool) -> list[str]:
    """The command, with an interpreter where it lacks one or names one that this machine does not have."""
    if starts_with_script:
        first_line = to_text(Path(words[0]).read_bytes().partition(b"\n")[0])
        is_python = words[0].endswith(".py") or "python" in first_line
        if is_python or not (os.access(words[0], os.X_OK) and first_line.startswith("#!")):
            return [sys.executable if is_python else "bash", *words]
    elif not shutil.which(words[0]):
        if re.fullmatch(r"python[\d.]*", os.path.basename(words[0])):
            return [sys.executable, *words[1:]]
        raise SeriesError(f"{words[0]} is neither a program nor a script", hint="give the command after `--`")
    return words


def _stand_in_variables(scratch: Path, site: Path, versions: Mapping[str, str]) -> dict[str, str]:
    """Write the `sitecustomize` module of `stand_in.py`, and give the variables that put it to use."""
    hooks = scratch / "hooks"
    hooks.mkdir()
    (scratch / "tmp").mkdir()
    source = Path(__file__).with_name("stand_in.py").read_text(encoding="utf-8")
    (hooks / "sitecustomize.py").write_text(f"{source}\ninstall({str(site)!r}, {dict(versions)!r})\n", encoding="utf-8")
    for name in ("python", "python3"):  # last on PATH, for a machine that has only one of the two
        (hooks / name).symlink_to(os.path.realpath(sys.executable))
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(hooks), str(site), os.environ.get("PYTHONPATH")])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "TMPDIR": str(scratch / "tmp"),
        "LANGUAGE": "en",  # so that a denied write can be told from the output
        "PATH": f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{hooks}",
    }


def _description(script: Path) -> str:
    """Its docstring, else its leading comment."""
    data = script.read_bytes()
    if (module := whole_module(data)) and (docstring := ast.get_docstring(module)):
        return docstring
    lines = [line for line in to_text(data).strip().splitlines() if not line.startswith(("#!", "# -*-", "# SPDX"))]
    return "\n".join(line[1:].removeprefix(" ") for line in takewhile(lambda line: line.startswith("#"), lines))
