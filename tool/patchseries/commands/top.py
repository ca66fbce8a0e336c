"""`series top`: say how far a series is applied."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace


class Position(NamedTuple):
    image: str
    top: str | None
    applied: list[str]
    unapplied: list[str]


def position(workspace: Workspace, image: str | None = None) -> Position:
    with workspace.reading():
        state = VendorState(workspace, image)
        return Position(
            state.image, state.top if state.count else None, state.names[: state.count], state.names[state.count :]
        )
