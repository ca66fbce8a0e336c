"""The public Python interface; every other module may change.

Each function takes a `Workspace`, prints nothing, returns the named tuple that `--json` shows, and
raises `SeriesError` where the command would refuse, or `OSError` where the disk does.
"""

from patchseries.commands.check import check
from patchseries.commands.exporting import export
from patchseries.commands.importing import import_patches
from patchseries.commands.installed import apply_installed, revert_installed, status_installed
from patchseries.commands.listing import list_images, list_patches
from patchseries.commands.move import abort_move, continue_move, move, skip_patch
from patchseries.commands.outlook import outlook
from patchseries.commands.pins import add_pin
from patchseries.commands.refreshing import refresh
from patchseries.commands.vendored import apply, revert, status
from patchseries.commands.workspace import Workspace
from patchseries.errors import SeriesError
from patchseries.reporter import Reporter

__all__ = [
    "Reporter",
    "SeriesError",
    "Workspace",
    "abort_move",
    "add_pin",
    "apply",
    "apply_installed",
    "check",
    "continue_move",
    "export",
    "import_patches",
    "list_images",
    "list_patches",
    "move",
    "outlook",
    "refresh",
    "revert",
    "revert_installed",
    "skip_patch",
    "status",
    "status_installed",
]
