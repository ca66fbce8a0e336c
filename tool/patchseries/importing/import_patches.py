"""Adopt diffs from elsewhere: as new patches, or as the new revision of a stored one."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Sequence
from typing import NamedTuple

from patchseries.disk.transaction import Transaction
from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.importing.batch import Batch, Contained, adopt_batch
from patchseries.importing.foreign.adopt import Foreign
from patchseries.importing.inputs import Input, origin_to_fetch, read_inputs
from patchseries.importing.new_patches import Added, Addition, append_patches, merge_in, stack_so_far
from patchseries.importing.revisions import Replaced, as_revisions, copies_left_behind, find_replaced, recorded_origin
from patchseries.model.patch.values import Patch
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.backport import Backport, BackportConflict, open_backport, rebase_onto_pins
from patchseries.restack.jobs.later_patches import rewrite_patch


class _Options(NamedTuple):
    pins: Sequence[str]
    name: str | None
    made_for: Sequence[str]
    moves: Sequence[str]
    merge: bool
    quick: bool


def import_patches(
    workspace: Workspace,
    inputs: Sequence[str],
    image: str | Sequence[str] = (),
    *,
    stdin: bytes = b"",
    pins: Sequence[str] = (),
    name: str | None = None,
    strip: int | None = None,
    directory: str | None = None,
    reverse: bool = False,
    drop_unshipped: bool = False,
    made_for: Sequence[str] = (),
    moves: Sequence[str] = (),
    fuzz: int = 0,
    merge: bool = False,
    replace: str | None = None,
    quick: bool = False,
) -> Added:
    """Append the diffs to a series, in order. Each becomes one patch for each pin that it changes.

    `inputs` are files, quilt folders, URLs, or `-` for the bytes in `stdin`. `image` names the series, or several that
    are to share the patches. `pins` limits the pins to look in, and `name` names the patch of a single diff. `strip`
    and `directory` say where the diff's paths start. `reverse` undoes the diff, `fuzz` is how many outer context lines
    a hunk may ignore, and `drop_unshipped` leaves out files that no pin has. `made_for` names the sources to rebase
    from, and `moves` holds the `OLD=NEW` redirects for that. With `merge`, a conflict waits with markers, and the
    result's `merge` reports it. `quick` skips the search for references that the rebase breaks.

    `replace` names a stored patch, which gets the one diff in `inputs` as its new revision, in every series. With no
    inputs, its `Origin:` is fetched again.
    """
    images = list(dict.fromkeys(each.rstrip("/") for each in ([image] if isinstance(image, str) else image)))
    if replace is None and not (inputs and images):
        raise UsageError("import takes diffs and a series", hint="give `FILE... --into IMAGE`, or --replace PATCH")
    if replace is not None and name is not None:
        raise UsageError("--replace keeps the patch's name", hint="leave out --name; `series rename` changes a name")
    if not made_for and (moves or (merge and replace is None)):
        raise UsageError(f"{'--move' if moves else '--merge'} belongs to a rebase", hint="add --from SOURCE")
    if fuzz < 0 or (strip or 0) < 0:
        raise UsageError("--fuzz and -p cannot be negative", hint="give 0 or more")
    folder = None if directory is None else posixpath.normpath(directory.strip("/"))
    like = Foreign("", stdin, strip, reverse, folder, drop_unshipped, fuzz)
    options = _Options(pins, name, made_for, moves, merge, quick)
    if replace is not None:
        with workspace.writing() as transaction:
            return _replace(workspace, transaction, find_replaced(workspace, replace, images), inputs, like, options)
    found, errors = read_inputs(workspace, inputs, like)
    if name is not None and len(found) > 1:
        raise UsageError("--name names one patch, and there are several", hint="import them one by one")
    with workspace.writing(once=("import", images, inputs)) as transaction:
        adopted = {}
        for each in images:
            target = stack_so_far(workspace, each, pins, every_package=not pins)
            backport = open_backport(workspace, target, made_for, quick=quick)
            batch = adopt_batch(found, backport.origin_stack, pins=pins, name=name, is_backport=bool(made_for))
            adopted[each] = backport, batch.naming(each) if images[1:] else batch
            errors += adopted[each][1].errors
        if errors:
            raise errors[0] if len(errors) == 1 else Problems(errors)
        for note in dict.fromkeys(note for _, batch in adopted.values() for note in batch.notes):
            workspace.reporter.note(note)
        return _append(workspace, transaction, adopted, found, options)


def _append(
    workspace: Workspace,
    transaction: Transaction,
    adopted: dict[str, tuple[Backport, Batch]],
    inputs: Sequence[Input],
    options: _Options,
) -> Added:
    additions, contained = {}, []
    for image, (backport, batch) in adopted.items():
        try:
            patches, upstream = rebase_onto_pins(workspace, backport, image, batch.patches, options.moves)
        except BackportConflict:
            if not options.merge:
                raise
            if any(other.patches != batch.patches for _, other in adopted.values()):
                message = "these series need different patches, and --merge settles one set at a time"
                raise SeriesError(message, hint="import into one series at a time") from None
            for each in batch.contained:
                workspace.reporter.note(f"{each.reason}; it was left out")
            return merge_in(workspace, transaction, list(adopted), batch.patches, backport, options.moves)
        additions[image] = Addition(backport.target, patches)
        contained += [*batch.contained, *(Contained(f"the pin already contains {name}", True) for name in upstream)]
    reasons = dict.fromkeys(each.reason for each in contained)
    if not any(addition.patches for addition in additions.values()) and any(each.is_in_pin for each in contained):
        is_reversed = any(each.foreign.reverse for each in inputs)
        hint = "without -R it would make that change" if is_reversed else "-R would undo that change"
        raise SeriesError("; ".join(reasons), hint=f"there is nothing to import; {hint}", code="already-contained")
    for reason in reasons:
        workspace.reporter.note(f"{reason}; it was left out")
    return append_patches(workspace, additions)


def _replace(
    workspace: Workspace,
    transaction: Transaction,
    replaced: Replaced,
    inputs: Sequence[str],
    like: Foreign,
    options: _Options,
) -> Added:
    repo, named = workspace.repo, next(iter(replaced.patches.values()))
    backport = open_backport(workspace, replaced.base, options.made_for, quick=options.quick)
    revisions = _read_revisions(workspace, replaced, backport, inputs, like, options)
    users = {image: repo.series(image).patches for image in repo.images()}
    try:
        patches, _ = rebase_onto_pins(workspace, backport, replaced.image, revisions, options.moves)
        _require_every_part(replaced, patches, options.pins)
        changed, carried = _rewrite(workspace, replaced.image, patches)
    except BackportConflict:
        if not options.merge:
            raise
        if len(revisions) > 1:
            hint = "replace one pin's patch at a time, with --pin PIN --drop-unshipped"
            raise SeriesError("--merge settles a new revision of one patch at a time", hint=hint) from None
        images = [image for image, listed in users.items() if named.name in listed]
        return merge_in(workspace, transaction, images, revisions, backport, options.moves, replaces=named.name)
    for name in copies_left_behind(workspace, replaced) if changed else ():
        workspace.reporter.warn(
            f"{name} has the same `Origin:` and was left as it is; repeat this with `--replace {shlex.quote(name)}`"
        )
    shares = {image: own for image, listed in users.items() if (own := [name for name in changed if name in listed])}
    return Added(replaced.image, changed, images=shares, replaced=True, carried=carried)


def _read_revisions(
    workspace: Workspace, replaced: Replaced, backport: Backport, named: Sequence[str], like: Foreign, options: _Options
) -> list[Patch]:
    """The new revision, as it applies to the backport's origin."""
    old = next(iter(replaced.patches.values()))
    inputs, errors = read_inputs(workspace, named or [origin_to_fetch(workspace, recorded_origin(old))], like)
    if errors:
        raise Problems(errors, hint=None if named else f"that is the `Origin:` of {old.name}; give another as FILE")
    if len(inputs) > 1:
        raise UsageError("--replace takes one diff, and there are several", hint="join them in one file, in order")
    batch = adopt_batch(inputs, backport.origin_stack, pins=options.pins, name=None, is_backport=bool(options.made_for))
    if batch.errors:
        raise batch.errors[0]
    if batch.contained:
        raise SeriesError(batch.contained[0].reason, hint=_hint_to_delete(old), code="already-contained")
    for note in batch.notes:
        workspace.reporter.note(note)
    return as_revisions(replaced, batch.patches, inputs[0].foreign.label, inputs[0].origin if named else None)


def _require_every_part(replaced: Replaced, patches: Sequence[Patch], pins: Sequence[str]) -> None:
    """A patch that the new revision has nothing for must not stay as it was unnoticed, unless --pin excludes it."""
    stored = list(replaced.patches.values())
    for old in stored[:1] if pins else stored:
        if all(patch.name != old.name for patch in patches):
            raise SeriesError(f"the new revision leaves {old.name} nothing to change", hint=_hint_to_delete(old))


def _rewrite(workspace: Workspace, image: str, patches: Sequence[Patch]) -> tuple[list[str], list[str]]:
    """Store the patches. Gives the names of those that changed, and of the later ones that were carried onto them."""
    changed, carried = [], []
    for patch in (patch for patch in patches if patch != workspace.repo.patch(patch.name)):
        old = workspace.repo.patch(patch.name)
        rewrite = rewrite_patch(workspace, patch, made_in=image)
        if rewrite.stranded and not rewrite.misplaced:
            raise BackportConflict(rewrite.errors, hint="add --merge to settle that with conflict markers")
        rewrite.require_fit("every series that lists the patch gets the new revision; import it as a new patch instead")
        if dropped := [path for path in old.paths if path not in patch.paths]:
            workspace.reporter.warn(f"with the new revision, {old.name} no longer changes {', '.join(dropped)}")
        changed += [patch.name] if rewrite.patch != old else []
        carried += rewrite.carried
    return changed, carried


def _hint_to_delete(patch: Patch) -> str:
    return f"drop the patch with `series delete --everywhere {shlex.quote(patch.name)}`"
