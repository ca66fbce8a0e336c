"""The public Python interface, described in docs/api.md. Every other module may change.

Each command has a function here. It prints nothing, and returns a result that `to_json` turns into what `--json`
prints. It raises `SeriesError` where the command would refuse, and `OSError` where the system fails.
"""

import inspect

from patchseries.commands.add import add
from patchseries.commands.apply import apply, apply_installed
from patchseries.commands.arguments import checking_types
from patchseries.commands.bisect import Bisected, BisectStep, bisect
from patchseries.commands.capture import capture, capture_installed, capture_overlay
from patchseries.commands.check import CheckReport, check
from patchseries.commands.delete import Deleted, delete
from patchseries.commands.diff import Diff, diff
from patchseries.commands.edit import FilesToEdit, files_to_edit
from patchseries.commands.export import Exported, ExportedAll, export, export_all, export_text
from patchseries.commands.files import ChangedFiles, files
from patchseries.commands.header import PatchHeader, header, set_header
from patchseries.commands.import_ import import_patches
from patchseries.commands.init import NewRepository, init
from patchseries.commands.list_ import (
    ImageList,
    ImageSummary,
    Matrix,
    MatrixRow,
    PatchList,
    PatchSummary,
    list_images,
    list_matrix,
    list_patches,
)
from patchseries.commands.new import new
from patchseries.commands.outlook import OutlookList, PinOutlook, ReleaseOutlook, outlook
from patchseries.commands.pin import PinList, PinUse, SyncedPins, add_pin, list_pins, remove_pin, rename_pin, sync_pins
from patchseries.commands.pop import pop
from patchseries.commands.push import push
from patchseries.commands.refresh import Refreshed, refresh
from patchseries.commands.refresh_to import abort_move, continue_move, move, skip_patch
from patchseries.commands.rename import Renamed, rename
from patchseries.commands.resolve import BlockText, Reopened, Resolution, block_texts, redo, resolve
from patchseries.commands.revert import revert, revert_installed
from patchseries.commands.review import PatchChange, PinChange, Review, SeriesChange, review
from patchseries.commands.status import status, status_installed
from patchseries.commands.top import Position, position
from patchseries.commands.vendor import CachedPin, VendorReport, vendor
from patchseries.core.formats.pins import Pin, Wheel
from patchseries.core.patch.compare import FileLines
from patchseries.core.patch.placement import EditPosition, Relocation, UpstreamChange
from patchseries.core.rebase.blocks import Labels
from patchseries.core.rebase.conflict import Conflict, Location
from patchseries.error_codes import ErrorCode
from patchseries.errors import AlreadyFinished, ConflictWaits, Problems, SeriesError, UsageError
from patchseries.reporter import Reporter
from patchseries.results import to_json
from patchseries.targets.status import AppliedSeries, Status, Written
from patchseries.workspace.move.report import FileCount, MoveReport, OpenConflict, PatchResult, PinMove, Waiting
from patchseries.workspace.new_patches import Added
from patchseries.workspace.vendor_state import Named, TopChange
from patchseries.workspace.workspace import Workspace

__all__ = [
    "Added",
    "AlreadyFinished",
    "AppliedSeries",
    "BisectStep",
    "Bisected",
    "BlockText",
    "CachedPin",
    "ChangedFiles",
    "CheckReport",
    "Conflict",
    "ConflictWaits",
    "Deleted",
    "Diff",
    "EditPosition",
    "ErrorCode",
    "Exported",
    "ExportedAll",
    "FileCount",
    "FileLines",
    "FilesToEdit",
    "ImageList",
    "ImageSummary",
    "Labels",
    "Location",
    "Matrix",
    "MatrixRow",
    "MoveReport",
    "Named",
    "NewRepository",
    "OpenConflict",
    "OutlookList",
    "PatchChange",
    "PatchHeader",
    "PatchList",
    "PatchResult",
    "PatchSummary",
    "Pin",
    "PinChange",
    "PinList",
    "PinMove",
    "PinOutlook",
    "PinUse",
    "Position",
    "Problems",
    "Refreshed",
    "ReleaseOutlook",
    "Relocation",
    "Renamed",
    "Reopened",
    "Reporter",
    "Resolution",
    "Review",
    "SeriesChange",
    "SeriesError",
    "Status",
    "SyncedPins",
    "TopChange",
    "UpstreamChange",
    "UsageError",
    "VendorReport",
    "Waiting",
    "Wheel",
    "Workspace",
    "Written",
    "abort_move",
    "add",
    "add_pin",
    "apply",
    "apply_installed",
    "bisect",
    "block_texts",
    "capture",
    "capture_installed",
    "capture_overlay",
    "check",
    "continue_move",
    "delete",
    "diff",
    "export",
    "export_all",
    "export_text",
    "files",
    "files_to_edit",
    "header",
    "import_patches",
    "init",
    "list_images",
    "list_matrix",
    "list_patches",
    "list_pins",
    "move",
    "new",
    "outlook",
    "pop",
    "position",
    "push",
    "redo",
    "refresh",
    "remove_pin",
    "rename",
    "rename_pin",
    "resolve",
    "revert",
    "revert_installed",
    "review",
    "set_header",
    "skip_patch",
    "status",
    "status_installed",
    "sync_pins",
    "to_json",
    "vendor",
]

# The command line calls the same functions unwrapped: its parser gives the right types, and it must start quickly.
for _name in __all__:
    if inspect.isfunction(_function := globals()[_name]) and _function is not to_json:
        globals()[_name] = checking_types(_function)
        globals()[_name].__module__ = __name__  # where pickle looks for it
