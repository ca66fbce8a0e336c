"""Arguments and options that several commands take."""

import sys
from typing import Annotated

import typer

from patchseries.errors import UsageError, at_most_one
from patchseries.terminal.install_help import HELP

Pins = Annotated[list[str] | None, typer.Option("--pin", metavar="PIN", help="Use this pin. Repeats.")]
PinsOfImages = Annotated[
    list[str] | None, typer.Option("-s", "--series", metavar="IMAGE", help="This image's pins. Repeats.")
]
Directory = Annotated[
    str | None, typer.Option(metavar="DIR", help="The folder in site-packages that the paths start from.")
]
History = Annotated[
    str | None, typer.Option(metavar="URL", help="Upstream's git repository, to explain conflicts. The pin keeps it.")
]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]

# These choose installed packages as the target, and which patches they get.
Installed = Annotated[bool, typer.Option("--installed", help=HELP["--installed"])]
Python = Annotated[str | None, typer.Option(metavar="EXE", help=HELP["--python"])]
Site = Annotated[str | None, typer.Option(metavar="DIR", help=HELP["--site"])]
AllowDrift = Annotated[bool, typer.Option("--allow-drift", help=HELP["--allow-drift"])]
AllowPrebuilt = Annotated[bool, typer.Option("--allow-prebuilt", help=HELP["--allow-prebuilt"])]
Replace = Annotated[bool, typer.Option("--replace", help=HELP["--replace"])]
OnTop = Annotated[bool, typer.Option("--on-top", help=HELP["--on-top"])]
Without = Annotated[list[str] | None, typer.Option(metavar="PATCH", help=HELP["--without"])]
Until = Annotated[str | None, typer.Option(metavar="PATCH", help=HELP["--until"])]


def targets_install(installed: bool, python: str | None, site: str | None) -> bool:
    """Whether these options choose installed packages, and not the vendor folder."""
    if site is not None and (installed or python is not None):
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    return installed or python is not None or site is not None


def image_and_command(name: str, words: list[str] | None, image: str | None) -> tuple[str | None, list[str]]:
    """Split the words of `series NAME [IMAGE] -- COMMAND`. `image` is the value of -s."""
    # typer drops the `--`, which alone tells an image's name from the command's first word.
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    images = (words or [])[: -len(command)]
    if not command or len(images) > 1:
        hint = f"write `series {name} IMAGE -- COMMAND`"
        raise UsageError(f"{name} takes one image, then `--` and a command", hint=hint)
    at_most_one({"IMAGE": images, "-s": image is not None})
    return images[0] if images else image, command
