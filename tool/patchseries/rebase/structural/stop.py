"""How a merge by syntax gives up."""

from __future__ import annotations

from patchseries.rebase.conflict import ReasonCode


class Unmergeable(Exception):
    """The two changes cannot be combined without judgement.

    `reason` is given only where it tells the user more than the line matcher's would. `offset` is in the new file.
    """

    def __init__(self, reason: str = "", offset: int = 0, code: ReasonCode = "upstream-changed") -> None:
        super().__init__(reason)
        self.reason, self.offset, self.code = reason, offset, code


class NeighbourChanged(Unmergeable):
    """Upstream only reworded or removed what stands beside our insertion, which the line matcher may still accept."""
