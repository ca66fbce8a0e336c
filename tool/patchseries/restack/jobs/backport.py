"""Rebase patches from the release that they were made for onto the pin: `--from` of `import` and `capture`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.model.finding import notes_in, warnings_in
from patchseries.model.patch.values import Patch
from patchseries.model.pins import Pin, pin_named
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.workspace import Workspace
from patchseries.restack.driver import Rebase
from patchseries.restack.step import SeriesToCarry
from patchseries.restack.waiting.answers_file import load_answers
from patchseries.upstream.kinds import resolve
from patchseries.upstream.spelling import parse_source

_MOST_CONFLICTS_SHOWN_IN_FULL = 3


class BackportConflict(Problems):
    """A patch cannot be carried without help. With --merge, that waits for the user and is no error."""


class Backport(NamedTuple):
    """The releases that --from names, and the series that patches for them are to join."""

    origins: dict[str, Pin]
    """By the name of the pin that each stands in for."""
    origin_stack: Stack
    """What the patches were made on: the target, with those releases, unpatched, in place of their pins' trees."""
    target: Stack
    quick: bool = False
    """Whether to skip the search for references that the rebase breaks."""


def open_backport(workspace: Workspace, target: Stack, sources: Sequence[str], *, quick: bool = False) -> Backport:
    """With no `sources`, the origin is the target itself."""
    if quick and not sources:
        raise UsageError("--quick belongs to a rebase", hint="add --from SOURCE")
    origins: dict[str, Pin] = {}
    for source in map(parse_source, sources):
        pin = pin_named(source.name, target.pins)
        if pin.name in origins:
            raise UsageError(f"--from names two releases of {pin.package}", hint="give one for each package")
        origins[pin.name] = resolve(workspace.access, source._replace(name=pin.package), base=workspace.start)
    return Backport(origins, origin_stack(workspace, target, origins), target, quick)


def origin_stack(workspace: Workspace, target: Stack, origins: Mapping[str, Pin]) -> Stack:
    """The target, with these releases, unpatched, in place of their pins' trees."""
    return target._replace(trees=target.trees | {name: Patched(workspace.tree(pin)) for name, pin in origins.items()})


def rebase_onto_pins(
    workspace: Workspace, backport: Backport, image: str, patches: Sequence[Patch], moves: Sequence[str]
) -> tuple[list[Patch], list[str]]:
    """The patches as they apply to the target, and the names of those whose change it has already."""
    if backport.origin_stack.trees == backport.target.trees:
        return list(patches), []
    series = SeriesToCarry(image, patches, backport.origin_stack, backport.target, backport.origins)
    rebase = Rebase(workspace, [series], moves=moves, answers=load_answers(workspace), quick=backport.quick)
    for warning in warnings_in(rebase.warnings):
        workspace.reporter.warn(warning)
    if rebase.conflicts:
        is_brief = sum(len(step.carried.conflicts) for step in rebase.conflicts) <= _MOST_CONFLICTS_SHOWN_IN_FULL
        raise BackportConflict(
            [
                SeriesError(
                    f"{step.patch.name} cannot be rebased onto the pin: {conflict.path}: {conflict.reason}",
                    details=[
                        *(conflict.upstream_change if is_brief else ()),
                        *conflict.places,
                        *(f"--move {shlex.quote(move)}" for move in conflict.moves),
                    ],
                    code="backport-conflict",
                )
                for step in rebase.conflicts
                for conflict in step.carried.conflicts
            ],
            hint="add --merge to settle it with conflict markers, or pass a --move if one is listed",
        )
    for redirect in rebase.unused(moves):
        workspace.reporter.warn(f"--move {redirect} was not needed by any edit")
    for name, step in rebase.steps.items():
        if step.carried.patch:
            workspace.reporter.note("; ".join([f"{name}: {step.carried.outcome}", *notes_in(step.carried.notes)]))
    carried = {name: step.carried.patch for name, step in rebase.steps.items()}
    return [patch for patch in carried.values() if patch], [name for name, patch in carried.items() if not patch]
