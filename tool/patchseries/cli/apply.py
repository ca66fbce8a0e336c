"""The arguments and output of `series apply`."""

from typing import Annotated

import typer

from patchseries.cli.light import HELP
from patchseries.cli.shared.app import Force, Image, Json, SameImage, app, one_image, workspace
from patchseries.cli.shared.install_options import Installed, Python, Site, targets_install
from patchseries.cli.shared.plain import show_target
from patchseries.errors import UsageError


@app.command()
def apply(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: Annotated[bool, typer.Option("--allow-drift", help=HELP["--allow-drift"])] = False,
    allow_prebuilt: Annotated[bool, typer.Option("--allow-prebuilt", help=HELP["--allow-prebuilt"])] = False,
    replace: Annotated[bool, typer.Option("--replace", help=HELP["--replace"])] = False,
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
        )
    elif allow_drift or allow_prebuilt or replace:
        raise UsageError(
            "--allow-drift, --allow-prebuilt and --replace are for installed packages",
            hint="add --installed or --site DIR",
        )
    else:
        from patchseries.commands.apply import apply

        result = apply(workspace(), image, force=force)
    show_target("apply", result, as_json)
