"""The arguments and output of `series status`."""

import typer

from patchseries.cli.shared.app import Image, Json, SameImage, app, one_image, workspace
from patchseries.cli.shared.install_options import Installed, Python, Site, Until, Without, targets_install
from patchseries.cli.shared.plain import show_target


@app.command(epilog="Example: series status glm53-sm90 --installed")
def status(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    without: Without = None,
    until: Until = None,
    as_json: Json = False,
) -> None:
    """Say whether a target is pristine, applied, outdated, partial or drifted. Exits 0 only for applied."""
    image = one_image(image, series)
    if targets_install(installed, python, site):
        from patchseries.commands.status import status_installed

        result = status_installed(workspace(), image, site=site, python=python, without=without or (), until=until)
    else:
        from patchseries.commands.status import status

        result = status(workspace(), image, without=without or (), until=until)
    raise typer.Exit(show_target("status", result, as_json))
