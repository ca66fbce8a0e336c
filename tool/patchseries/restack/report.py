"""What a pin move or a merge reports. These are the shapes of its JSON."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from patchseries.model.finding import Finding, notes_in, warnings_in
from patchseries.rebase.carry import Outcome
from patchseries.rebase.conflict import Conflict, ReasonCode


@dataclass(frozen=True)
class PinMove:
    """One pin's old and new source."""

    pin: str
    package: str
    old: str
    new: str
    forked_from: str | None
    joined: str | None = None
    """The pin that already had the new source, and that the images use from now on."""


@dataclass(frozen=True)
class FileCount:
    """What became of a patch's edits to one file."""

    path: str
    carried: int
    upstream: int
    conflicts: int


@dataclass(frozen=True)
class TestRun:
    """One run of a patch's Test-Command."""

    image: str
    tree: str
    """What it ran on, such as "bare vllm 0.31.0"."""
    verdict: Literal["passed", "failed", "skipped", "could-not-run"]
    reason: str
    """Such as "exited with 1"."""
    output: str
    """The last lines that it printed."""


@dataclass(frozen=True)
class PatchResult:
    """What became of one patch."""

    patch: str
    outcome: Outcome
    diff: str | None
    """The rebased patch; None if it was dropped or conflicts."""
    notes: tuple[str, ...] = field(init=False)
    conflicts: tuple[Conflict, ...]
    files: tuple[FileCount, ...] = ()
    """Empty where no edit had to be placed."""
    stored_as: str | None = None
    """Its new name, if its images joined another pin or were given a copy of their own."""
    explanation: tuple[str, ...] = ()
    """If asked for: the candidate places for each edit, and the evidence for each."""
    findings: tuple[Finding, ...] = ()
    """The notes, each with its code and place."""
    tests: tuple[TestRun, ...] = ()
    """With --test, the runs that its outcome and notes rest on."""

    def __post_init__(self) -> None:
        vars(self).update(notes=tuple(dict.fromkeys(notes_in(self.findings))))


@dataclass(frozen=True)
class OpenConflict:
    """A block of markers in the vendor folder, or a line there that a check found broken."""

    path: str
    line: int | None
    code: ReasonCode
    reason: str
    has_markers: bool


@dataclass(frozen=True)
class Waiting:
    """Where the first conflict is shown."""

    patch: str
    folder: str
    files: list[str]
    open: tuple[OpenConflict, ...] = ()
    needs_test: bool = False
    """Whether the move began with --test, and so goes on only with it."""


@dataclass(frozen=True)
class ChangedEdit:
    """An edit of ours that a resolver's answer does not make as it stood. Its place is that in the old release."""

    path: str
    line: int | None
    scope: str
    lines: list[str]
    """Those of its lines that the answer lacks, as a diff has them."""
    kind: Literal["code", "comments", "upstream"] = "code"
    """What those lines are: code, mere comments, or lines that upstream has put in that file itself."""
    lower_patch: str | None = None
    """The patch that makes the edit, if that is one below the patch that was answered."""


@dataclass(frozen=True)
class ResolverWork:
    """What a resolver made of one patch."""

    patch: str
    is_settled: bool
    dropped: list[ChangedEdit]
    """In whole or in part; those of the kind "code" first."""
    undone_upstream: list[ChangedEdit]
    """Lines that the new release brought and the answer lacks, as when it takes the patch's side of a block."""
    beyond_conflict: list[str]
    """The files that it changed although they had no conflict."""
    rewritten: list[ChangedEdit]
    """The edits for which it wrote other lines."""
    diff: str
    """All that it changed, against what the rebase had carried with upstream's side in each block."""


@dataclass(frozen=True)
class FailedTry:
    """One run of a resolver that did not settle its patch."""

    patch: str
    number: int
    reason: str
    details: list[str]
    kept_in: str | None
    """The folder with the files as it left them, if it was undone."""


@dataclass(frozen=True)
class MoveReport:
    """The result of `refresh --to`, of `--merge`, and of each way on from a conflict. A merge has no `pins`."""

    pins: list[PinMove]
    images: list[str]
    patches: list[PatchResult]
    warnings: list[str] = field(init=False)
    written: bool = False
    waiting: Waiting | None = None
    parked: tuple[PatchResult, ...] = ()
    """Patches that are commented out in their series. One that conflicts is left as it is, and stops nothing."""
    removed_pins: tuple[str, ...] = ()
    """Pins that no image uses once it has joined another."""
    notes: tuple[str, ...] = field(init=False)
    findings: tuple[Finding, ...] = ()
    """The warnings and notes, each with its code and place."""
    resolver: tuple[ResolverWork, ...] = ()
    failed_tries: tuple[FailedTry, ...] = ()
    """Those of this command."""
    in_no_patch: tuple[str, ...] = ()
    """Files that changed while this command's resolver ran, and that lie outside its folder or are ignored by git."""

    def __post_init__(self) -> None:
        vars(self).update(warnings=warnings_in(self.findings), notes=tuple(notes_in(self.findings)))

    @property
    def has_conflicts(self) -> bool:
        return any(result.conflicts for result in self.patches)
