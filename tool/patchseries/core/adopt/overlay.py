"""Whole files that are meant to replace upstream's."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial

from patchseries.core.adopt.mapping import Mapper, Target, Unshipped
from patchseries.core.patch.model import Changes, File
from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError


def lay_over(stack: Stack, files: Mapping[str, File], label: str, directory: str | None) -> tuple[Changes, list[str]]:
    """The changes, and what the user should know of them."""

    def resembles(file: File, target: Target) -> bool:
        ours, theirs = _lines(file), _lines(stack.get(target.path))
        return 3 * len(ours & theirs) >= len(theirs) > 0

    mapper = Mapper(stack.trees, label, directory)
    targets, notes = {}, []
    for name, file in files.items():
        with suppress(Unshipped):
            targets[name] = mapper.existing([name], partial(resembles, file), must_fit=not directory)
    for name in sorted(files.keys() - targets.keys()):
        try:
            targets[name] = mapper.new(name)
        except Unshipped as missing:
            if not missing.is_test_or_doc:
                hint = "move it out of the overlay, or say where it belongs with --directory"
                raise SeriesError(f"{label}/{name} lies in no pinned package", hint=hint) from None
            notes.append(f"left out {name}, which the pinned packages do not ship")
    changes: Changes = {}
    for name, (pin, path) in sorted(targets.items()):
        old, file = stack.get(path), files[name]
        if not old or old.data != file.data:
            changes[path] = File(file.data, (old or file).executable)
            notes += [] if name.endswith(path) else [f"took {name} for {path}"]
            if _lines(old) - _lines(stack.trees[pin].pristine.get(path)) - _lines(file):
                notes.append(f"{name} undoes what the series so far did to {path}")
    return changes, notes


def _lines(file: File | None) -> set[bytes]:
    return set(map(bytes.strip, file.data.splitlines())) - {b""} if file else set()
