"""No one patch fits a file that differs between the wheels of a pin's new release."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.errors import SeriesError
from patchseries.rebase.conflict import Conflict
from patchseries.restack.step import Objection, Step

if TYPE_CHECKING:
    from patchseries.restack.driver import Rebase


def platform_dependent_files(rebase: Rebase) -> Iterator[tuple[Step, Objection]]:
    for step in list(rebase.steps.values()):
        target = step.base.pins[step.patch.pin]
        if target == step.series.old.pins[step.patch.pin]:
            continue
        for path in dict.fromkeys([*step.carried.changes, *(conflict.path for conflict in step.carried.conflicts)]):
            try:
                rebase.workspace.tree(target).require_same_everywhere([path])
            except SeriesError as error:
                if error.code != "differs-between-wheels":
                    raise
                reason = "it differs between the release's wheels, so no one patch fits them all"
                yield step, Objection(Conflict(path, None, reason, tuple(error.details), code="platform-differs"))
