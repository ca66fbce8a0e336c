"""Carry a patch, unless the result cache knows how that ends."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from patchseries.disk.cache import Cache
from patchseries.disk.result_cache import References, remembered
from patchseries.model.patch.values import File, Patch, sha256
from patchseries.model.tree import Patched, Tree
from patchseries.rebase.carry import Carried, carry, is_untouched
from patchseries.rebase.code import Code, code_of
from patchseries.rebase.redirects import Redirect


def remembered_carry(cache: Cache, patch: Patch, old: Patched, new: Patched, redirects: Sequence[Redirect]) -> Carried:
    """What `carry` gives."""
    redirects = [redirect for redirect in redirects if redirect.old in patch.paths]
    if not redirects and is_untouched(patch, old, new):
        return carry(patch, old, new)
    inputs = ["carried", patch, redirects, _identity(old), _identity(new)]
    files = _FilesByPath(old, new)
    carried = remembered(cache, inputs, lambda: carry(patch, old, new, redirects)._replace(changes={}), files)
    return carried._replace(changes=new.attempt(carried.patch).changes) if carried.patch else carried


class _FilesByPath(References):
    """A result names a file of either tree by its path. Any other text goes with it."""

    def __init__(self, *trees: Patched) -> None:
        self._trees = trees

    def name_of(self, value: object) -> tuple[str, int | bytes] | None:
        if not isinstance(value, Code):
            return None
        homes = (i for i, tree in enumerate(self._trees) if (file := tree.get(value.path)) and file.data == value.data)
        return value.path, next(homes, value.data)

    def named(self, name: tuple[str, int | bytes]) -> Code:
        path, home = name
        return code_of(path, home if isinstance(home, bytes) else (self._trees[home].get(path) or File(b"")).data)


def _identity(tree: Patched) -> list[object]:
    return [_tree_digest(tree.pristine), [(path, file and _file_digest(file)) for path, file in tree.changes.items()]]


@lru_cache(maxsize=4)
def _tree_digest(tree: Tree) -> str:
    return sha256(repr(sorted((path, *entry) for path, entry in tree.entries.items())).encode())


@lru_cache(maxsize=4096)
def _file_digest(file: File) -> str:
    return sha256(file.data) + "x" * file.executable
