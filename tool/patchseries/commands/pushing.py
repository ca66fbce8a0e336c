"""push, pop, and where the top is."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.commands.desk import Desk
from patchseries.commands.workspace import Workspace
from patchseries.core.render import render_diffs
from patchseries.errors import Problems, SeriesError


class Position(NamedTuple):
    image: str
    top: str | None
    applied: list[str]
    unapplied: list[str]


class Moved(NamedTuple):
    image: str
    patches: list[str]
    """Those that were pushed or popped."""
    top: str | None
    rejects: list[str]
    """The .rej files of a forced push."""


def position(workspace: Workspace, image: str | None = None) -> Position:
    with workspace.reading():
        desk = Desk(workspace, image)
        return Position(
            desk.image, desk.top if desk.count else None, desk.names[: desk.count], desk.names[desk.count :]
        )


def push(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> Moved:
    """`to` is a count or a patch. `force` applies what it can of a failing patch, and stops there."""
    with workspace.writing(once=("push", image, to, every)) as transaction:
        desk = Desk(workspace, image)
        count = len(desk.names) if every else _goal(desk, to, +1)
        desk.require_top_applies()
        if count < desk.count or (count == desk.count and not every and to != "0"):
            raise SeriesError(
                f"{to} is applied already" if to and not to.isdecimal() else f"{desk.image} is fully applied",
                hint="`series applied` lists what is, and `series pop` goes back",
            )
        stack = workspace.stack(desk.image, desk.count)
        patches = [workspace.repo.patch(name) for name in desk.names[desk.count : count]]
        workspace.pristine(stack.pins, patches)
        forced, rejects = None, {}
        for patch in patches:
            attempt = stack.trees[patch.pin].attempt(patch)
            if not attempt.errors:
                stack = stack.push([patch])
                continue
            if not force:
                raise Problems(attempt.errors, hint=f"`series push -f {patch.name}` applies the hunks that match")
            stack, forced = stack.with_patch(patch, {}), attempt.changes
            rejects = {f"{diff.paths[-1]}.rej": render_diffs([diff]) for diff in attempt.rejected}
            break
        desk.folder.require_saved(stack)
        desk.folder.stage(transaction, stack, forced=forced, litter=rejects)
        names = [patch.name for patch in stack.applied]
        shown = [f"{desk.folder.label}/{path}" for path in rejects]
        return Moved(desk.image, names[desk.count :], names[-1] if names else None, shown)


def pop(
    workspace: Workspace, image: str | None = None, to: str | None = None, *, every: bool = False, force: bool = False
) -> Moved:
    """`to` is a count, or the patch that is to be on top. `force` discards unsaved edits."""
    with workspace.writing(once=("pop", image, to, every)) as transaction:
        desk = Desk(workspace, image)
        count = 0 if every else _goal(desk, to, -1)
        if count > desk.count or not (every or desk.count):
            raise SeriesError(
                f"{to} is not applied" if count else f"no patch is applied in {desk.folder.label}",
                hint="`series applied` lists what is, and `series push` goes on",
            )
        if desk.folder.checkout:
            stack = workspace.stack(desk.image, count)
            if not force:
                desk.folder.require_saved(stack)
            desk.folder.stage(transaction, stack)
        return Moved(desk.image, desk.names[count : desk.count][::-1], desk.names[count - 1] if count else None, [])


def _goal(desk: Desk, to: str | None, direction: int) -> int:
    if to is None or to.isdecimal():
        return min(max(desk.count + direction * int(to or 1), 0), len(desk.names))
    return desk.names.index(desk.patch_named(to)) + 1
