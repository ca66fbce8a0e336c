"""Adopt diffs from elsewhere."""

from __future__ import annotations

import re
from collections.abc import Sequence

from patchseries.core.adopt.foreign import Adopted, DoesNotApply, Foreign, adopt
from patchseries.core.formats.pins import pin_named
from patchseries.core.formats.series_file import patch_file_name
from patchseries.core.patch.header import subject_of
from patchseries.core.patch.model import Patch
from patchseries.core.rebase.redirects import parse_redirects
from patchseries.core.rebase.restack import Restack
from patchseries.core.trees.stack import Stack
from patchseries.core.trees.tree import Patched
from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.sources.kinds import resolve
from patchseries.sources.spelling import parse_source
from patchseries.workspace.import_inputs import read_inputs
from patchseries.workspace.new_patches import Added, append_patches, stack_so_far
from patchseries.workspace.workspace import Workspace


def import_patches(
    workspace: Workspace,
    inputs: Sequence[str],
    image: str,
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
) -> Added:
    """Append the diffs to a series, in order. `made_for` names the sources to rebase them from."""
    like = Foreign("", stdin, strip, reverse, directory and directory.strip("/"), drop_unshipped)
    foreigns = [found for named in inputs for found in read_inputs(workspace, named, like)]
    if name and len(foreigns) > 1:
        raise UsageError("--name names one patch, and there are several", hint="import them one by one")
    with workspace.writing(once=("import", image, inputs)):
        current = stack_so_far(workspace, image, pins, every_package=not pins)
        stack = _with_origins(workspace, current, made_for)
        first, patches, contained = stack, [], []
        for file_name, foreign in foreigns:
            trees = {pin: tree for pin, tree in stack.trees.items() if _is_allowed(stack, pin, pins)}
            try:
                adopted = adopt(foreign, trees)
            except DoesNotApply as error:
                contained.append(_contained(foreign, trees, error, bool(made_for)))
                continue
            for note in adopted.notes:
                workspace.reporter.note(f"{foreign.label}: {note}")
            for pin, diffs in adopted.diffs.items():
                patches.append(Patch(patch_file_name(pin, name or _stem(file_name, adopted)), adopted.header, diffs))
                stack = stack.push(patches[-1:])
        if made_for:
            patches = _rebased(workspace, image, patches, first, current, moves, contained)
        if not patches and any("the pin" in reason for reason in contained):
            raise SeriesError("; ".join(contained), hint="there is nothing to import; -R would undo that change")
        for reason in contained:
            workspace.reporter.note(f"{reason}; it was left out")
        return append_patches(workspace, image, patches)


def _is_allowed(stack: Stack, pin: str, named: Sequence[str]) -> bool:
    """Once a patch has chosen between two pins of a package, the rest follow it."""
    used = {stack.pins[patch.pin].package: patch.pin for patch in stack.applied}
    is_named = not named or pin in {pin_named(name, stack.pins).name for name in named}
    return is_named and (bool(named) or used.get(stack.pins[pin].package, pin) == pin)


def _with_origins(workspace: Workspace, stack: Stack, sources: Sequence[str]) -> Stack:
    trees = dict(stack.trees)
    for source in map(parse_source, sources):
        pin = pin_named(source.name, stack.pins)
        origin = resolve(workspace.access, source._replace(name=pin.package), base=workspace.start)
        trees[pin.name] = Patched(workspace.tree(origin))
    return stack._replace(trees=trees)


def _contained(foreign: Foreign, trees: dict[str, Patched], error: DoesNotApply, has_origin: bool) -> str:
    """Says who has the patch already, or raises `error`."""
    pristine = {pin: Patched(tree.pristine) for pin, tree in trees.items()}
    for holder, candidates in (("the pin", pristine), ("the series", trees)):
        try:
            adopt(foreign, candidates, backwards=True)
        except SeriesError:
            continue
        return f"{holder} already contains {foreign.label}"
    if not has_origin:
        error.parts()[-1].hints.append(
            "fuzz is never used; if it was made for another release, name that with --from 'NAME==VERSION'"
        )
    raise error


def _rebased(
    workspace: Workspace,
    image: str,
    patches: list[Patch],
    origin: Stack,
    current: Stack,
    moves: Sequence[str],
    contained: list[str],
) -> list[Patch]:
    restack = Restack(parse_redirects(moves))
    restack.add(image, patches, origin, current)
    if restack.conflicts:
        raise Problems(
            [
                SeriesError(
                    f"{step.patch.name} cannot be rebased onto the pin: {conflict.path}: {conflict.reason}",
                    details=[*conflict.places, *(f"--move {move}" for move in conflict.moves)],
                )
                for step in restack.conflicts
                for conflict in step.carried.conflicts
            ],
            hint="pass a --move that is listed; or pin that release, import there, and resolve in `refresh --to`",
        )
    for name, step in restack.steps.items():
        if step.carried.patch:
            workspace.reporter.note("; ".join([f"{name}: {step.carried.outcome}", *step.carried.notes]))
        else:
            contained.append(f"the pin already contains {name}")
    return [step.carried.patch for step in restack.steps.values() if step.carried.patch]


def _stem(file_name: str, adopted: Adopted) -> str:
    stem = re.sub(r"\.(patch|diff|txt|mbox|eml)$", "", file_name) or subject_of(adopted.header).lower()[:50]
    fallback = next(iter(adopted.diffs.values()))[0].paths[0].rpartition("/")[2].partition(".")[0]
    return re.sub(r"[^\w.+-]+", "-", stem).strip("-.") or fallback or "imported"
