"""The command group, its global options, and the parameters that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from patchseries import __version__
from patchseries.cli.shared.progress import TerminalReporter
from patchseries.cli.shared.usage import at_most_one
from patchseries.errors import SeriesError
from patchseries.outside.repository import Repository
from patchseries.workspace.workspace import Workspace

app = typer.Typer(
    name="series",
    help="Ordered patches against pinned upstream packages: exact, verified, rebased.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
reporter = TerminalReporter()
_settings: dict[str, Any] = {}


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"series {__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    start: Annotated[str, typer.Option("-C", metavar="DIR", help="Start in this folder.")] = ".",
    offline: Annotated[bool, typer.Option("--offline", help="Never use the network.")] = False,
    index_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The package index; else pip's or uv's environment variable."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    _settings.update(start=start, offline=offline, index_url=index_url)


def start_folder() -> Path:
    return Path(_settings["start"])


def workspace() -> Workspace:
    return Workspace(**_settings, reporter=reporter)


def _completer(names: Callable[[Repository], list[str]]) -> Callable[..., list[str]]:
    def complete(context: typer.Context, incomplete: str) -> list[str]:
        try:
            found = names(Workspace(context.find_root().params.get("start") or ".").repo)
        except (SeriesError, OSError):
            return []
        return [name for name in found if name.startswith(incomplete)]

    return complete


complete_images = _completer(Repository.images)
complete_patches = _completer(Repository.patch_files)
complete_pins = _completer(lambda repo: list(repo.pins))

Image = Annotated[
    str | None,
    typer.Argument(autocompletion=complete_images, help="Default: the current folder's, or the only one."),
]
ImageOption = Annotated[
    str | None,
    typer.Option(
        "-s",
        "--series",
        metavar="IMAGE",
        autocompletion=complete_images,
        help="The image. Default: the current folder's, or the only one.",
    ),
]
SameImage = Annotated[
    str | None,
    typer.Option("-s", "--series", metavar="IMAGE", autocompletion=complete_images, help="The same as IMAGE."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[bool, typer.Option("-f", "--force", help="Discard unsaved edits.")]
Platform = Annotated[str | None, typer.Option(metavar="OS/ARCH", help="Which platform to take, such as linux/arm64.")]


def one_image(argument: str | None, option: str | None) -> str | None:
    at_most_one({"IMAGE": argument, "-s": option})
    return argument or option


def table(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
