"""The `series` command."""

from __future__ import annotations

import gc
import sys
from contextlib import closing
from importlib import import_module
from typing import TYPE_CHECKING

from patchseries.cli.light import Call, read_call
from patchseries.cli.shared.plain import exit_status_of, show_target

if TYPE_CHECKING:
    import typer

COMMANDS = (
    *("init", "pin", "vendor", "list", "check", "apply", "status", "revert"),
    *("new", "push", "pop", "top", "applied", "unapplied", "diff", "files", "header", "rename", "delete", "add"),
    *("edit", "import", "capture", "refresh", "outlook", "review", "export"),
)
"""In the order of --help. Each is in the module of its name, and a run loads only its own."""
_VALUES_OF_GLOBAL_OPTION = {"-C": 1, "--index-url": 1, "--offline": 0}


def load_commands(wanted: str | None = None) -> typer.Typer:
    from patchseries.cli.shared.app import app

    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        import_module(f"patchseries.cli.{name}{'_' * (name in ('import', 'list'))}")
    return app


def _take_global_options(arguments: list[str]) -> dict[str, list[str]]:
    """They are accepted after the command too."""
    options = {}
    index = 0
    while index < len(arguments) and arguments[index] != "--":
        option, equals, value = arguments[index].partition("=")
        end = index + 1 + (0 if equals else _VALUES_OF_GLOBAL_OPTION.get(option, 0))
        if option in _VALUES_OF_GLOBAL_OPTION and end <= len(arguments):
            options[option] = [value] if equals else arguments[index + 1 : end]
            del arguments[index:end]
        else:
            index += 1
    return options


def _run_lightly(call: Call, options: dict[str, list[str]]) -> int:
    from patchseries.cli.shared.progress import TerminalReporter
    from patchseries.workspace.workspace import Workspace

    (start,), index_url = options.get("-C", ["."]), next(iter(options.get("--index-url", [])), None)
    with closing(TerminalReporter()) as reporter:
        workspace = Workspace(start, offline="--offline" in options, index_url=index_url, reporter=reporter)
        if call.installed:
            command = getattr(import_module(f"patchseries.commands.{call.command}"), f"{call.command}_installed")
            result = command(workspace, *call.names, site=call.site, python=call.python, **call.switches)
        else:
            command = getattr(import_module(f"patchseries.commands.{call.command}"), call.command)
            result = command(workspace, *call.names, **call.switches)
    return show_target(call.command, result, call.as_json)


def _run() -> int:
    arguments = sys.argv[1:]
    options = _take_global_options(arguments)
    call = read_call(arguments)
    if call and len(call.names) < 2 and (call.installed or call.switches.keys() <= {"force"}):
        return _run_lightly(call, options)
    from patchseries.cli.shared.app import reporter

    app = load_commands(arguments[0] if arguments else None)
    try:
        app([word for option, values in options.items() for word in (option, *values)] + arguments, prog_name="series")
    except SystemExit as stop:
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    finally:
        reporter.close()
    return 0


def main() -> None:
    # A run is short and builds many small, lasting objects; frequent collection only slows it.
    gc.set_threshold(200_000)
    status = exit_status_of(_run)
    gc.freeze()
    sys.exit(status)
