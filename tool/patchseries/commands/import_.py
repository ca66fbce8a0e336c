"""Adopt diffs from elsewhere."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence

from patchseries.core.adopt.foreign import Foreign
from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.workspace.backport import open_backport, rebase_onto_pins
from patchseries.workspace.import_batch import Contained, adopt_batch
from patchseries.workspace.import_inputs import read_inputs
from patchseries.workspace.new_patches import Added, Addition, append_patches, stack_so_far
from patchseries.workspace.workspace import Workspace


def import_patches(
    workspace: Workspace,
    inputs: Sequence[str],
    image: str | Sequence[str],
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
) -> Added:
    """Append the diffs to a series, in order. Each becomes one patch for each pin that it changes.

    `inputs` are files, quilt folders, URLs, or `-` for the bytes in `stdin`. `image` names the series, or several that
    are to share the patches. `pins` limits the pins to look in, and `name` names the patch of a single diff. `strip`
    and `directory` say where the diff's paths start. `reverse` undoes the diff, `fuzz` is how many outer context lines
    a hunk may ignore, and `drop_unshipped` leaves out files that no pin has. `made_for` names the sources to rebase
    from, and `moves` holds the `OLD=NEW` redirects for that.
    """
    images = list(dict.fromkeys(each.rstrip("/") for each in ([image] if isinstance(image, str) else image)))
    if not inputs or not images:
        raise UsageError("import takes diffs and a series", hint="run `series import FILE... --into IMAGE`")
    if moves and not made_for:
        raise UsageError("--move belongs to a rebase", hint="add --from SOURCE")
    if fuzz < 0 or (strip or 0) < 0:
        raise UsageError("--fuzz and -p cannot be negative", hint="give 0 or more")
    folder = None if directory is None else posixpath.normpath(directory.strip("/"))
    found, errors = read_inputs(workspace, inputs, Foreign("", stdin, strip, reverse, folder, drop_unshipped, fuzz))
    if name is not None and len(found) > 1:
        raise UsageError("--name names one patch, and there are several", hint="import them one by one")
    with workspace.writing(once=("import", image, inputs)):
        additions, notes, contained = {}, [], []
        for each in images:
            stack = stack_so_far(workspace, each, pins, every_package=not pins)
            backport = open_backport(workspace, stack, made_for)
            batch = adopt_batch(found, backport.origin_stack, pins=pins, name=name, is_backport=bool(made_for))
            for part in (part for error in batch.errors for part in error.parts() if images[1:]):
                part.message = f"in {each}, {part.message}"
            errors += batch.errors
            if errors:
                continue
            patches, upstream = rebase_onto_pins(workspace, backport, each, batch.patches, moves)
            additions[each] = Addition(stack, patches)
            notes += batch.notes
            left_out = [*batch.contained, *(Contained(f"the pin already contains {x}", True) for x in upstream)]
            contained += [x._replace(reason=f"in {each}, {x.reason}") if images[1:] else x for x in left_out]
        if errors:
            raise errors[0] if len(errors) == 1 else Problems(errors)
        if not any(addition.patches for addition in additions.values()) and any(x.is_in_pin for x in contained):
            is_reversed = any(each.foreign.reverse for each in found)
            hint = "without -R it would make that change" if is_reversed else "-R would undo that change"
            message = "; ".join(each.reason for each in contained)
            raise SeriesError(message, hint=f"there is nothing to import; {hint}", code="already-contained")
        for note in dict.fromkeys([*notes, *(f"{each.reason}; it was left out" for each in contained)]):
            workspace.reporter.note(note)
        return append_patches(workspace, additions)
