"""Everything that needs git. Objects are read as stored, so no configuration or attribute can alter them."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from patchseries.errors import SeriesError
from patchseries.model.patch.values import to_text
from patchseries.reporter import Reporter
from patchseries.upstream.network.urls import redacted

if TYPE_CHECKING:
    from git import Git

_SYMLINK = "120000"
_MOST_LINKS = 8


class Blob(NamedTuple):
    path: str
    mode: str
    name: str
    size: int


@contextmanager
def git_in(folder: Path, failure: str, hint: str) -> Iterator[Git]:
    """Git in that folder. A run that fails becomes an error with this message and hint."""
    try:
        import git
    except ImportError:
        raise SeriesError("this needs git, which was not found", hint="install git and put it on PATH") from None
    client = git.Git(folder)
    try:
        yield client
    except git.GitCommandError as error:
        said = str(error.stderr).strip().removeprefix("stderr: '").removesuffix("'")
        raise SeriesError(redacted(failure), details=redacted(said).splitlines(), hint=hint) from None
    finally:
        client.clear_cache()


def _blobs(client: Git, commit: str, paths: Sequence[str] = ()) -> list[Blob]:
    """Paths are relative to the client's folder."""
    listing = to_text(client.ls_tree("-r", "-l", "-z", commit, "--", *paths, stdout_as_string=False))
    rows = [(row.partition("\t")[2], *row.partition("\t")[0].split()) for row in listing.split("\0") if row]
    return [Blob(path, mode, name, int(size)) for path, mode, kind, name, size in rows if kind == "blob"]


def read_revision(folder: Path, revision: str, paths: Sequence[str]) -> dict[str, bytes]:
    """The files under `paths` in `folder`, as a revision of the repository around it has them."""
    hint = "name a commit, branch or tag of the git repository that holds this folder"
    with git_in(folder, f"cannot read the revision {revision}", hint) as client:
        commit = client.rev_parse("--verify", "--end-of-options", f"{revision}^{{commit}}")
        files: dict[str, bytes] = {}
        for blob in _blobs(client, commit, paths):
            files |= _followed(client, commit, blob, blob.path)
        return files


def _followed(client: Git, commit: str, blob: Blob, path: str, depth: int = 0) -> dict[str, bytes]:
    """The blob's content under `path`; for a symlink, whatever the commit has behind it."""
    from git import GitCommandError

    data: bytes = client.get_object_data(blob.name)[3]
    if blob.mode != _SYMLINK:
        return {path: data}
    target = posixpath.normpath(posixpath.join(posixpath.dirname(blob.path), to_text(data)))
    files: dict[str, bytes] = {}
    with suppress(GitCommandError):  # the link leaves the repository
        for inner in _blobs(client, commit, [target]) if depth < _MOST_LINKS else ():
            files |= _followed(client, commit, inner, path + inner.path.removeprefix(target), depth + 1)
    return files


@contextmanager
def shallow_commit(
    scratch: Path, url: str, revision: str, reporter: Reporter
) -> Iterator[tuple[str, list[Blob], Callable[[str], bytes]]]:
    """Fetch one commit; gives its name, its files, and a way to read one by its blob's name."""
    hint = "check the URL and your access; name a branch, a tag, or a commit by all of its 40 digits"
    with git_in(scratch, f"cannot fetch {revision} from {url}", hint) as client:
        client.update_environment(GIT_DIR=str(scratch))  # a hook's environment names the user's repository
        client.init("--quiet", "--bare", "--template=")
        if not url.startswith("file:"):
            reporter.note(f"fetching {revision} from {redacted(url)}")
        with reporter.working(None):  # git may ask for a password
            client.fetch("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, revision)
        commit = client.rev_parse("FETCH_HEAD^{commit}")
        yield commit, _blobs(client, commit), lambda name: client.get_object_data(name)[3]
