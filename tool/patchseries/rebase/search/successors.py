"""Which files may have taken over code that is no longer where it was."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Collection
from functools import lru_cache

from patchseries.languages.lines import is_import
from patchseries.model.patch.align import align
from patchseries.rebase.code import Code, Place, is_telling
from patchseries.rebase.search.candidates import kinship, shared_context
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.rebase.thresholds import Thresholds


def package_of(path: str, trees: Trees) -> str | None:
    """The folder of the package that has taken the place of a module, if one has."""
    folder = path.removesuffix(".py")
    return folder if folder != path and trees.new.get(f"{folder}/__init__.py") and not trees.new.get(path) else None


def counterpart(origin: Place, code: Code) -> tuple[Place, Place]:
    """The smallest stretch around `origin` that lies between lines which `code` has too, in both files."""
    pairs = _aligned(origin.code, code)
    above, below = pairs[bisect_left(pairs, (origin.start, -1)) - 1], pairs[bisect_left(pairs, (origin.end, -1))]
    return Place(origin.code, above[0] + 1, below[0]), Place(code, above[1] + 1, below[1], False)


@lru_cache(maxsize=32)
def _aligned(old: Code, new: Code) -> list[tuple[int, int]]:
    """Pairs of equal keys: those that each file has once, and the runs of equal ones beside them."""
    once = {key for key, at in old.index.positions.items() if len(at) == 1 == len(new.index.positions.get(key, ()))}
    before, after = ([at for at, key in enumerate(code.keys) if key in once] for code in (old, new))
    anchors = align([old.keys[at] for at in before], [new.keys[at] for at in after])
    pairs = [(-1, -1)]
    for i, j in [*((before[i], after[j]) for i, j in anchors), (len(old.keys), len(new.keys))]:
        (top, left), below = pairs[-1], [(i, j)]
        while top + 1 < i and left + 1 < j and old.keys[top + 1] == new.keys[left + 1]:
            pairs.append((top := top + 1, left := left + 1))
        while top + 1 < i and left + 1 < j and old.keys[i - 1] == new.keys[j - 1]:
            below.append((i := i - 1, j := j - 1))
        pairs += below[::-1]
    return pairs


def successor_places(origin: Place, trees: Trees, share: float) -> list[Place]:
    """Where an edit whose definition has left its file would stand in each file that gained a `share` of its lines."""
    old, home = origin.code, code_at(trees.new, origin.code.path)
    if home and (not origin.scope or counterpart(origin, home)[1].scope == origin.scope):
        return []
    reach = range(
        max(origin.start - Thresholds.longest_run, 0), min(origin.end + Thresholds.longest_run, len(old.keys))
    )
    own = (
        old.keys[at] for at in reach if not origin.scope or old.enclosure(at).scope[: len(origin.scope)] == origin.scope
    )
    lines = {key.strip() for key in own if is_telling(key) and not is_import(key)}

    def has_much(other: Collection[bytes]) -> bool:
        return bool(lines) and len(lines.intersection(other)) >= share * len(lines)

    if not (holders := trees.holding(trees.new, old.path, has_much)):
        return []
    had_it = {code.path for code in trees.holding(trees.old, old.path, has_much)}
    heirs = [code for code in holders if code.path not in had_it]
    places = [counterpart(origin, code)[1] for code in heirs]
    return [x for x in places if shared_context(origin, x) or kinship(old, x.code) >= Thresholds.related_file]
