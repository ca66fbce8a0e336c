"""The arguments and output of `apply`, `run`, `status` and `revert`."""

from typing import Annotated

import typer

from patchseries.apply.output import show_target
from patchseries.errors import only_for
from patchseries.terminal.app import Force, Image, ImageOption, app, workspace
from patchseries.terminal.grammar import CommandWithoutJson, wants_json
from patchseries.terminal.options import (
    AllowDrift,
    AllowPrebuilt,
    Installed,
    OnTop,
    Python,
    Replace,
    Site,
    Until,
    Without,
    image_and_command,
    targets_install,
)


@app.command(epilog="Example: series apply glm53-sm90 --installed --without vllm/pdl-off-sm12.patch")
def apply(
    image: Image = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: AllowDrift = False,
    allow_prebuilt: AllowPrebuilt = False,
    replace: Replace = False,
    on_top: OnTop = False,
    without: Without = None,
    until: Until = None,
    force: Force = False,
) -> None:
    """Make vendor/IMAGE/, or patch installed packages in place."""
    is_install = targets_install(installed, python, site)
    flags = {"--allow-drift": allow_drift, "--allow-prebuilt": allow_prebuilt, "--replace": replace, "--on-top": on_top}
    only_for("installed packages, as with --installed or --site DIR", is_install, flags)
    if is_install:
        from patchseries.apply.apply import apply_installed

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
    else:
        from patchseries.apply.apply import apply

        result = apply(workspace(), image, force=force, without=without or (), until=until)
    show_target("apply", result, wants_json())


@app.command(cls=CommandWithoutJson, epilog="Example: series run glm53-sm90 --python .venv/bin/python -- vllm serve M")
def run(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE] -- COMMAND...", help="It takes this program's place.")
    ] = None,
    image: ImageOption = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: AllowDrift = False,
    allow_prebuilt: AllowPrebuilt = False,
    replace: Replace = False,
    on_top: OnTop = False,
    without: Without = None,
    until: Until = None,
) -> None:
    """Start a command on a view of the installed packages with the series applied. They do not change."""
    from patchseries.apply.run import run

    image, command = image_and_command("run", words, image)
    targets_install(installed, python, site)
    run(
        workspace(),
        image,
        command,
        site=site,
        python=python,
        allow_drift=allow_drift,
        allow_prebuilt=allow_prebuilt,
        replace=replace,
        on_top=on_top,
        without=without or (),
        until=until,
    )


@app.command(epilog="Example: series status glm53-sm90 --installed")
def status(
    image: Image = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    without: Without = None,
    until: Until = None,
) -> None:
    """Say whether a target is pristine, applied, outdated, partial or drifted. Exits 0 only for applied."""
    if targets_install(installed, python, site):
        from patchseries.apply.status import status_installed

        result = status_installed(workspace(), image, site=site, python=python, without=without or (), until=until)
    else:
        from patchseries.apply.status import status

        result = status(workspace(), image, without=without or (), until=until)
    raise typer.Exit(show_target("status", result, wants_json()))


@app.command(epilog="Example: series revert glm53-sm90 --python /opt/venv/bin/python")
def revert(
    image: Image = None, installed: Installed = False, python: Python = None, site: Site = None, force: Force = False
) -> None:
    """Take a series off the vendor folder or off installed packages."""
    if targets_install(installed, python, site):
        from patchseries.apply.revert import revert_installed

        result = revert_installed(workspace(), image, site=site, python=python, force=force)
    else:
        from patchseries.apply.revert import revert

        result = revert(workspace(), image, force=force)
    show_target("revert", result, wants_json())
