"""The two trees of a rebase. Digests tell which files differ, so only those are searched."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from patchseries.core.patch.model import File
from patchseries.core.rebase.code import Code, code_of
from patchseries.core.trees.paths import is_metadata
from patchseries.core.trees.tree import Patched, differing_paths

_C_SUFFIXES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc", ".inl")


def code_at(tree: Patched, path: str) -> Code | None:
    file = tree.get(path)
    return code_of(path, file.data) if file else None


class Trees:
    def __init__(self, old: Patched, new: Patched) -> None:
        self.old, self.new = old, new

    @cached_property
    def _differing(self) -> list[str]:
        return differing_paths(self.old.entries, self.new.entries)

    def added(self, like: str) -> list[str]:
        return [path for path in _of_language(like, self._differing) if path not in self.old.entries]

    def holding(self, tree: Patched, like: str, test: Callable[[bytes], bool]) -> list[Code]:
        """The differing files in the language of `like` that pass `test`."""
        paths = _of_language(like, self._differing)
        tree.load(paths)
        files = ((path, tree.get(path)) for path in paths)
        return [code_of(path, file.data) for path, file in files if file and test(file.data)]

    def count_in_new(self, block: list[bytes]) -> int:
        """In every file of any language, since a generator may hold a copy. None is kept in memory."""
        longest, counts = max(block, key=len).strip(), []

        def count(path: str, file: File | None) -> None:
            if file and longest in file.data:
                counts.append(len(Code(path, file.data).find(block)))

        pristine, changes = self.new.pristine, self.new.changes
        pristine.stream([path for path in pristine.entries if path not in changes and not is_metadata(path)], count)
        for path, file in changes.items():
            count(path, file)
        return sum(counts)


def _of_language(like: str, paths: list[str]) -> list[str]:
    name = like.rpartition("/")[2]
    suffixes = _C_SUFFIXES if name.endswith(_C_SUFFIXES) else name[max(name.rfind("."), 0) :]
    return [path for path in paths if path.endswith(suffixes) and not is_metadata(path)]
