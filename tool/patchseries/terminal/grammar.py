"""Rules of the command line that hold for every command."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from patchseries.errors import SeriesError, UsageError, at_most_one
from patchseries.repo.workspace import Workspace

_Function = TypeVar("_Function", bound=Callable[..., Any])

global_options: dict[str, Any] = {}
"""The global options that were given, before the command or after it, as keywords for `Workspace`."""
_IMAGE_PARAMETERS = ("image", "images", "into")
_wants_json = False


def start_folder() -> Path:
    return Path(global_options.get("start", "."))


def _names(kind: str, incomplete: str) -> list[str]:
    """The images, patches or pins whose names begin so, for the shell's completion."""
    try:
        repo = Workspace(start_folder()).repo
        names = repo.images() if kind == "IMAGE" else repo.patch_files() if kind == "PATCH" else list(repo.pins)
    except (SeriesError, OSError):
        return []
    return [name for name in names if name.startswith(incomplete)]


def _completer(value_name: str) -> Callable[[str], list[str]] | None:
    kind = re.search(r"\b(IMAGE|PATCH|PIN|SOURCE)S?\b(?!=)", value_name)
    return (lambda incomplete: _names(kind[1], incomplete)) if kind else None


def wants_json() -> bool:
    """Whether the running command was given --json."""
    return _wants_json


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
    """Takes the global options and --json, and refuses a repeated option that has room for one value.

    If its function has a parameter named `image`, `images` or `into`, then -s is another spelling of that.
    """

    takes_json = True

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._image: Any = next((x for x in self.params if x.name in _IMAGE_PARAMETERS and "-s" not in x.opts), None)
        if self._image:
            self.params.append(
                TyperOption(
                    param_decls=["series", "-s", "--series"],
                    metavar="IMAGE",
                    multiple=self._image.multiple or self._image.nargs < 0,
                    autocompletion=lambda ctx, args, incomplete: _names("IMAGE", incomplete),
                    help=f"The same as {self._image_spelling}.",
                )
            )
        if self.takes_json:
            self.params.append(TyperOption(param_decls=["--json"], is_flag=True, help="Print JSON."))
        self.params += new_global_options(hidden=True)

    @property
    def _image_spelling(self) -> str:
        return self._image.opts[0] if isinstance(self._image, TyperOption) else "IMAGE"

    def invoke(self, ctx: Any) -> Any:
        global _wants_json
        _wants_json = bool(ctx.params.pop("json", False))
        at_most_one({"--json": _wants_json, "--markdown": ctx.params.get("as_markdown")})
        if (series := ctx.params.pop("series", None)) not in (None, ()):
            at_most_one({self._image_spelling: ctx.params[self._image.name] not in (None, ()), "-s": True})
            ctx.params[self._image.name] = series
        return super().invoke(ctx)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Print the examples without wrapping them, so that they can be pasted."""
        if self.epilog:
            formatter.write("\n" + "".join(f"  {line}\n" for line in self.epilog.splitlines()))


class CommandWithoutJson(Command):
    takes_json = False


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
    """A Typer whose commands follow these rules. The shell completes each value by what the help calls it."""

    def command(self, name: str | None = None, **settings: Any) -> Callable[[_Function], _Function]:
        register = super().command(name, **{"cls": Command, **settings})

        def declare(function: _Function) -> _Function:
            for parameter, hint in function.__annotations__.items():
                for info in getattr(hint, "__metadata__", ()):
                    info.autocompletion = _completer(info.metavar or parameter.upper())
            return register(function)

        return declare
