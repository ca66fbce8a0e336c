"""What becomes of one edit, and why: it lands, upstream has it already, or it stops."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from patchseries.errors import counted
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Place
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.redirects import Redirect


class Landing(NamedTuple):
    """An edit as it is made in the new release."""

    place: Place
    edit: Edit
    reindented: bool = False


class Stop(NamedTuple):
    """Why a strategy has nothing to propose, or why a veto strikes what it proposed."""

    reason: str
    code: ReasonCode = "upstream-changed"
    places: tuple[Place, ...] = ()
    """Those that a person might choose, or that upstream rewrote. A veto that names none means the proposal's own."""
    is_located: bool = False
    """The place is known, and the trouble is with making the edit there."""


class Proposal(NamedTuple):
    """One strategy's answer for one edit."""

    landings: tuple[Landing, ...] = ()
    upstream_at: Place | None = None
    """Where upstream has made the same change; beside landings, a part of it."""
    stop: Stop | None = None
    notes: tuple[str, ...] = ()
    """What a merge by syntax did."""
    evidence: tuple[str, ...] = ()
    """A line about each candidate that was weighed."""
    redirects: tuple[Redirect, ...] = ()
    """The --move answers that chose its file or line."""
    strategy: str = ""
    veto: str = ""
    """The names of the strategy that made it and of the veto that struck it. The pipeline fills them in."""

    @property
    def places(self) -> list[Place]:
        return [landing.place for landing in self.landings] or list(filter(None, [self.upstream_at]))

    @property
    def is_by_syntax(self) -> bool:
        return bool(self.notes)

    def describe(self) -> Iterator[str]:
        answer = "upstream has it at" if not self.landings else "proposes"
        found = f"{answer} {', '.join(map(str, self.places))}" if self.places else self.stop and self.stop.reason
        yield f"{self.strategy}: {found}"
        yield from (f"  {line}" for line in self.evidence)
        if self.veto and self.stop:
            yield f"  struck by {self.veto}: {self.stop.reason}"


class Decision(NamedTuple):
    edit: Edit
    origin: Place
    """Where the edit stands in the old release."""
    verdict: Proposal
    """The proposal that was accepted, or else the one whose stop is reported."""
    trace: tuple[Proposal, ...]
    """The answer of each strategy that was asked, in order."""

    @property
    def stop(self) -> Stop | None:
        return self.verdict.stop

    @property
    def landings(self) -> tuple[Landing, ...]:
        return () if self.stop else self.verdict.landings

    @property
    def upstream_at(self) -> Place | None:
        """Where upstream has the whole edit, which is therefore dropped."""
        return None if self.stop or self.landings else self.verdict.upstream_at

    @property
    def doubts(self) -> tuple[Place, ...]:
        return self.stop.places if self.stop else ()

    @property
    def is_located(self) -> bool:
        return bool(self.stop and self.stop.is_located)

    @property
    def redirects(self) -> tuple[Redirect, ...]:
        return self.verdict.redirects

    def explain(self) -> Iterator[str]:
        edit = self.edit
        yield f"{self.origin}, which removes {counted(edit.end - edit.start, 'line')} and adds {len(edit.lines)}"
        yield from (f"  {line}" for proposal in self.trace for line in proposal.describe())
        yield from (f"  lands at {landing.place}" for landing in self.landings)
        if self.upstream_at:
            yield "  is dropped"
        if self.stop:
            yield f"  stops: {self.stop.reason}"
