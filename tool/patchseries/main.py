"""The `series` command."""

from __future__ import annotations

import gc
import sys
from importlib import import_module
from typing import Any

COMMANDS = {
    "Set up": dict.fromkeys(("init", "pin", "vendor", "list"), "setup"),
    "Bring changes over": {"import": "importing", "capture": "capture"},
    "Write patches": {
        "new": "authoring",
        "refresh": "move",
        **dict.fromkeys(("push", "pop", "top", "applied", "unapplied", "diff", "files"), "authoring"),
        **dict.fromkeys(("header", "rename", "delete", "add", "edit"), "authoring"),
    },
    "Apply and ship": {**dict.fromkeys(("apply", "run", "status", "revert"), "apply"), "export": "export"},
    "Check and review": {"check": "check", "review": "review", "test": "trial", "bisect": "trial"},
    "Move a pin (with `refresh --to SOURCE`)": {"outlook": "move", "resolve": "resolve"},
}
"""By task, in the order of --help: each command, and the folder whose `cli.py` declares it. A run loads only that."""


def root_command() -> Any:
    """The `series` group, as typer runs it."""
    from patchseries.terminal.root import build_root

    return build_root(COMMANDS, _import_command)


def _import_command(name: str) -> None:
    folder = next(task[name] for task in COMMANDS.values() if name in task)
    import_module(f"patchseries.{folder}.cli")


def _run() -> int:
    import typer

    from patchseries.errors import UsageError

    try:
        return root_command().main(sys.argv[1:], prog_name="series", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "series"
        raise UsageError(error.format_message(), hint=f"see `{command} --help`") from None


def main() -> None:
    # A run is short and builds many small, lasting objects, most of them while importing. Collecting often only
    # slows it, so the imports come after this line.
    gc.set_threshold(200_000)
    from patchseries.terminal.plain import exit_status_of

    status = exit_status_of(_run)
    gc.freeze()
    sys.exit(status)
