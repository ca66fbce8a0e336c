"""Fold the edits in a vendor folder into the top patch, and show what that would give."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from patchseries.core.patch.model import Patch
from patchseries.core.patch.render import render_patch
from patchseries.errors import Problems, SeriesError, abridged
from patchseries.workspace.edits import edits_of_pin, fold_edits
from patchseries.workspace.files_tables import update_tables
from patchseries.workspace.lint import broken_python
from patchseries.workspace.vendor_state import VendorState
from patchseries.workspace.workspace import Workspace

if TYPE_CHECKING:
    from patchseries.core.rebase.restack import Step


class Refreshed(NamedTuple):
    image: str
    patch: str
    changed: bool
    files: list[str]
    carried: list[str]
    """The later patches that were rewritten to follow it."""


def refresh(workspace: Workspace, image: str | None = None, *, force: bool = False) -> Refreshed:
    """`force` saves the patch even though another then no longer applies."""
    with workspace.writing() as transaction:
        warn = workspace.reporter.warn
        state = VendorState(workspace, image)
        below, edited = state.stack_under_edits()
        old = edited.applied[-1]
        edits = edits_of_pin(state.folder, edited, old.pin)
        foreign = sorted(set(state.folder.edited) - edits.keys())
        if foreign:
            hint = f"`series new {edited.owner_of(foreign[0])}/NAME`, then `series refresh`, saves them"
            message = f"{old.name} cannot hold edits to another pin's files"
            if not edits:
                raise SeriesError(message, details=abridged(foreign), hint=hint)
            warn(f"{message}: {', '.join(abridged(foreign))}; {hint}")
        new = fold_edits(old, below.trees[old.pin], edited.trees[old.pin], edits)
        carried = _replace(workspace, old, new, force) if new != old else []
        update_tables(workspace, [old.pin])
        stack = workspace.stack(state.image, state.count)
        state.folder.stage(transaction, stack, keep=foreign)
        if not new.diffs:
            warn(f"{new.name} has no diff; edit files in {state.folder.label}, or run `series delete -r`")
        for error in broken_python(stack, only=edits):
            warn(f"{error.message}: {'; '.join(error.details)}")
        return Refreshed(state.image, new.name, new != old, new.paths, carried)


def _replace(workspace: Workspace, old: Patch, new: Patch, force: bool) -> list[str]:
    """Write `new`, and carry along what follows it in every series."""
    from patchseries.core.rebase.restack import Restack

    repo = workspace.repo
    restack = Restack(tests_code=False)
    failing = set()
    for image in repo.images_using(old.name):
        index = repo.series(image).patches.index(old.name)
        if _failure(workspace, image):
            failing.add(image)  # with no tree that its later patches fit, they cannot be carried
            continue
        below = workspace.stack(image, index)
        if not below.trees[new.pin].attempt(new).errors:
            restack.add(image, repo.patches(image)[index + 1 :], below.push([old]), below.push([new]))
    carried = {name: step.carried.patch for name, step in restack.steps.items() if step.carried.patch != step.patch}
    rewritten = {old.name: new} | {name: patch for name, patch in carried.items() if patch}
    affected = sorted({image for name in rewritten for image in repo.images_using(name)})
    failing |= {image for image in affected if _failure(workspace, image)}
    for name, patch in rewritten.items():
        repo.write_patch(name, render_patch(patch))
    errors = [_stranded(restack.steps[name]) for name in carried if name not in rewritten]
    for image in affected:
        if (failure := _failure(workspace, image)) and image in failing:
            workspace.reporter.warn(f"{image} still does not apply: {failure.message}")
        elif failure and not errors:
            errors.append(
                SeriesError(
                    f"{image} would no longer apply: {failure.message}", details=failure.parts()[0].details[:-1]
                )
            )
    if errors and not force:
        raise Problems(
            errors,
            hint="your edits are still there. Put them in a new patch (`series new`), or save them here with "
            "--force and mend the other patch with `series push -f`",
        )
    for error in errors:
        workspace.reporter.warn(error.message)
    return list(rewritten)[1:]


def _stranded(step: Step) -> SeriesError:
    places = [f"at {x.path}{f':{x.line}' if x.line else ''}" for x in step.carried.conflicts]
    fate = "would conflict with this edit" if places else "would have nothing left to change"
    return SeriesError(f"{step.patch.name}, later in {step.image}, {fate}", details=places)


def _failure(workspace: Workspace, image: str) -> SeriesError | None:
    try:
        workspace.stack(image)
    except Problems as error:
        return error
    return None
