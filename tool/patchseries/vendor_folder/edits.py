"""The user's edits in a vendor folder, sorted by the pin that they belong to."""

from __future__ import annotations

from shlex import quote

from patchseries.errors import NOTHING_CHANGED, SeriesError, abridged
from patchseries.model.patch.diff import diff_changes, exact_renames, renames_in
from patchseries.model.patch.unreadable import header_without_diff
from patchseries.model.patch.values import Changes, Patch
from patchseries.model.paths import checked_path, is_metadata
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.vendor_folder.folder import VendorFolder


def edits_of_pin(folder: VendorFolder, stack: Stack, pin: str, *, strict: bool = False) -> Changes:
    """The folder's unsaved edits to the files of `pin`, and new files that lie in no package.

    `strict` refuses if there are other edits too.
    """
    edits = folder.read_edits()
    own = {path: file for path, file in edits.items() if stack.owner_of(path) in (pin, None)}
    for path in own:
        if is_metadata(checked_path(path, folder.label)):
            raise SeriesError(
                f"{folder.label}/{path} is packaging metadata, which a patch cannot change",
                hint="undo that edit",
                code="unsupported-change",
            )
    if strict and len(own) < len(edits):
        raise SeriesError(
            f"{folder.label} has edits that do not belong to the pin {pin}",
            details=abridged(sorted(edits.keys() - own.keys())),
            hint="undo them for now; a patch changes one pin's files",
        )
    return own


def fold_edits(patch: Patch, below: Patched, edited: Patched, edits: Changes) -> Patch:
    """The patch that takes `below` to `edited` with `edits`.

    A file's diff is kept as its author wrote it, unless it changes or has a hunk that matches twice.
    """
    below.load([*patch.paths, *edits])
    changes = {path: edited.get(path) for path in patch.paths} | edits
    as_written = below.attempt(patch, only_once=True)
    if not as_written.errors and all(as_written.changes.get(x, below.get(x)) == changes[x] for x in changes):
        return patch
    renames = exact_renames(below.get, changes) | renames_in(patch.diffs)
    kept = {}
    for each in patch.diffs:
        alone = below.attempt(patch._replace(diffs=(each,)), only_once=True)
        if not alone.errors and alone.changes.items() <= changes.items():
            kept[each[:2]] = each
    order = {path: index for index, path in enumerate(patch.paths)}
    diffs = [kept.get(each[:2], each) for each in diff_changes(below.get, changes, renames)]
    if not diffs:
        return Patch(patch.name, header_without_diff(patch.header), ())
    return patch._replace(diffs=tuple(sorted(diffs, key=lambda each: order.get(each.paths[0], len(order)))))


def lowered_edits(edits: Changes, stack: Stack, index: int, lower: Patched, image: str) -> Changes:
    """`edits`, made on top of `stack`, as they would be on `lower`, the tree just after the patch at `index`."""
    from patchseries.rebase.carry import carry

    patch, above = stack.applied[index], stack.applied[index + 1 :]
    top = stack.trees[patch.pin]
    lowered: Changes = {}
    for path, file in edits.items():
        before = top.get(path)
        if before == lower.get(path) or before == file:
            lowered |= {} if before == file else {path: file}
            continue
        carried = carry(patch._replace(diffs=diff_changes(top.get, {path: file})), top, lower)
        if carried.conflicts or carried.changes.keys() != {path}:
            author = next(each.name for each in reversed(above) if each.pin == patch.pin and path in each.paths)
            raise SeriesError(
                f"the edits to {path} cannot go in {patch.name}: they depend on a patch above it",
                details=[f"{author} is the last to change that file", NOTHING_CHANGED],
                hint=f"save them there, with `series refresh {image} -P {quote(author)}`",
                code="edits-need-later-patch",
            )
        lowered |= carried.changes
    return lowered
