"""What becomes of one edit: it lands, upstream has it already, or it stops."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Place
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.redirects import Redirect


class Landing(NamedTuple):
    """An edit as it is made in the new release."""

    place: Place
    edit: Edit
    reindented: bool = False


class EditResult(NamedTuple):
    edit: Edit
    origin: Place
    """Where the edit stands in the old release."""
    landings: tuple[Landing, ...] = ()
    upstream_at: Place | None = None
    """Where upstream has made the same change."""
    trouble: str = ""
    """Why it stops, if it does."""
    doubts: tuple[Place, ...] = ()
    """If it stops: the places that a person might choose, or that upstream rewrote."""
    redirects: tuple[Redirect, ...] = ()
    """The --move answers that chose its file or line."""
    is_located: bool = False
    """The place is known, and the trouble is with making the edit there."""
    is_judged: bool = False
    """The merge by syntax found its place, and a reason not to make it there."""
    code: ReasonCode | None = None
    """The kind of trouble, where the step that met it knows."""
    notes: tuple[str, ...] = ()
    """What a merge by syntax did."""
    evidence: tuple[str, ...] = ()
    """Each search that was made and each candidate that it weighed, for --explain."""
    withheld: tuple[Landing, ...] = ()
    """How it would have landed, had a later check not stopped it."""

    @property
    def is_settled(self) -> bool:
        return bool(self.landings or self.upstream_at)

    def after(self, earlier: EditResult) -> EditResult:
        """This result, with the evidence of an attempt that came before it."""
        return self._replace(evidence=(*earlier.evidence, *self.evidence))
