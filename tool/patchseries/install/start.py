"""Become a program that runs the patched packages."""

from __future__ import annotations

import errno
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

from patchseries.errors import SeriesError
from patchseries.install.apply import apply
from patchseries.install.bundle import Bundle
from patchseries.install.locate import Site
from patchseries.install.view.command import imports_from_current_folder, require_sees_view
from patchseries.reporter import Reporter


def start(
    command: Sequence[str], bundle: Bundle, site: Site, reporter: Reporter, *, view: bool = False, **switches: bool
) -> NoReturn:
    """Apply the series and become `command`. With `view`, or where the packages cannot be written, it gets a view."""
    if imports_from_current_folder(command):
        site.folders.insert(0, os.getcwd())  # so that it is refused if a copy there would be imported
    if not view and "SERIES_VIEW" not in os.environ:
        try:
            written = apply(bundle, site, reporter, **switches)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
        else:
            reporter.note(f"{bundle.image} is applied (fingerprint {written.fingerprint})")
            _become(command, os.environ)
    from patchseries.install.view.view import open_view

    shown = open_view(bundle, site, reporter, **switches)
    require_sees_view(command, shown.changed)
    reporter.note(f"{bundle.image} is applied in the view {shown.folder} (fingerprint {shown.fingerprint})")
    _become(command, shown.environment(os.environ))


def _become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    sys.stdout.flush()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        raise SeriesError(f"cannot start {command[0]}: {error.strerror}", hint="check the words after --") from None
