"""Run ty, which reads Python without running it, cut off from the user's environment and configuration."""

from __future__ import annotations

import json
import subprocess
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from patchseries.errors import SeriesError
from patchseries.languages.python.references import Diagnostic

_PYTHON = "3.12"
_CONFIGURATION = f"""
[environment]
root = ["site"]
python = "no-packages"
python-version = "{_PYTHON}"
python-platform = "linux"

[analysis]
respect-type-ignore-comments = false

[src]
respect-ignore-files = false
"""
_SEARCHING = threading.Lock()  # the search uses sysconfig, whose first call is not safe in threads
_FOUND_PROBLEMS = 1
"""The highest exit status with which ty has checked every file."""

Meanwhile = Callable[[], object] | None
"""Other work to do while ty runs. In a thread, it would hold up each of the many system calls that come before."""


class TypeCheckerFailed(SeriesError):
    """The type checker is missing, or stopped without an answer."""

    code = "type-checker-failed"


@cache
def _program() -> Path:
    try:
        from ty import find_ty_bin

        with _SEARCHING:
            return Path(find_ty_bin())
    except (ImportError, FileNotFoundError):
        hint = "install this tool again, with its dependencies"
        raise TypeCheckerFailed("the type checker ty is not installed", hint=hint) from None


def checker_identity() -> str:
    """Text that changes when ty or its settings do. Asking ty for its version would cost a process."""
    status = _program().stat()
    return f"{status.st_size} {status.st_mtime_ns} {_CONFIGURATION}"


def check_types(project: Path, paths: Sequence[str], meanwhile: Meanwhile = None) -> dict[str, list[Diagnostic]]:
    """The findings in these files of `project/site`. `project` is a scratch folder, and gains ty's settings."""
    (project / f"no-packages/lib/python{_PYTHON}/site-packages").mkdir(parents=True)
    (project / "ty.toml").write_text(_CONFIGURATION)
    options = ["--project", ".", "--config-file", "ty.toml", "--output-format", "gitlab", "--no-progress"]
    try:
        process = subprocess.Popen(
            [_program(), "check", *options, *(f"site/{path}" for path in paths)],
            cwd=project,
            env={"HOME": str(project), "PATH": str(project)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except OSError as error:
        raise TypeCheckerFailed(f"the type checker could not be started: {error}") from None
    with process:
        try:
            if meanwhile:
                meanwhile()
            report, errors = process.communicate()
        finally:
            process.kill()
    if not 0 <= process.returncode <= _FOUND_PROBLEMS or not report.startswith(b"["):
        said = errors.decode(errors="replace").strip().partition("\n")[0]
        raise TypeCheckerFailed(f"the type checker ty ended with status {process.returncode}{said and ': '}{said}")
    findings: dict[str, list[Diagnostic]] = {path: [] for path in paths}
    for entry in json.loads(report):
        rule, location = entry["check_name"], entry["location"]
        if (path := location["path"].removeprefix("site/")) in findings:
            span = (location["positions"][edge][unit] for edge in ("begin", "end") for unit in ("line", "column"))
            findings[path].append(Diagnostic(rule, entry["description"].removeprefix(f"{rule}: "), *span))
    return findings
