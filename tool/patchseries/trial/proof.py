"""`series test`: run each patch's Test-Command with the patch and without it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from patchseries.errors import SeriesError, UsageError, at_most_one
from patchseries.install.locate import Site
from patchseries.model.patch.proof_field import command_of
from patchseries.model.patch.values import Patch
from patchseries.model.series_file import find_patch
from patchseries.model.stack import Stack
from patchseries.proving.runner import DEFAULT_SECONDS, CommandRun, Runner
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace

Outcome = Literal["proven", "broken", "not-needed", "inconclusive", "skipped", "untested"]
FAILURES = ("broken", "not-needed", "inconclusive")
_BY_RUN_WITHOUT: dict[str, Outcome] = {
    "failed": "proven",
    "passed": "not-needed",
    "skipped": "skipped",
    "could-not-run": "inconclusive",
}


@dataclass(frozen=True)
class PatchProof:
    """What one patch's Test-Command showed in one image."""

    image: str
    patch: str
    outcome: Outcome
    command: str | None = None
    with_patch: CommandRun | None = None
    without_patch: CommandRun | None = None
    """None unless the command passed with the patch."""
    later_left_out: bool = False
    """Whether later patches need this one, so that both runs went without them."""
    with_later: CommandRun | None = None
    """For such a patch, if it is proven: a third run, on the whole series. It does not decide the outcome."""

    @property
    def is_undone(self) -> bool:
        """Whether the fix works, but may be lost in what ships."""
        return bool(self.with_later and self.with_later.verdict in ("failed", "could-not-run"))


@dataclass(frozen=True)
class Proofs:
    """What `test` found."""

    ok: bool
    """False if any patch is broken, not needed or inconclusive."""
    nothing_ran: bool
    """True if every patch is untested or skipped."""
    patches: list[PatchProof]


class _Pair(NamedTuple):
    """The two stacks that a patch is tested on."""

    with_patch: Stack
    without_patch: Stack
    whole: Stack | None = None
    """The whole series, if later patches are in neither."""


def prove(
    workspace: Workspace,
    image: str | None = None,
    *,
    patches: Sequence[str] = (),
    every: bool = False,
    installed: bool = False,
    site: str | None = None,
    python: str | None = None,
    timeout: float = DEFAULT_SECONDS,
    jobs: int = 1,
) -> Proofs:
    """Run each patch's Test-Command from the repository's root: with the whole series, and without that patch.

    Args:
        image: None for the current folder's, or the only one.
        patches: Test only these.
        every: Test every image.
        installed: Run on views of this interpreter's packages. By default the tree is the pinned source.
        site: Run on views of the packages in this folder.
        python: Run on views of that interpreter's packages.
        timeout: The seconds that each run may take.
        jobs: How many commands may run at once.
    """
    at_most_one({"IMAGE": image is not None, "--all": every})
    if jobs < 1:
        raise UsageError(f"-j {jobs} would run nothing", hint="give a number above 0")
    if isinstance(patches, str):
        raise UsageError("`patches` is a list", hint=f"pass [{patches!r}]")
    with workspace.reading():
        images = workspace.repo.images() if every else [workspace.image(image)]
        work = [(each, patch, _pair(workspace, each, patch)) for each, patch in _chosen(workspace, images, patches)]
    install = Site.find(folder=site, python=python) if installed or site is not None or python is not None else None
    total, finished = sum(bool(pair) for _, _, pair in work), count(1)

    def prove_one(job: tuple[str, Patch, _Pair | None]) -> PatchProof:
        own_image, patch, pair = job
        if not pair:
            return PatchProof(own_image, patch.name, "untested")
        try:
            proof = _proof(runner, own_image, patch, pair)
        except SeriesError as error:
            if len(images) == 1:
                raise
            # One install seldom fits every image.
            refusal = CommandRun("could-not-run", f"could not start: {error.message}")
            proof = PatchProof(own_image, patch.name, "inconclusive", command_of(patch), refusal)
        where = f" in {own_image}" if every else ""
        workspace.reporter.note(f"[{next(finished)}/{total}] {patch.name}{where}: {proof.outcome}")
        return proof

    interpreter = sys.executable if installed and python is None else python
    runner = Runner(workspace.root, workspace.reporter, site=install, python=interpreter, seconds=timeout)
    proofs = runner.map(prove_one, work, jobs)
    outcomes = {proof.outcome for proof in proofs}
    return Proofs(outcomes.isdisjoint(FAILURES), outcomes <= {"skipped", "untested"}, proofs)


def _chosen(workspace: Workspace, images: list[str], named: Sequence[str]) -> list[tuple[str, Patch]]:
    listed = [(image, patch) for image in images for patch in workspace.repo.patches(image)]
    known = list(dict.fromkeys(patch.name for _, patch in listed))
    kind = f"patch in {images[0]}" if len(images) == 1 else "patch in any series"
    names = {find_patch(name, names=known, kind=kind, hint="`series list IMAGE` names them") for name in named}
    return [(image, patch) for image, patch in listed if not named or patch.name in names]


def _pair(workspace: Workspace, image: str, patch: Patch) -> _Pair | None:
    if not command_of(patch):
        return None
    whole = workspace.stack(image)
    try:
        others = Selection.of(workspace, image, [patch.name], None).placed_patches()
        return _Pair(whole, workspace.stack(image, 0).push(others))
    except SeriesError as error:
        if error.code not in ("patch-needed", "does-not-apply", "changes-nothing"):
            raise
    position = [each.name for each in whole.applied].index(patch.name)
    return _Pair(workspace.stack(image, position + 1), workspace.stack(image, position), whole)


def _proof(runner: Runner, image: str, patch: Patch, pair: _Pair) -> PatchProof:
    first, second = runner.run(patch, pair.with_patch, "with the patch"), None
    if first.verdict == "passed":
        second = runner.run(patch, pair.without_patch, "without the patch")
        outcome = _BY_RUN_WITHOUT[second.verdict]
    else:
        outcome = "skipped" if first.verdict == "skipped" else "broken"
    third = runner.run(patch, pair.whole, "with the whole series") if pair.whole and outcome == "proven" else None
    return PatchProof(image, patch.name, outcome, command_of(patch), first, second, bool(pair.whole), third)
