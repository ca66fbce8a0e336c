"""The rebase's earlier results, kept in the cache folder."""

from __future__ import annotations

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import patchseries
from patchseries.model.patch.values import sha256
from patchseries.rebase.carry_cache import CarryCache
from patchseries.repo.workspace import Workspace


def carry_cache(workspace: Workspace) -> CarryCache:
    return CarryCache(workspace.access.cache, _engine_digest())


@cache
def _engine_digest() -> str:
    """A digest of the rebase's code, so that results of other code are not reused.

    The version number is not enough: an install from git changes without it.
    """
    sources = sorted(Path(patchseries.__file__).parent.rglob("*.py"))
    grammar = find_spec("tree_sitter_python")
    installed_at = Path(grammar.origin).stat().st_mtime_ns if grammar and grammar.origin else 0
    return sha256(b"".join([*map(Path.read_bytes, sources), b"%d" % installed_at]))
