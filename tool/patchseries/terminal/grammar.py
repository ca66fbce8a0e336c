"""Rules of the command line that hold for every command."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from patchseries.errors import UsageError

_Function = TypeVar("_Function", bound=Callable[..., Any])

global_options: dict[str, Any] = {}
"""The global options that were given, before the command or after it, as keywords for `Workspace`."""


def new_global_options(*, hidden: bool) -> list[TyperOption]:
    shared: dict[str, Any] = {"hidden": hidden, "expose_value": False, "callback": _remember}
    return [
        TyperOption(param_decls=["start", "-C"], metavar="DIR", help="Start in this folder.", **shared),
        TyperOption(param_decls=["--offline"], is_flag=True, help="Never use the network.", **shared),
        TyperOption(
            param_decls=["--index-url"],
            metavar="URL",
            help="The package index; a new pin records it. Default: pip's or uv's settings.",
            **shared,
        ),
    ]


def _remember(context: Any, option: Any, value: object) -> None:
    if value is None or value is False:
        return
    if option.name in global_options and not (option.is_flag or context.resilient_parsing):
        raise _repeated(option)
    global_options[option.name] = value


def _repeated(option: Any) -> UsageError:
    return UsageError(f"{'/'.join(option.opts)} is given more than once", hint="it takes one value; give it once")


def _refuse_repeats(command: TyperCommand | TyperGroup, context: Any, arguments: list[str]) -> None:
    """Refuse a one-value option that is given twice; the parser would keep the last value and drop the others."""
    given = [] if context.resilient_parsing else command.make_parser(context).parse_args(list(arguments))[2]
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag or option.count):
            raise _repeated(option)


class Command(TyperCommand):
    """Takes the global options, and refuses a repeated option that has room for one value."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += new_global_options(hidden=True)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Print the examples without wrapping them, so that they can be pasted."""
        if self.epilog:
            formatter.write("\n" + "".join(f"  {line}\n" for line in self.epilog.splitlines()))


class Group(TyperGroup):
    """As `Command`, for one that has subcommands. Without any, it shows its help."""

    shows_global_options = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.params[:0] = new_global_options(hidden=not self.shows_global_options)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args and not ctx.resilient_parsing:
            print(ctx.get_help(), file=sys.stderr)
            ctx.exit(UsageError.exit_status)
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)


class App(typer.Typer):
    """A Typer whose commands follow these rules."""

    def command(self, name: str | None = None, **settings: Any) -> Callable[[_Function], _Function]:
        return super().command(name, **{"cls": Command, **settings})
