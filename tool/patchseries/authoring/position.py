"""`series top`: say how far a series is applied."""

from __future__ import annotations

from dataclasses import dataclass

from patchseries.repo.workspace import Workspace
from patchseries.restack.waiting.read_only import view_waiting_move
from patchseries.vendor_folder.state import VendorState


@dataclass(frozen=True)
class Position:
    """Which of a series' patches are applied in its vendor folder."""

    image: str
    top: str | None
    applied: list[str]
    unapplied: list[str]


def position(workspace: Workspace, image: str | None = None) -> Position:
    """Find the image's top patch, and which patches are applied. This serves `top`, `applied` and `unapplied`."""
    with workspace.reading():
        state = VendorState(workspace, view_waiting_move(workspace, image))
        if state.lost_top:
            workspace.reporter.warn(
                f"series/{state.image} has changed since {state.lost_top} was put on top in {state.folder.label}; "
                f"`series apply {state.image}` brings the folder up to date"
            )
        in_folder = set(state.folder.applied)
        applied = [name for name in state.names if name in in_folder]
        unapplied = [name for name in state.names if name not in in_folder]
        return Position(state.image, applied[-1] if applied else None, applied, unapplied)
