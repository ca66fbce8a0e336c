"""The `series` command."""

from __future__ import annotations

import gc
import sys
from importlib import import_module
from typing import Any

COMMANDS = {
    "Set up": ("init", "pin", "vendor", "list"),
    "Bring changes over": ("import", "capture"),
    "Write patches": (
        *("new", "refresh", "push", "pop", "top", "applied", "unapplied", "diff", "files"),
        *("header", "rename", "delete", "add", "edit"),
    ),
    "Apply and ship": ("apply", "status", "revert", "export"),
    "Check and review": ("check", "review", "bisect"),
    "Move a pin (with `refresh --to SOURCE`)": ("outlook", "resolve"),
}
"""By task, in the order of --help. Each is in the module of its name, and a run loads only its own."""


def root_command() -> Any:
    """The `series` group, as typer runs it."""
    from patchseries.cli.shared.root import build_root

    return build_root(COMMANDS, _import_command)


def _import_command(name: str) -> None:
    import_module(f"patchseries.cli.{name}_" if name in ("import", "list") else f"patchseries.cli.{name}")


def _run() -> int:
    import typer

    from patchseries.cli.shared.app import reporter
    from patchseries.errors import UsageError

    try:
        return root_command().main(sys.argv[1:], prog_name="series", standalone_mode=False) or 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "series"
        raise UsageError(error.format_message(), hint=f"see `{command} --help`") from None
    finally:
        reporter.close()


def main() -> None:
    # A run is short and builds many small, lasting objects, most of them while importing. Collecting often only
    # slows it, so the imports come after this line.
    gc.set_threshold(200_000)
    from patchseries.cli.shared.plain import exit_status_of

    status = exit_status_of(_run)
    gc.freeze()
    sys.exit(status)
