"""What the driver is given, and what becomes of each patch."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from patchseries.conflicts.blocks import Labels, with_upstreams_ending
from patchseries.model.finding import Finding, note
from patchseries.model.patch.diff import diff_changes, exact_renames, renames_in
from patchseries.model.patch.values import Changes, Patch
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.rebase.carry import Carried
from patchseries.rebase.conflict import Conflict

if TYPE_CHECKING:
    from patchseries.restack.tester import Tester


class SeriesToCarry(NamedTuple):
    """Patches that apply to `old`, and are to apply to `new`."""

    image: str
    patches: Sequence[Patch]
    old: Stack
    new: Stack | None
    """None stands for the result of the series before this one. If that has a conflict, this one is not carried."""
    origins: Mapping[str, Pin] = {}
    """By pin, the release whose tree stands in for the pin's in `old`."""
    replaced: str | None = None
    """The lower patch whose new content is all that makes `new` differ from `old`."""


class Request(NamedTuple):
    """What one command asks of the driver, and is not kept for the next."""

    explain: bool = False
    resolved: str | None = None
    """The patch whose resolution has just been given. It is a conflict if that does not apply."""
    reopened: str | None = None
    """The patch whose remembered answers are to be forgotten."""
    accepts: bool = False
    """Whether --accept was given."""
    accepting: Collection[str] = ()
    """The objections to the resolved patch that it overrules: those that the user has been shown."""
    is_resolver: bool = False
    """Whether the resolution is a resolver's."""
    tester: Tester | None = None
    """Without one, the patches' tests have no say."""


class Objection(NamedTuple):
    """Why a check stops a patch."""

    conflict: Conflict
    names: tuple[str, ...] = ()
    """What `--accept` remembers of it, free of line numbers. Empty if it cannot be accepted."""
    is_marked: bool = False
    """Whether the edit that brings it in is shown between markers."""
    leaves_out: bool = False
    """Whether the later patches must be carried again without this one."""


class Step(NamedTuple):
    """What became of one patch in one series."""

    series: SeriesToCarry
    patch: Patch
    carried: Carried
    old: Patched
    """The tree that the patch applied to."""
    base: Stack
    """What it was carried onto."""
    is_answered: bool = False
    """Whether a resolution gave `carried.changes`, in whole or in part."""
    objections: tuple[Objection, ...] = ()

    @property
    def image(self) -> str:
        return self.series.image

    @property
    def new(self) -> Patched:
        return self.base.trees[self.patch.pin]

    @property
    def labels(self) -> Labels:
        """The names for the markers of its conflicts."""
        series, pin = self.series, self.patch.pin
        if series.replaced:
            return Labels(f"{series.replaced}, new", f"{series.replaced}, as it was", self.patch.name)
        old, new = series.origins.get(pin, series.old.pins[pin]).label, self.base.pins[pin].label
        if new == old:  # as with two commits or folders
            return Labels(f"{new}, new", f"{old}, old", self.patch.name)
        return Labels(new, old, self.patch.name)

    def stopped_by(self, conflicts: Sequence[Conflict]) -> Step:
        return self._replace(carried=self.carried._replace(outcome="conflict", patch=None, conflicts=tuple(conflicts)))

    def changes_by(self, form: Carried) -> Changes | None:
        """What that form of the patch makes of this step's tree; None if it does not apply there."""
        attempt = self.new.attempt(form.patch or self.patch._replace(diffs=()))
        return None if attempt.errors else attempt.changes


class CarriedSeries(NamedTuple):
    """What the checks judge."""

    image: str
    steps: list[Step]
    before: Stack
    """The patches as they were, on the releases that they were made for."""
    after: Stack
    """The carried patches, less those that conflict."""


def resolved(patch: Patch, base: Patched, changes: Changes, notes: tuple[Finding, ...] = ()) -> Carried:
    """The patch rewritten to make exactly these changes to `base`, with its files in their old order."""
    base.load(changes)
    changes = {path: with_upstreams_ending(file, base.get(path)) for path, file in changes.items()}
    order = {path: index for index, path in enumerate(patch.paths)}
    diffs = diff_changes(base.get, changes, exact_renames(base.get, changes) | renames_in(patch.diffs))
    if not diffs:
        return Carried("upstream", None, {}, (*notes, note("resolved", "nothing is left")))
    patch = patch._replace(diffs=tuple(sorted(diffs, key=lambda diff: order.get(diff.paths[0], len(order)))))
    return Carried("merged", patch, {path: changes.get(path) for path in patch.paths}, notes)
