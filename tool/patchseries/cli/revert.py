"""The arguments and output of `series revert`."""

from patchseries.cli.shared.app import Force, Image, Json, SameImage, app, one_image, workspace
from patchseries.cli.shared.install_options import Installed, Python, Site, targets_install
from patchseries.cli.shared.plain import show_target


@app.command(epilog="Example: series revert glm53-sm90 --python /opt/venv/bin/python")
def revert(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Take a series off the vendor folder or off installed packages."""
    image = one_image(image, series)
    if targets_install(installed, python, site):
        from patchseries.commands.revert import revert_installed

        result = revert_installed(workspace(), image, site=site, python=python, force=force)
    else:
        from patchseries.commands.revert import revert

        result = revert(workspace(), image, force=force)
    show_target("revert", result, as_json)
