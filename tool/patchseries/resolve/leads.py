"""Follow the names in a conflict to what the new release made of them. This informs a brief, and decides nothing."""

from __future__ import annotations

import builtins
import re
from collections import deque
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

from patchseries.languages.lines import Keys, is_import, words_of
from patchseries.languages.names import used_names
from patchseries.languages.python.edited import whole_module
from patchseries.languages.python.names import global_names
from patchseries.model.patch.values import to_bytes, to_text
from patchseries.model.tree import Patched
from patchseries.rebase.code import Code, Place
from patchseries.rebase.decision import Decision
from patchseries.rebase.diagnosis import likely_places
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.resolve.excerpts import Excerpt, definition, definitions_named, excerpt
from patchseries.resolve.resolve import BlockText

_CALLED_OR_DEFINED = re.compile(r"(\w+)\(")
_BUILT_IN = {name for owner in (builtins, str, list, dict, set, deque) for name in dir(owner)}
_MOST_NAMES_FOLLOWED = 20
_ALIKE_NAMES = 0.9


def changed_definitions(blocks: Sequence[BlockText], trees: Trees) -> Iterator[Excerpt]:
    """What the blocks call or define, where upstream has added, moved or changed it."""
    names = {
        name: block.conflict.path
        for block in blocks
        for name in _CALLED_OR_DEFINED.findall("\n".join([*block.upstream, *block.base, *block.patch]))
        if name not in _BUILT_IN
    }
    for name, path in islice(names.items(), _MOST_NAMES_FOLLOWED):
        if found := definitions_named(name, trees.new, path):
            before = [(x.path, x.lines) for x in definitions_named(name, trees.old, path)]
            yield from (x for x in found if (x.path, x.lines) not in before)


def successors(gone: Place, scope: Keys, trees: Trees) -> Iterator[Excerpt]:
    """For a definition that is gone: one of almost its name in its file, and the one that gained most of its words."""
    if home := code_at(trees.new, gone.code.path):
        names = [to_text(name) for name in map(home.language.defined_name, home.lines) if name]
        for name in get_close_matches(to_text(scope[-1]), names, 1, _ALIKE_NAMES):
            yield from definitions_named(name, trees.new, home.path)
    own = {word for word in words_of(b"".join(gone.text)) if b"_" in word.strip(b"_")}
    least = max(3, len(own) / 3)

    def has_enough(text: bytes) -> bool:
        return sum(word in text for word in own) >= least

    gains: dict[tuple[Code, Keys], set[bytes]] = {}
    for code in trees.holding(trees.new, gone.code.path, lambda lines: has_enough(b" ".join(lines))):
        before = trees.old.get(code.path)
        fresh = own - words_of(before.data if before else b"")
        for at, key in enumerate(code.keys):
            if gained := fresh & words_of(key):
                gains.setdefault((code, code.enclosure(at).scope[: len(scope)]), set()).update(gained)
    for code, heir in sorted(gains, key=lambda x: -len(gains[x]))[:1]:
        if len(gains[code, heir]) >= least and (place := definition(code, heir)):
            yield excerpt(place, heir)


def unbound_names(
    decisions: Sequence[Decision], old: Patched, patched: Patched, drafted: Patched
) -> dict[str, list[str]]:
    """By file, the globals that the patch's lines had where they came from, and lack where they now stand.

    The checks find these too, but only once the file's blocks are settled. `drafted` has none of the patch's blocks.
    """
    added: dict[tuple[str, str], list[bytes]] = {}
    for each in decisions:
        source = each.origin.code.path
        targets = [x.code.path for x in (likely_places(each) if each.stop else each.verdict.places)] or [source]
        for target in dict.fromkeys(targets):
            added.setdefault((source, target), []).extend(each.edit.lines)
    found: dict[str, set[bytes]] = {}
    for (source, target), lines in added.items():
        if (code := code_at(drafted, target)) and code.python:
            had = _globals(old, source) | (_globals(patched, source) if source != target else set())
            imported = words_of(b"".join(line for line in lines if is_import(line.strip())))
            used = used_names(code.language.code_of(b"".join(lines))) - imported
            found.setdefault(target, set()).update(used & had - _globals(drafted, target))
    return {path: sorted(map(to_text, names)) for path, names in found.items() if names}


def _globals(tree: Patched, path: str) -> set[bytes]:
    module = (file := tree.get(path)) and whole_module(file.data)
    return set(map(to_bytes, global_names(module))) if module else set()
