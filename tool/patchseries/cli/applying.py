"""apply, status and revert."""

from typing import Annotated

import typer

from patchseries.cli.app import Force, Image, Json, SameImage, app, one_image, workspace
from patchseries.cli.light import HELP
from patchseries.cli.plain import show_target
from patchseries.errors import UsageError

Installed = Annotated[bool, typer.Option("--installed", help=HELP["--installed"])]
Python = Annotated[str | None, typer.Option(metavar="EXE", help=HELP["--python"])]
Site = Annotated[str | None, typer.Option(metavar="DIR", help=HELP["--site"])]


def _is_installed(installed: bool, python: str | None, site: str | None) -> bool:
    if site is not None and (installed or python is not None):
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    return installed or python is not None or site is not None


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
    if _is_installed(installed, python, site):
        from patchseries.commands.installed import apply_installed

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
        from patchseries.commands.vendored import apply

        result = apply(workspace(), image, force=force)
    show_target("apply", result, as_json)


@app.command()
def status(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    as_json: Json = False,
) -> None:
    """Say whether a target is pristine, applied, outdated, partial or drifted. Exits 0 only for applied."""
    image = one_image(image, series)
    if _is_installed(installed, python, site):
        from patchseries.commands.installed import status_installed

        result = status_installed(workspace(), image, site=site, python=python)
    else:
        from patchseries.commands.vendored import status

        result = status(workspace(), image)
    raise typer.Exit(show_target("status", result, as_json))


@app.command()
def revert(
    image: Image = None,
    series: SameImage = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Undo apply."""
    image = one_image(image, series)
    if _is_installed(installed, python, site):
        from patchseries.commands.installed import revert_installed

        result = revert_installed(workspace(), image, site=site, python=python, force=force)
    else:
        from patchseries.commands.vendored import revert

        result = revert(workspace(), image, force=force)
    show_target("revert", result, as_json)
