"""Turn several foreign diffs into patches, each on top of the one before."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.importing.foreign.adopt import Adopted, DoesNotApply, Foreign, adopt, is_contained
from patchseries.importing.inputs import Input
from patchseries.model.patch.header import header_field, subject_of, with_field
from patchseries.model.patch.proof_field import quoted_out
from patchseries.model.patch.values import Patch
from patchseries.model.pins import pin_named
from patchseries.model.series_file import patch_file_name
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched

_MOST_FUZZ_OFFERED = 3


class Contained(NamedTuple):
    """A diff that is left out, because its change is there already."""

    reason: str
    is_in_pin: bool


class Batch(NamedTuple):
    patches: list[Patch]
    contained: list[Contained]
    notes: list[str]
    errors: list[SeriesError]

    def naming(self, image: str) -> Batch:
        """The batch, with messages that say which of several series they are about."""
        for part in (part for error in self.errors for part in error.parts()):
            part.message = f"in {image}, {part.message}"
        return self._replace(contained=[x._replace(reason=f"in {image}, {x.reason}") for x in self.contained])


def adopt_batch(
    inputs: Sequence[Input], stack: Stack, *, pins: Sequence[str], name: str | None, is_backport: bool
) -> Batch:
    """Goes on past a diff that is refused, so that all such can be named. `pins` and `name` are the user's choices."""
    batch = Batch([], [], [], [])
    refused: list[str] = []
    for foreign, file_name, origin, is_own in inputs:
        trees = {pin: tree for pin, tree in stack.trees.items() if _is_allowed(stack, pin, pins)}
        try:
            adopted = _adopt_unless_contained(foreign, trees, is_backport)
            if isinstance(adopted, Contained):
                batch.contained.append(adopted)
                continue
            # The header's own `Origin:`, such as `backport, commit:ID`, says more than a local path does.
            keeps_origin = header_field(adopted.header, "Origin") and "://" not in (origin or "")
            header = adopted.header if keeps_origin else with_origin(adopted.header, origin)
            header, quoted = (header, []) if is_own else quoted_out(header)
            stem = name or _stem(file_name, adopted)
            patches = [Patch(patch_file_name(pin, stem), header, diffs) for pin, diffs in adopted.diffs.items()]
            stack = stack.push(patches)
        except SeriesError as error:
            if refused and isinstance(error, DoesNotApply):
                error.parts()[0].details.append(f"it was tried without {', '.join(refused)}, which it may need")
            refused.append(foreign.label)
            batch.errors.append(error)
        else:
            batch.patches.extend(patches)
            batch.notes.extend(f"{foreign.label}: {note}" for note in (*adopted.notes, *quoted))
    return batch


def with_origin(header: bytes, origin: str | None) -> bytes:
    """Record where a diff came from. A URL that the header gives already says more than a local path does."""
    recorded = header_field(header, "Origin")
    if origin is None or (recorded and "://" in recorded and "://" not in origin):
        return header
    return with_field(header, "Origin", origin)


def _is_allowed(stack: Stack, pin: str, named: Sequence[str]) -> bool:
    """Once a patch has chosen between two pins of a package, the rest follow it."""
    if named:
        return pin in {pin_named(name, stack.pins).name for name in named}
    used = {stack.pins[patch.pin].package: patch.pin for patch in stack.applied}
    return used.get(stack.pins[pin].package, pin) == pin


def _adopt_unless_contained(foreign: Foreign, trees: Mapping[str, Patched], is_backport: bool) -> Adopted | Contained:
    """Fuzz comes last: with less context, a change that is there already might be made a second time."""
    try:
        return adopt(foreign._replace(fuzz=0), trees)
    except DoesNotApply as error:
        refusal = error
    if is_contained(foreign, trees):
        return _contained(foreign, trees, is_backport)
    if foreign.fuzz:
        try:
            return adopt(foreign, trees)
        except DoesNotApply as error:
            refusal = error
    hints = refusal.parts()[-1].hints
    if enough := next((n for n in range(foreign.fuzz + 1, _MOST_FUZZ_OFFERED + 1) if _applies(foreign, n, trees)), 0):
        hints.append(
            f"only outer context lines differ: `--fuzz {enough}` ignores them, and shows where each hunk lands"
        )
    if not is_backport:
        hints.append("if it was made for another release, name that with --from 'NAME==VERSION'")
    raise refusal


def _contained(foreign: Foreign, trees: Mapping[str, Patched], is_backport: bool) -> Contained:
    is_in_pin = is_contained(foreign, {pin: Patched(tree.pristine) for pin, tree in trees.items()})
    holder = "the series" if not is_in_pin else "the release that --from names" if is_backport else "the pin"
    if foreign.reverse:
        return Contained(f"{holder} does not have the change in {foreign.label}, so there is none to undo", is_in_pin)
    return Contained(f"{holder} already contains {foreign.label}", is_in_pin)


def _applies(foreign: Foreign, fuzz: int, trees: Mapping[str, Patched]) -> bool:
    try:
        adopt(foreign._replace(fuzz=fuzz), trees)
    except SeriesError:
        return False
    return True


def _stem(file_name: str, adopted: Adopted) -> str:
    """The patch's name: that of its file, else its subject, else that of the first file that it changes."""
    stem = re.sub(r"\.(patch|diff|txt|mbox|eml)$", "", file_name) or subject_of(adopted.header).lower()[:50]
    fallback = next(iter(adopted.diffs.values()))[0].paths[0].rpartition("/")[2].partition(".")[0]
    return re.sub(r"[^\w.+-]+", "-", stem).strip("-.") or re.sub(r"[^\w+-]+", "-", fallback) or "imported"
