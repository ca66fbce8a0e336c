"""Run the user's merge tool, as `git mergetool` would: by its settings, and with its variables."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from patchseries.errors import SeriesError, UsageError

_VARIABLE = re.compile(r"\$\{?(MERGED|LOCAL|BASE|REMOTE)\b")
_RUN_BY_GIT = 'TOOL_MODE=merge; . "$(git --exec-path)/git-mergetool--lib"; setup_tool "$1" && run_merge_tool "$1" true'
_KNOWN_TO_GIT = 'TOOL_MODE=merge; . "$(git --exec-path)/git-mergetool--lib"; setup_tool "$1" && can_merge'


class MergeTool(NamedTuple):
    name: str
    script: str
    """For sh, with the tool's name as $1."""
    trusts_status: bool
    folder: Path

    def run(self, merged: Path, *, base: bytes, upstream: bytes, patch: bytes) -> int:
        """Let the tool rewrite `merged`, and give its exit status. As in a git rebase, LOCAL is upstream's version."""
        with tempfile.TemporaryDirectory(prefix="series-merge-") as scratch:
            variables = {"MERGED": str(merged)}
            for name, data in (("BASE", base), ("LOCAL", upstream), ("REMOTE", patch), ("BACKUP", merged.read_bytes())):
                variables[name] = os.path.join(scratch, f"{merged.stem}_{name}{merged.suffix}")
                Path(variables[name]).write_bytes(data)
            command = ["sh", "-c", self.script, "sh", self.name]
            output = None if os.isatty(1) else 2  # what it prints must not get into our JSON
            status = subprocess.call(command, cwd=self.folder, env=os.environ | variables, stdout=output)
        return status if self.trusts_status else 0


def find_merge_tool(command: str, folder: Path) -> MergeTool:
    """The tool that git's settings in `folder` give this name, else `command` as a line for the shell.

    An empty `command` means git's `merge.tool`. A line that names none of the files gets the file as its last argument.
    """
    name = command.strip() or _git_setting(folder, "merge.tool")
    if not name:
        raise UsageError(
            "no merge tool is set",
            hint="name one, as in `series resolve --tool vimdiff`, or run `git config merge.tool NAME`",
        )
    is_a_name = name.replace("-", "").replace("_", "").replace(".", "").isalnum()
    if is_a_name and (script := _git_setting(folder, f"mergetool.{name}.cmd")):
        is_trusted = _git_setting(folder, "--type=bool", f"mergetool.{name}.trustExitCode") != "false"
        return MergeTool(name, script, is_trusted, folder)
    if is_a_name and shutil.which("git"):
        asked = subprocess.run(["sh", "-c", _KNOWN_TO_GIT, "sh", name], cwd=folder, capture_output=True)
        if asked.returncode == 0:
            return MergeTool(name, _RUN_BY_GIT, True, folder)
    if is_a_name and not shutil.which(name):
        raise SeriesError(
            f"the merge tool {name} is neither a program nor known to git",
            hint="`git mergetool --tool-help` lists git's tools",
            code="merge-tool-failed",
        )
    return MergeTool(name, name if _VARIABLE.search(name) else f'{name} "$MERGED"', True, folder)


def _git_setting(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        return ""
    done = subprocess.run(["git", "config", "--get", *arguments], cwd=folder, capture_output=True)
    return os.fsdecode(done.stdout).strip()
