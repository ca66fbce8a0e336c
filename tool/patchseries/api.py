"""The public Python interface; every other module may change.

Each function takes a `Workspace`, prints nothing, returns the named tuple that `--json` shows, and
raises `SeriesError` where the command would refuse, or `OSError` where the disk does.
"""

from patchseries.commands.apply import apply, apply_installed
from patchseries.commands.check import check
from patchseries.commands.export import export
from patchseries.commands.import_ import import_patches
from patchseries.commands.list_ import list_images, list_patches
from patchseries.commands.outlook import outlook
from patchseries.commands.pin import add_pin
from patchseries.commands.refresh import refresh
from patchseries.commands.refresh_to import abort_move, continue_move, move, skip_patch
from patchseries.commands.revert import revert, revert_installed
from patchseries.commands.status import status, status_installed
from patchseries.errors import SeriesError
from patchseries.reporter import Reporter
from patchseries.workspace.workspace import Workspace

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
