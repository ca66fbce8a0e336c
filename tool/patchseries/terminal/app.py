"""What a command's module needs: the app to add itself to, the workspace, and the parameters that most take."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from patchseries.errors import SeriesError
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import Workspace
from patchseries.terminal.grammar import App, global_options
from patchseries.terminal.progress import TerminalReporter
from patchseries.terminal.usage import at_most_one

app = App(rich_markup_mode=None)
reporter = TerminalReporter()


def start_folder() -> Path:
    return Path(global_options.get("start", "."))


def workspace() -> Workspace:
    """Open the repository with the global options that were given."""
    return Workspace(**global_options, reporter=reporter)


def _completer(names: Callable[[Repository], list[str]]) -> Callable[..., list[str]]:
    def complete(incomplete: str) -> list[str]:
        try:
            found = names(Workspace(start_folder()).repo)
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
Platform = Annotated[
    str | None,
    typer.Option(metavar="OS/ARCH", help="Take this platform's wheel or container image, such as linux/arm64."),
]


def one_image(argument: str | None, option: str | None) -> str | None:
    """The image, whether it was given as an argument or with -s."""
    at_most_one({"IMAGE": argument is not None, "-s": option is not None})
    return option if argument is None else argument


def table(rows: list[list[str]]) -> list[str]:
    """Rows as lines, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
