"""The top of the command line: it loads a command's module when that is asked for, and lists commands by task."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from patchseries import __version__
from patchseries.terminal.app import app
from patchseries.terminal.grammar import Group


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"series {__version__}")
        raise typer.Exit


def _root_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Ordered patches against pinned upstream packages: exact, verified, rebased."""


def build_root(by_task: Mapping[str, Iterable[str]], load: Callable[[str], object]) -> Any:
    """Make the `series` group. `load` imports the module that adds the named command to `app`."""
    every_name = [name for names in by_task.values() for name in names]

    class Root(Group):
        shows_global_options = True

        def get_command(self, ctx: Any, cmd_name: str) -> Any:
            # For an unknown name all are loaded, so that typer can suggest the nearest.
            self._add([cmd_name] if cmd_name in every_name else every_name)
            return self.commands.get(cmd_name)

        def list_commands(self, ctx: Any) -> list[str]:
            self._add(every_name)
            return every_name

        def format_commands(self, ctx: Any, formatter: Any) -> None:
            width = max(map(len, self.list_commands(ctx)))
            for task, names in by_task.items():
                with formatter.section(task):
                    formatter.write_dl([(x.ljust(width), self.commands[x].get_short_help_str(200)) for x in names])

        def _add(self, names: Sequence[str]) -> None:
            if missing := [name for name in names if name not in self.commands]:
                for name in missing:
                    load(name)
                self.commands.update(typer.main.get_group(app).commands)

    root = typer.Typer(
        name="series",
        cls=Root,
        callback=_root_options,
        epilog="`series COMMAND --help` gives its options. -C, --offline and --index-url may also follow the command.",
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    return typer.main.get_command(root)
