"""The two trees of a rebase, and searches in them. Digests tell which files differ, so only those are searched."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cached_property, lru_cache

from patchseries.languages.known import language_of
from patchseries.languages.python.language import PYTHON
from patchseries.model.patch.values import Changes
from patchseries.model.paths import is_metadata
from patchseries.model.tree import Patched, Tree, differing_paths
from patchseries.rebase.code import Code, code_of

LineTest = Callable[[Collection[bytes]], bool]
"""Judges a file by the set of its lines, each without the white space around it."""


def code_at(tree: Patched, path: str) -> Code | None:
    file = tree.get(path)
    return code_of(path, file.data) if file else None


def _line_set(data: bytes) -> frozenset[bytes]:
    return frozenset(map(bytes.strip, data.split(b"\n")))


class _Index:
    """What is known of two releases. It is built as it is asked for, and serves every patch that moves between them."""

    def __init__(self, old: Tree, new: Tree) -> None:
        self.differing = [path for path in differing_paths(old.entries, new.entries) if not is_metadata(path)]
        self._lines: dict[tuple[Tree, tuple[str, ...]], dict[str, frozenset[bytes]]] = {}

    def line_sets(self, tree: Tree, suffixes: tuple[str, ...]) -> dict[str, frozenset[bytes]]:
        """The lines of each differing file of one language."""
        if (tree, suffixes) not in self._lines:
            paths = [path for path in self.differing if path.endswith(suffixes) and path in tree.entries]
            sets: dict[str, frozenset[bytes]] = {}
            # Each file is indexed as it arrives, while others are still being fetched and inflated.
            tree.stream(paths, lambda path, file: sets.update({path: _line_set(file.data)}))
            self._lines[tree, suffixes] = sets
        return self._lines[tree, suffixes]


_index_of = lru_cache(maxsize=2)(_Index)
_patched_line_set = lru_cache(maxsize=256)(_line_set)


def forget_indexes() -> None:
    """Free their memory. A later search builds them again."""
    _index_of.cache_clear()
    _patched_line_set.cache_clear()


class Trees:
    """`own` is what the patch that is being carried makes of the old tree."""

    def __init__(self, old: Patched, new: Patched, own: Changes | None = None) -> None:
        self.old, self.new, self._own = old, new, own or {}

    @cached_property
    def _index(self) -> _Index:
        return _index_of(self.old.pristine, self.new.pristine)

    @cached_property
    def _patched_paths(self) -> dict[str, bool]:
        """The files that earlier patches changed in either tree, and whether the two trees differ in them."""
        return {path: self.old.get(path) != self.new.get(path) for path in {*self.old.changes, *self.new.changes}}

    def added(self, like: str) -> list[str]:
        """The files in the language of `like` that only the new tree has."""
        paths = sorted({*self._index.differing, *self._patched_paths})
        old, new = self.old.entries, self.new.entries
        return [path for path in paths if path.endswith(language_of(like).suffixes) and path in new and path not in old]

    def holding(self, tree: Patched, like: str, test: LineTest) -> list[Code]:
        """The differing files in the language of `like` that pass `test`."""
        suffixes, patched = language_of(like).suffixes, self._patched_paths
        sets = self._index.line_sets(tree.pristine, suffixes)
        paths = [path for path, lines in sets.items() if path not in patched and test(lines)]
        for path in (path for path, differs in patched.items() if differs and path.endswith(suffixes)):
            paths += [path] if (file := tree.get(path)) and test(_patched_line_set(file.data)) else []
        return [code for path in sorted(paths) if (code := code_at(tree, path))]

    def python_containing(self, text: bytes) -> list[bytes]:
        """The content of each Python file, of the new tree or of the patch, in which `text` stands."""
        paths = [path for path in self.new.entries if path.endswith(PYTHON.suffixes)]
        self.new.load(paths)
        own = (file for path, file in self._own.items() if path.endswith(PYTHON.suffixes))
        files = [*map(self.new.get, paths), *own]
        return [file.data for file in files if file and text in file.data]
