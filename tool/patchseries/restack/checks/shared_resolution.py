"""A resolution that was made for a conflict in one series must not change a series that has none."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.rebase.conflict import Conflict
from patchseries.restack.step import Objection, Step

if TYPE_CHECKING:
    from patchseries.restack.driver import Rebase


def needless_changes(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    steps = [step for step in rebase.every_step if step.patch.name == rebase.request.resolved and step.is_answered]
    alone = [(step, rebase.carrier.merged(step)) for step in steps] if steps[1:] else []
    clashing = [step.image for step, carried in alone if carried.conflicts]
    for step, carried in alone if clashing else ():
        own, given = carried.changes, step.carried.changes
        paths = sorted(x for x in {*own, *given} if own.get(x, step.new.get(x)) != given.get(x, step.new.get(x)))
        if paths and not carried.conflicts:
            reason = f"its resolution for {clashing[0]} would also change {step.image}, where it has no conflict"
            yield step, Objection(Conflict(paths[0], None, reason, tuple(paths), code="shared-patch"))
