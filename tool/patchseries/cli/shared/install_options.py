"""The options that choose installed packages as the target."""

from typing import Annotated

import typer

from patchseries.cli.light import HELP
from patchseries.errors import UsageError

Installed = Annotated[bool, typer.Option("--installed", help=HELP["--installed"])]


Python = Annotated[str | None, typer.Option(metavar="EXE", help=HELP["--python"])]


Site = Annotated[str | None, typer.Option(metavar="DIR", help=HELP["--site"])]


def targets_install(installed: bool, python: str | None, site: str | None) -> bool:
    if site is not None and (installed or python is not None):
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    return installed or python is not None or site is not None
