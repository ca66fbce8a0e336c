"""What a commit, a folder or a container image held. Such a source is read whole."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple

from patchseries.errors import abridged
from patchseries.model.patch.values import sha256
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access
from patchseries.upstream.spelling import Source


class Snapshot(NamedTuple):
    """The content of its entries is in the cache."""

    source: Source
    """With a tag or branch replaced by a digest or hash, so that reading it again gives the same."""
    version: str
    entries: dict[str, Entry]
    installed_in: str | None = None
    """The folder in the source that the paths are relative to."""

    @property
    def listing(self) -> bytes:
        return json.dumps(self.entries, sort_keys=True, separators=(",", ":")).encode()

    @property
    def digest(self) -> str:
        """What a pin records as its `tree`."""
        return sha256(self.listing)


def warn_of_links(access: Access, links: Iterable[str], source: Source) -> None:
    """Say which symlinks were left out of the tree, and so cannot be patched."""
    if paths := sorted(links):
        access.reporter.warn(f"{source.name}: symlinks are left out: {', '.join(abridged(paths, 3))}")
