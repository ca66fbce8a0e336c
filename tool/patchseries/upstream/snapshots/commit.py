"""One git commit. Its tree is the whole checkout, with `#subdirectory=` lifted to the top."""

from __future__ import annotations

import re

from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import import_names
from patchseries.model.paths import checked_path
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access, source_paths
from patchseries.upstream.network.git import shallow_commit
from patchseries.upstream.network.urls import redacted, without_credentials
from patchseries.upstream.snapshots.layout import UNKNOWN_VERSION, version_in
from patchseries.upstream.snapshots.snapshot import Snapshot, warn_of_links
from patchseries.upstream.spelling import Source

_SPELLING = re.compile(r"git\+((?:https?|ssh|git|file)://[^/]*/[^@]*)(?:@([^-].*))?")
_SYMLINK = "120000"


def read_commit(access: Access, source: Source, pinned: str | None) -> Snapshot:
    """Fetch the commit without its history, and put its source files in the cache."""
    spelled = _SPELLING.fullmatch(source.url)
    if not spelled:
        raise SeriesError(
            f"{redacted(source.url)} is not a git source",
            hint="spell it git+https://HOST/PATH@REV; ssh, git and file URLs work too",
            code="bad-source",
        )
    url, revision = spelled[1], spelled[2] or "HEAD"
    if not url.startswith("file:"):
        access.require_network(redacted(source.url))
    subdirectory = source.options.get("subdirectory", "").strip("/")
    prefix = f"{checked_path(subdirectory, '#subdirectory')}/" if subdirectory else ""
    with (
        access.cache.scratch() as scratch,
        shallow_commit(scratch, url, revision, access.reporter) as (commit, blobs, content),
    ):
        if not any(blob.path.startswith(prefix) for blob in blobs):
            raise SeriesError(f"the commit {commit} has no folder {subdirectory}", hint="correct #subdirectory=")
        if pinned is None:
            warn_of_links(access, (blob.path for blob in blobs if blob.mode == _SYMLINK), source)
        regular = {blob.path: blob for blob in blobs if blob.mode != _SYMLINK}
        files = [regular[path] for path in source_paths(redacted(url), {x.path: x.size for x in regular.values()})]
        lifted = {blob.path.removeprefix(prefix): blob for blob in files if blob.path.startswith(prefix)}
        taken = {path.partition("/")[0] for path in lifted}
        tree = {x.path: x for x in files if not x.path.startswith(prefix) and x.path.partition("/")[0] not in taken}
        tree |= lifted
        with access.cache.batch() as put:
            entries = {path: Entry(put(content(x.name)), x.mode == "100755") for path, x in tree.items()}
        own = ("", *import_names(source.name))
        version = version_in({path: x.name for path, x in lifted.items() if path.rpartition("/")[0] in own}, content)
    if version == UNKNOWN_VERSION:
        tagged = re.fullmatch(r"v?(\d+(\.\d+)+[\w.]*)", revision)
        version = tagged[1] if tagged else f"0+g{commit[:9]}"
    return Snapshot(source._replace(url=f"git+{without_credentials(url)}@{commit}"), version, entries)
