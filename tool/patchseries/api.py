"""The public Python interface, described in docs/reference/api.md. Every other module may change.

Each command has a function here. It prints nothing, and returns a result that `to_json` turns into what `--json`
prints. It raises `SeriesError` where the command would refuse, and `OSError` where the system fails.
"""

from patchseries.apply.apply import apply, apply_installed
from patchseries.apply.revert import revert, revert_installed
from patchseries.apply.run import run
from patchseries.apply.status import status, status_installed
from patchseries.authoring.delete import Deleted, delete
from patchseries.authoring.diff import ChangedFiles, Diff, diff, files
from patchseries.authoring.edit import FilesToEdit, add, files_to_edit
from patchseries.authoring.header import PatchHeader, header, set_header, set_test_command
from patchseries.authoring.new import Named, new
from patchseries.authoring.position import Position, position
from patchseries.authoring.push_pop import TopChange, pop, push
from patchseries.authoring.refresh import Refreshed, refresh
from patchseries.authoring.rename import Renamed, rename
from patchseries.capture.capture import capture, capture_installed, capture_overlay
from patchseries.check.check import CheckReport, check
from patchseries.conflicts.blocks import Labels
from patchseries.error_codes import ErrorCode
from patchseries.errors import AlreadyFinished, ConflictWaits, Problems, SeriesError, UsageError
from patchseries.export.export import Exported, ExportedAll, export, export_all, export_fleet, export_text
from patchseries.importing.import_patches import import_patches
from patchseries.importing.new_patches import Added
from patchseries.install.outcome import AppliedSeries, Status, Written
from patchseries.model.finding import Finding, FindingCode, Place
from patchseries.model.pins import Pin, Wheel
from patchseries.move.move import abort_move, continue_move, move, skip_patch
from patchseries.move.outlook import OutlookList, PinOutlook, ReleaseOutlook, outlook
from patchseries.move.resolver import Resolver, run_resolver
from patchseries.proving.runner import CommandRun
from patchseries.rebase.conflict import Commit, Conflict, Location
from patchseries.repo.patch_comparison import FileLines
from patchseries.repo.workspace import Workspace
from patchseries.reporter import Reporter
from patchseries.resolve.brief import brief
from patchseries.resolve.brief_markdown import brief_markdown
from patchseries.resolve.brief_values import Brief, BrokenLine, Site
from patchseries.resolve.excerpts import Excerpt
from patchseries.resolve.resolve import BlockText, Reopened, Resolution, block_texts, redo, resolve
from patchseries.restack.report import (
    ChangedEdit,
    FailedTry,
    FileCount,
    MoveReport,
    OpenConflict,
    PatchResult,
    PinMove,
    ResolverWork,
    TestRun,
    Waiting,
)
from patchseries.results import to_json
from patchseries.review.placement import EditPosition, Relocation, UpstreamChange
from patchseries.review.review import PatchChange, PinChange, Review, SeriesChange, review
from patchseries.setup.init import NewRepository, init
from patchseries.setup.listing import (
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
from patchseries.setup.pin import PinList, PinUse, SyncedPins, add_pin, list_pins, remove_pin, rename_pin, sync_pins
from patchseries.setup.prune import Pruned, prune_cache
from patchseries.setup.vendor import CachedPin, VendorReport, vendor
from patchseries.trial.bisect import Bisected, BisectStep, bisect
from patchseries.trial.proof import PatchProof, Proofs, prove

__all__ = [
    "Added",
    "AlreadyFinished",
    "AppliedSeries",
    "BisectStep",
    "Bisected",
    "BlockText",
    "Brief",
    "BrokenLine",
    "CachedPin",
    "ChangedEdit",
    "ChangedFiles",
    "CheckReport",
    "CommandRun",
    "Commit",
    "Conflict",
    "ConflictWaits",
    "Deleted",
    "Diff",
    "EditPosition",
    "ErrorCode",
    "Excerpt",
    "Exported",
    "ExportedAll",
    "FailedTry",
    "FileCount",
    "FileLines",
    "FilesToEdit",
    "Finding",
    "FindingCode",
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
    "PatchProof",
    "PatchResult",
    "PatchSummary",
    "Pin",
    "PinChange",
    "PinList",
    "PinMove",
    "PinOutlook",
    "PinUse",
    "Place",
    "Position",
    "Problems",
    "Proofs",
    "Pruned",
    "Refreshed",
    "ReleaseOutlook",
    "Relocation",
    "Renamed",
    "Reopened",
    "Reporter",
    "Resolution",
    "Resolver",
    "ResolverWork",
    "Review",
    "SeriesChange",
    "SeriesError",
    "Site",
    "Status",
    "SyncedPins",
    "TestRun",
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
    "brief",
    "brief_markdown",
    "capture",
    "capture_installed",
    "capture_overlay",
    "check",
    "continue_move",
    "delete",
    "diff",
    "export",
    "export_all",
    "export_fleet",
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
    "prove",
    "prune_cache",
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
    "run",
    "run_resolver",
    "set_header",
    "set_test_command",
    "skip_patch",
    "status",
    "status_installed",
    "sync_pins",
    "to_json",
    "vendor",
]
