"""The arguments and output of `series bisect`."""

from typing import Annotated

import typer

from patchseries.terminal.app import ImageOption, app, show, stop_as_on_ctrl_c, workspace
from patchseries.terminal.options import (
    AllowDrift,
    AllowPrebuilt,
    Installed,
    OnTop,
    Python,
    Site,
    image_and_command,
    targets_install,
)


@app.command(epilog="Example: series bisect glm53-sm90 --installed -- python3 check_answers.py")
def bisect(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[IMAGE] -- COMMAND...",
            help="The command exits with 0 for good, 125 for cannot test, and 1 to 127 for bad.",
        ),
    ] = None,
    image: ImageOption = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: AllowDrift = False,
    allow_prebuilt: AllowPrebuilt = False,
    on_top: OnTop = False,
) -> None:
    """Find the first patch with which a command fails, in the vendor folder or in installed packages."""
    from patchseries.trial.bisect import bisect

    image, command = image_and_command("bisect", words, image)
    stop_as_on_ctrl_c()
    result = bisect(
        workspace(),
        image,
        command,
        installed=targets_install(installed, python, site),
        site=site,
        python=python,
        allow_drift=allow_drift,
        allow_prebuilt=allow_prebuilt,
        on_top=on_top,
    )
    if result.first_bad:
        show(result, f"{result.first_bad} is the first bad patch")
    else:
        show(
            result,
            "some states could not be tested; the first bad patch is one of:",
            *(f"  {x}" for x in result.candidates),
        )
    raise typer.Exit(0 if result.first_bad else 1)
