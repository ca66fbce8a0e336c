"""`series run`: start a command on a view of the installed packages."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NoReturn

from patchseries.errors import UsageError
from patchseries.repo.bundles import bundle_and_site, require_fit_to_install
from patchseries.repo.workspace import Workspace


def run(
    workspace: Workspace,
    image: str | None,
    command: Sequence[str],
    *,
    site: str | None = None,
    python: str | None = None,
    allow_drift: bool = False,
    allow_prebuilt: bool = False,
    replace: bool = False,
    on_top: bool = False,
    without: Sequence[str] = (),
    until: str | None = None,
) -> NoReturn:
    """Replace this process with a command that sees the series applied. The install does not change.

    Args:
        image: None for the current folder's, or the only one.
        command: The program and its arguments. It runs in the workspace's start folder.
        site, python, allow_drift, allow_prebuilt, replace, on_top, without, until: As for `apply_installed`.
    """
    from patchseries.install.start import start

    if not command or isinstance(command, str):
        raise UsageError("run needs a command, as a list of words", hint="write `series run IMAGE -- COMMAND`")
    bundle, installs = bundle_and_site(workspace, image, site, python, without, until)
    require_fit_to_install(workspace, bundle, installs)
    switches = {"allow_drift": allow_drift, "allow_prebuilt": allow_prebuilt, "replace": replace, "on_top": on_top}
    os.chdir(workspace.start)
    start(command, bundle, installs, workspace.reporter, view=True, **switches)
