"""Pinned trees in one zip file, for a teammate's cache. Nothing in it is trusted: the pins still check it all."""

from __future__ import annotations

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from patchseries.disk.output import replacing
from patchseries.errors import SeriesError
from patchseries.model.patch.values import sha256
from patchseries.upstream.access import Access, check_limits
from patchseries.upstream.cached_tree import CachedTree

_MEMBER = re.compile(r"blobs/([0-9a-f]{64})|notes/(wheel-[0-9a-f]{64})")


def save_trees(access: Access, trees: Iterable[CachedTree], path: Path) -> None:
    """Write the trees to a zip file at `path`. All of their files must be in the cache already."""
    blobs: set[str] = set()
    notes: set[str] = set()
    for tree in trees:
        own_blobs, own_notes = tree.cache_keys()
        blobs |= {*own_blobs, *(entry.digest for entry in tree.entries.values())}
        notes.update(own_notes)
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for digest in sorted(blobs):
            archive.writestr(zipfile.ZipInfo(f"blobs/{digest}"), access.cache.get(digest) or b"", zipfile.ZIP_DEFLATED)
        for name in sorted(notes):
            text = json.dumps(access.cache.get_note(name))
            archive.writestr(zipfile.ZipInfo(f"notes/{name}"), text, zipfile.ZIP_DEFLATED)


def restore_trees(access: Access, path: Path) -> set[str]:
    """Put a saved file's content in the cache, and give the digests of its blobs."""
    try:
        with zipfile.ZipFile(path) as archive, access.cache.batch() as put:
            check_limits(str(path), [member.file_size for member in archive.infolist()])
            return {_restore(access, put, name, archive.read(name)) for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, NotImplementedError, RuntimeError):
        raise SeriesError(
            f"{path} is damaged, or was not made by `series vendor --save`", hint="ask for that file again"
        ) from None


def _restore(access: Access, put: Callable[[bytes], str], name: str, data: bytes) -> str:
    found = _MEMBER.fullmatch(name)
    if not found or found[1] not in (None, sha256(data)):
        raise ValueError
    if found[2]:
        access.cache.put_note(found[2], json.loads(data))
        return ""
    return put(data)
