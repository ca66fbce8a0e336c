"""`series init`: start a repository."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from patchseries.disk.transaction import Transaction, locked, recover
from patchseries.errors import SeriesError
from patchseries.model.pins import FORMAT, PINS_FILE
from patchseries.repo.repository import Repository
from patchseries.reporter import Reporter

# Without -text, git's autocrlf would change the bytes that a patch must match.
_GIT_LINES = {".gitignore": b"/vendor/", ".gitattributes": b"patches/** -text -whitespace"}


@dataclass(frozen=True)
class NewRepository:
    """The absolute path of the repository that `init` started. `Workspace` takes it as it is."""

    root: str

    def __fspath__(self) -> str:
        return self.root


def init(folder: str | os.PathLike[str] = ".", reporter: Reporter | None = None) -> NewRepository:
    """Start a repository in `folder`, which need not exist yet."""
    root, reporter = Path(folder).resolve(), reporter or Reporter()
    root.mkdir(parents=True, exist_ok=True)
    repo = Repository(root)
    with locked(str(root), reporter), Transaction(str(root)) as transaction:
        if recover(str(root), reporter, confined=True) is None and repo.read(PINS_FILE) is not None:
            raise SeriesError(
                f"{root} is a repository already", hint="add a pin with `series pin add SOURCE`", code="name-taken"
            )
        repo.write(PINS_FILE, repo.read(PINS_FILE) or b"format = %d\n" % FORMAT)
        for name, line in _GIT_LINES.items():
            repo.ensure_line(name, line)
        for name in ("series", "patches"):
            (root / name).mkdir(exist_ok=True)
        repo.save(transaction)
    return NewRepository(str(root))
