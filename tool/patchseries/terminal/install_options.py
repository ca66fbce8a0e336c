"""The options that choose installed packages as the target, and which patches they get."""

from typing import Annotated

import typer

from patchseries.errors import UsageError
from patchseries.terminal.grammar import (
    complete_patches,
)
from patchseries.terminal.install_help import HELP

Installed = Annotated[bool, typer.Option("--installed", help=HELP["--installed"])]
Python = Annotated[str | None, typer.Option(metavar="EXE", help=HELP["--python"])]
Site = Annotated[str | None, typer.Option(metavar="DIR", help=HELP["--site"])]
AllowDrift = Annotated[bool, typer.Option("--allow-drift", help=HELP["--allow-drift"])]
AllowPrebuilt = Annotated[bool, typer.Option("--allow-prebuilt", help=HELP["--allow-prebuilt"])]
OnTop = Annotated[bool, typer.Option("--on-top", help=HELP["--on-top"])]
Without = Annotated[
    list[str] | None, typer.Option(metavar="PATCH", autocompletion=complete_patches, help=HELP["--without"])
]
Until = Annotated[str | None, typer.Option(metavar="PATCH", autocompletion=complete_patches, help=HELP["--until"])]


def targets_install(installed: bool, python: str | None, site: str | None) -> bool:
    """Whether these options choose installed packages, and not the vendor folder."""
    if site is not None and (installed or python is not None):
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    return installed or python is not None or site is not None
