"""The arguments and output of `series apply`."""

from typing import Annotated

import typer

from patchseries.cli.shared.app import Force, Image, Json, SameImage, app, one_image, workspace
from patchseries.cli.shared.install_help import HELP
from patchseries.cli.shared.install_options import (
    AllowDrift,
    AllowPrebuilt,
    Installed,
    OnTop,
    Python,
    Site,
    Until,
    Without,
    targets_install,
)
from patchseries.cli.shared.plain import show_target
from patchseries.errors import UsageError


@app.command(epilog="Example: series apply glm53-sm90 --installed --without vllm/pdl-off-sm12.patch")
def apply(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: AllowDrift = False,
    allow_prebuilt: AllowPrebuilt = False,
    replace: Annotated[bool, typer.Option("--replace", help=HELP["--replace"])] = False,
    on_top: OnTop = False,
    without: Without = None,
    until: Until = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make vendor/IMAGE/, or patch installed packages in place."""
    image = one_image(image, series)
    if targets_install(installed, python, site):
        from patchseries.commands.apply import apply_installed

        result = apply_installed(
            workspace(),
            image,
            site=site,
            python=python,
            allow_drift=allow_drift,
            allow_prebuilt=allow_prebuilt,
            replace=replace,
            force=force,
            on_top=on_top,
            without=without or (),
            until=until,
        )
    elif allow_drift or allow_prebuilt or replace or on_top:
        raise UsageError(
            "--allow-drift, --allow-prebuilt, --replace and --on-top are for installed packages",
            hint="add --installed or --site DIR",
        )
    else:
        from patchseries.commands.apply import apply

        result = apply(workspace(), image, force=force, without=without or (), until=until)
    show_target("apply", result, as_json)
