"""Cut whole definitions out of a release: the one around a change, and those that may have taken its place."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from patchseries.languages.lines import Keys, is_import
from patchseries.model.patch.values import to_bytes, to_text
from patchseries.model.tree import Patched
from patchseries.rebase.code import Code, Place, is_telling
from patchseries.rebase.search.successors import counterpart
from patchseries.rebase.search.trees import Trees, code_at

_NEAR = 10
"""How many lines on each side of a change stand for it, outside any definition and in the search for its heirs."""
_LONGEST_GUESS = 300
_MOST_GUESSES = 2
"""Of one kind. A name that more files define, such as `forward`, says nothing."""


@dataclass(frozen=True)
class Excerpt:
    """A whole class or function; or, where `scope` is empty, some lines outside any."""

    path: str
    line: int
    scope: str
    lines: list[str]


def excerpt(place: Place, scope: Keys = ()) -> Excerpt:
    code, start = place.code, place.code.row(place.start)
    lines = code.lines[start : code.row(place.end - 1) + 1] if place.end > place.start else []
    return Excerpt(code.path, start + 1, to_text(b".".join(scope)), [to_text(x).rstrip("\r\n") for x in lines])


def surroundings(place: Place) -> Place:
    return Place(place.code, max(place.start - _NEAR, 0), min(place.end + _NEAR, len(place.code.keys)))


def around(place: Place) -> Excerpt:
    """The innermost definition that holds a place; of a long one, such as a whole class, only the lines nearby."""
    found = definition(place.code, place.scope, place.start)
    if found and found.end - found.start <= _LONGEST_GUESS:
        return excerpt(found, place.scope)
    return excerpt(surroundings(place))


def definition(code: Code, scope: Keys, near: int = 0) -> Place | None:
    """The definition with this dotted name. Of several, such as a property and its setter, the one at `near`."""
    heads = [at for at, own in _heads(code, scope[-1]) if own == scope] if scope else []
    if not heads:
        return None
    start = max((at for at in heads if at <= near + 1), default=heads[0])
    end = start + 1
    while end < len(code.keys) and end not in heads and _is_in(code, end, scope):
        end += 1
    while code.key(start - 1).startswith(b"@"):
        start -= 1
    return Place(code, start, end)


def named_in(message: str, tree: Patched) -> list[Excerpt]:
    """Where a release defines the names that a check's message has between backticks. A long class says too little."""
    found = []
    for owner, name in dict.fromkeys(re.findall(r"`(?:(\w+)\.)*(\w+)[`(]", message)):
        found += _methods(owner, name, tree) or definitions_named(name, tree) or _assignments(owner, name, tree)
    return [x for x in found if len(x.lines) <= _LONGEST_GUESS]


def _methods(owner: str, name: str, tree: Patched) -> list[Excerpt]:
    """`Owner.name`, however many other classes have a method of that name."""
    scope = to_bytes(owner), to_bytes(name)
    codes = (code_at(tree, found.path) for found in (definitions_named(owner, tree) if owner else ()))
    return [excerpt(place, scope) for code in codes if code and (place := definition(code, scope))]


def _assignments(owner: str, name: str, tree: Patched) -> list[Excerpt]:
    """The methods that set an attribute. Of many, those in a file that is named like the attribute's owner."""
    pattern = re.compile(rb"self\.%s(?::[^=\n]+)? = " % re.escape(to_bytes(name)))
    homes = _files_with(pattern, tree)
    homes = [path for path in homes if owner and owner in path] or homes
    codes = _if_few(homes, tree)
    rows = {code: next(row for row, line in enumerate(code.lines) if pattern.search(line)) for code in codes}
    return [around(code.place(row, row + 1)) for code, row in rows.items()]


def _files_with(pattern: re.Pattern[bytes], tree: Patched) -> list[str]:
    paths = [path for path in tree.entries if path.endswith(".py")]
    tree.load(paths)
    return [path for path in paths if (file := tree.get(path)) and pattern.search(file.data)]


def _if_few(paths: list[str], tree: Patched) -> list[Code]:
    return [code for path in paths if (code := code_at(tree, path))] if len(paths) <= _MOST_GUESSES else []


def definitions_named(name: str, tree: Patched, near: str = "") -> list[Excerpt]:
    """The Python classes and functions of this name, unless there are too many. If `near` has any, only those."""
    word = to_bytes(name)
    # The name comes first, since a pattern that starts with plain text is searched far more quickly.
    homes = _files_with(re.compile(rb" %s\b(?:(?<=def %s)|(?<=class %s))" % ((re.escape(word),) * 3)), tree)
    codes = _if_few([near] if near in homes else homes, tree)
    heads = [(code, scope, at) for code in codes for at, scope in _heads(code, word)]
    found = [excerpt(place, scope) for code, scope, at in heads if (place := definition(code, scope, at))]
    return found if len(found) <= _MOST_GUESSES else []


def in_other_version(origin: Place, whole: Place, other: Code | None) -> Excerpt | None:
    """What another version of the file has for `whole`, which is the definition or the surroundings of `origin`."""
    if not other:
        return None
    if not origin.scope:
        return excerpt(counterpart(whole, other)[1])
    found = definition(other, origin.scope, counterpart(origin, other)[1].start)
    return excerpt(found, origin.scope) if found else None


def heirs(origin: Place, trees: Trees) -> list[Excerpt]:
    """The definitions, in any file, that have gained lines which the surroundings of a change have lost."""
    near, home = surroundings(origin), code_at(trees.new, origin.code.path)
    own = (origin.code.keys[at] for at in range(near.start, near.end) if _is_in(origin.code, at, origin.scope))
    keys = {key for key in own if is_telling(key) and not is_import(key)}
    keys = {key for key in keys if not (home and home.places_of(key, origin.scope))}
    lines = {key.strip() for key in keys}
    votes: Counter[tuple[Code, Keys]] = Counter()
    for code in trees.holding(trees.new, origin.code.path, lambda other: len(lines.intersection(other)) > 1):
        before = code_at(trees.old, code.path)
        for key in sorted(keys):
            scopes = sorted({code.enclosure(at).scope for at in code.index.positions.get(key, ())})
            votes.update((code, x) for x in scopes if not (before and before.places_of(key, x)))
    least = max(2, len(keys) / 3, max(votes.values(), default=0) / 2)
    best = [heir for heir, count in votes.most_common(_MOST_GUESSES) if count >= least]
    inner = [(code, scope) for code, scope in best if code is not home or scope != origin.scope[: len(scope)]]
    return [excerpt(place, scope) for code, scope in inner if (place := definition(code, scope))]


def _is_in(code: Code, at: int, scope: Keys) -> bool:
    return code.enclosure(at).scope[: len(scope)] == scope


def _heads(code: Code, name: bytes) -> Iterator[tuple[int, Keys]]:
    """Each key that opens a definition of this name, with the definition's scope."""
    for at, key in enumerate(code.keys):
        if name in key and (named := code.language.definition.match(key)) and named[named.lastindex or 0] == name:
            scope = code.enclosure(at).scope
            yield at, scope if scope[-1:] == (name,) else (*scope, name)
