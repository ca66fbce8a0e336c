"""Find the calls and overrides that fitted before a move and do not after it, where the type checker is blind."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from patchseries.analysis.typed_stack import TypedStack
from patchseries.languages.python.edited import mentioning, parse_outline
from patchseries.languages.python.misfits import Misfit, misfits_in, reshaped_functions
from patchseries.model.patch.values import to_bytes

_MOST_USERS = 40
"""A name that more files have, such as `forward`, says too little about which function is meant."""


def new_misfits(before: TypedStack, after: TypedStack) -> Iterator[tuple[Misfit, str]]:
    """Each with the patch to blame. The old side is read only if the new one has a misfit."""
    ours = list(_on_our_lines(after))
    if ours:
        names = {misfit.name for misfit in ours}
        known = {(x.rule, x.name) for x in _on_our_lines(before, names)}
        for misfit in ours:
            is_new = (misfit.rule, misfit.name) not in known and _was_there(before, misfit)
            if is_new and not _upstream_has(after, misfit):
                yield misfit, _author(after, misfit.path, range(misfit.node.lineno, (misfit.node.end_lineno or 0) + 1))

    reshaped = {
        name: _author(after, path, lines)
        for path, file in after.edited.items()
        for name, lines in reshaped_functions(file)
    }
    listed = {(x.path, x.node.lineno, x.name) for x in ours}
    old_entries, new_entries = (before.stack.entries(), after.stack.entries()) if reshaped else ({}, {})
    for name, patch in reshaped.items():
        if len(users := _users(after, name)) > _MOST_USERS:
            continue
        changed = [path for path in users if old_entries.get(path) != new_entries[path]]
        theirs = [x for x in _about(after, name, changed) if (x.path, x.node.lineno, x.name) not in listed]
        if theirs and before.definitions.paths_defining(name):
            rules = {x.rule for x in _about(before, name, _users(before, name))} | {"uncalled", "returns"}
            yield from ((x, patch) for x in theirs if x.rule not in rules and not _upstream_has(after, x))


def _on_our_lines(side: TypedStack, names: Collection[str] | None = None) -> Iterator[Misfit]:
    for path, file in side.edited.items():
        if (names is None or any(to_bytes(name) in file.patched for name in names)) and file.module:
            yield from misfits_in(side.definitions, path, file.module, file.touches, names)


def _was_there(before: TypedStack, misfit: Misfit) -> bool:
    """Whether the old side had the function. For the weakest rules, our own lines must have named it too."""
    is_weak = misfit.is_by_name_alone or misfit.rule == "uncalled"
    if is_weak and not any(file.has_added(to_bytes(f"{misfit.name}(")) for file in before.edited.values()):
        return False
    return bool(before.definitions.paths_defining(misfit.name))


def _upstream_has(side: TypedStack, misfit: Misfit) -> bool:
    """Whether the release has the same misfit without our patches. It is then intended, or not ours to mend.

    For a call that was matched by name alone, one anywhere shows that something else has a method of that name.
    """
    pristine = side.without_patches
    paths = _users(pristine, misfit.name) if misfit.is_by_name_alone else []
    if len(paths) > _MOST_USERS:
        return True
    paths += {misfit.path} & pristine.definitions.texts.keys()
    return any(
        x.message == misfit.message or (x.rule == misfit.rule and x.is_by_name_alone)
        for x in _about(pristine, misfit.name, paths)
    )


def _users(side: TypedStack, name: str) -> list[str]:
    word = to_bytes(name)
    texts = side.definitions.texts.items()
    return [path for path, data in texts if word in data and (word + b"(" in data or word + b"[" in data)]


def _about(side: TypedStack, name: str, paths: Iterable[str]) -> Iterator[Misfit]:
    for path in paths:
        data = side.definitions.texts[path]
        if module := parse_outline(data, mentioning(data, [to_bytes(name)])):
            yield from misfits_in(side.definitions, path, module, lambda first, last: True, [name])


def _author(side: TypedStack, path: str, lines: Collection[int]) -> str:
    file = side.edited[path]
    return side.author(path, [file.lines[number - 1] for number in sorted(file.added_lines.intersection(lines))[:1]])
