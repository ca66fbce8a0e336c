"""Everything that needs git. Objects are read as stored, so no configuration or attribute can alter them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from patchseries.core.model import to_text
from patchseries.errors import SeriesError
from patchseries.outside.urls import redacted

if TYPE_CHECKING:
    from git import Git


class Blob(NamedTuple):
    path: str
    mode: str
    name: str
    size: int


@contextmanager
def _git(folder: Path, failure: str, hint: str) -> Iterator[Git]:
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
    with _git(folder, f"cannot read the revision {revision}", hint) as client:
        commit = client.rev_parse("--verify", "--end-of-options", f"{revision}^{{commit}}")
        return {blob.path: client.get_object_data(blob.name)[3] for blob in _blobs(client, commit, paths)}
