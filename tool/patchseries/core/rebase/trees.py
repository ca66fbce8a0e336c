"""The two trees of a rebase. Digests tell which files differ, so only those are ever searched."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from patchseries.core.paths import is_metadata
from patchseries.core.rebase.code import Code, code_of
from patchseries.core.tree import Patched

_C_SUFFIXES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inc", ".inl")


def code_at(tree: Patched, path: str) -> Code | None:
    file = tree.get(path)
    return code_of(path, file.data) if file else None


class Trees:
    def __init__(self, old: Patched, new: Patched) -> None:
        self.old, self.new = old, new

    @cached_property
    def _differing(self) -> list[str]:
        return sorted({path for path, _ in self.old.entries.items() ^ self.new.entries.items()})

    def added(self, like: str) -> list[str]:
        return [path for path in _of_language(like, self._differing) if path not in self.old.entries]

    def holding(self, tree: Patched, like: str, test: Callable[[bytes], bool], *, anywhere: bool = False) -> list[Code]:
        """The files in the language of `like` that pass `test`: those that differ, unless `anywhere`."""
        paths = _of_language(like, sorted(tree.entries) if anywhere else self._differing)
        tree.load(paths)
        files = ((path, tree.get(path)) for path in paths)
        return [code_of(path, file.data) for path, file in files if file and test(file.data)]


def _of_language(like: str, paths: list[str]) -> list[str]:
    name = like.rpartition("/")[2]
    suffixes = _C_SUFFIXES if name.endswith(_C_SUFFIXES) else name[max(name.rfind("."), 0) :]
    return [path for path in paths if path.endswith(suffixes) and not is_metadata(path)]
