"""Whole files that are meant to replace upstream's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial

from patchseries.errors import Problems, SeriesError, abridged, counted
from patchseries.importing.foreign.mapping import Mapper, Target
from patchseries.importing.foreign.unshipped import Unshipped
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import Changes, File, split_lines, to_text
from patchseries.model.stack import Stack

_DEFINITION = re.compile(rb"^[ \t]*(?:async def|def|class) (\w+)", re.MULTILINE)
_MANY_LINES = 10
_MANY_PLACES = 3


def lay_over(stack: Stack, files: Mapping[str, File], label: str, directory: str | None) -> tuple[Changes, list[str]]:
    """The changes that put each of `files` in its place in the stack, and the warnings to show."""

    def resembles(file: File, target: Target) -> bool:
        ours, theirs = _lines(file), _lines(stack.get(target.path))
        return 3 * len(ours & theirs) >= len(theirs) > 0

    mapper = Mapper(stack.trees, label, directory)
    mapper.settle({(name,): partial(resembles, file) for name, file in files.items()}, files, scattered=True)
    targets: dict[Target, str] = {}
    notes, errors = [], []
    for name in sorted(files):
        try:
            target = _target_of(mapper, name)
        except Unshipped as missing:
            if missing.kind == "test-or-doc":
                notes.append(f"left out {name}, which the pinned packages do not ship")
            else:
                hint = "move it out of the overlay, or say where it belongs with --directory"
                errors.append(SeriesError(f"{label}/{name} lies in no pinned package", hint=hint))
        except SeriesError as error:
            errors.append(error)
        else:
            if targets.setdefault(target, name) != name:
                message = f"{label}: {targets[target]} and {name} would both replace {target.path}"
                errors.append(SeriesError(message, hint="give each its full path in the overlay"))
    if errors:
        raise Problems(errors)
    changes: Changes = {}
    for (pin, path), name in targets.items():
        old, file = stack.get(path), files[name]
        if not old or old.data != file.data:
            changes[path] = File(file.data, (old or file).executable)
            notes += [] if name.endswith(path) else [f"took {name} for {path}"]
            if _lines(old) - _lines(stack.trees[pin].pristine.get(path)) - _lines(file):
                notes.append(f"{name} undoes what the series so far did to {path}")
    return changes, notes


def staleness(old: File, new: File) -> str | None:
    """What `new` drops of `old`, if that is so much that it looks like a copy from another release."""
    old_lines, new_lines = split_lines(old.data), split_lines(new.data)
    removed = sum(count for line, count in (Counter(old_lines) - Counter(new_lines)).items() if line.strip())
    places = sum(edit.end > edit.start for edit in edits_between(old_lines, new_lines))
    names = sorted(map(to_text, set(_DEFINITION.findall(old.data)) - set(_DEFINITION.findall(new.data))))
    if removed < _MANY_LINES and places < _MANY_PLACES and not names:
        return None
    among = f", among them the definitions of {', '.join(abridged(names, 5))}" if names else ""
    return f"removes or rewrites {counted(removed, 'line')} in {counted(places, 'place')}{among}"


def _target_of(mapper: Mapper, name: str) -> Target:
    try:
        return mapper.existing((name,))
    except Unshipped:
        return mapper.new(name)


def _lines(file: File | None) -> set[bytes]:
    return set(map(bytes.strip, file.data.splitlines())) - {b""} if file else set()
