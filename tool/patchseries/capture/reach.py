"""Whether a script, once redirected, could still find a real install on this machine.

Where the kernel denies such writes this still matters: a script may ignore the failure, and go on with half its edits.
"""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from patchseries.capture.redirect import ABSOLUTE_PATH, Redirector, is_package
from patchseries.errors import SeriesError
from patchseries.install.locate import import_path

_PREFIXES = (
    "/usr",
    "/usr/local",
    "/usr/local/*",
    "/opt/*",
    "/opt/*/envs/*",
    "~/.local",
    "$VIRTUAL_ENV",
    "$CONDA_PREFIX",
)
_ESCAPES = re.compile(
    r"(?:site|dist)-packages|\bpip3?\W+(?:un)?install\b|\bpython[\d.]*\W+-[IES]\b|\bsudo\b|\benv -i\b|PYTHONPATH="
    r"""|\b(?:find|locate|walk|glob|Path)\W+/["' *]|sys\.(?:base_)?prefix"""
)


def require_out_of_reach(texts: dict[str, str], interpreter: str | None, redirector: Redirector) -> None:
    """Refuse a script that still names a real install, or could search for one.

    `texts` are the redirected scripts and the command line, by name.
    """
    scratch, tops = redirector.scratch, redirector.tops
    installs = _real_installs(interpreter, tops)
    for name, text in texts.items():
        text = re.sub(r"^\s*#.*", "", text, flags=re.MULTILINE)
        literals = [Path(os.path.expanduser(found[0])) for found in ABSOLUTE_PATH.finditer(text)]
        for path in (path for path in literals if path.is_absolute() and not path.is_relative_to(scratch)):
            real = Path(os.path.realpath(path))
            nearby = [
                *real.parents,
                real,
                *(real / top for top in tops),
                *_installs_under(glob.escape(str(real)), tops),
            ]
            if reached := [x for x in nearby if is_package(x, tops)] or [x for x in installs if x.is_relative_to(real)]:
                raise _refusal(name, str(path), reached[0])
        if installs and (found := _ESCAPES.search(text)):
            raise _refusal(name, found[0], installs[0])


def _refusal(name: str, evidence: str, install: Path) -> SeriesError:
    return SeriesError(
        f"{name} could reach the real install in {install}, so it was not run",
        details=[f"it uses `{evidence}`, which cannot be redirected"],
        hint="run capture where that package is not installed, or give the script one whole path to it",
        code="real-install",
    )


def _installs_under(prefix: str, tops: set[str]) -> list[Path]:
    patterns = [
        f"{prefix}/{middle}*-packages/{top}" for top in sorted(tops) for middle in ("lib*/python*/", "python*/", "")
    ]
    return [Path(found) for pattern in patterns for found in glob.glob(pattern)]


def _real_installs(interpreter: str | None, tops: set[str]) -> list[Path]:
    found = [x for prefix in _PREFIXES for x in _installs_under(os.path.expanduser(os.path.expandvars(prefix)), tops)]
    for python in {interpreter, shutil.which("python3"), shutil.which("python"), sys.executable}:
        with suppress(SeriesError):
            found += [Path(folder, top) for folder in (import_path(python) if python else ()) for top in sorted(tops)]
    return sorted({path.resolve() for path in found if is_package(path, tops)})
