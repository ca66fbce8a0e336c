"""Change several files all together or not at all, even if the process is killed.

New content is staged beside its target. Until the journal is renamed to its committed name,
`recover` throws the staged files away; from then on it finishes moving them into place. Files are
always replaced by rename, never written in place, so their other hard links keep the old content.

Just before it commits, a transaction looks again at what it is about to replace, and at whatever
else it was asked to `watch`. If any of that has changed, it commits nothing.

Standard library only: the exported pyz includes this module.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from patchseries.errors import SeriesError, abridged
from patchseries.reporter import Reporter

_STAGING = ".series-staging"
_COMMITTED = ".series-committed"
_STAGED_PREFIX = ".series-new-"


class _Step(NamedTuple):
    target: str
    staged: str | None
    """None deletes the target."""
    replaces: str | None
    """The digest of the file that was there."""
    keep: str | None = None
    """After a deletion, folders that became empty are removed, up to but not including this one."""


class Transaction:
    """Use as a context manager, under `locked`. It commits unless the block raises."""

    def __init__(self, home: str, job: str = "") -> None:
        """`job` is what `recover` gives back if it has to finish this."""
        self._home, self._job = home, job
        self._steps: dict[str, _Step] = {}
        self._staged_count = 0
        self._staging_folders: set[str] = set()
        self._signatures: dict[str, tuple[int, ...] | None] = {}
        self._watchers: list[Callable[[], list[str]]] = [self._changed_targets]

    def __enter__(self) -> Transaction:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None and self._steps:
                steps = sorted(self._steps.values(), key=lambda step: step.staged is not None)
                self._log({"job": self._job, "steps": steps})
                self._require_unchanged()
                os.replace(os.path.join(self._home, _STAGING), os.path.join(self._home, _COMMITTED))
                _finish(self._home, steps)
        finally:
            _discard(self._home)

    def watch(self, changed: Callable[[], list[str]]) -> None:
        """`changed` is called just before the commit, and names the files that are no longer as they were read."""
        self._watchers.append(changed)

    def write(
        self,
        path: str,
        data: bytes,
        *,
        mode: int | None = None,
        executable: bool | None = None,
        durable: bool = False,
    ) -> None:
        """Stage new content for `path`. The file keeps its owner, and its mode unless told otherwise."""
        staged = self._stage(path)
        try:
            with open(staged, "xb") as stream:
                stream.write(data)
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            like = os.stat(path if os.path.isfile(path) else staged)
            mode = like.st_mode & 0o7777 if mode is None else mode
            if executable is not None and executable != bool(mode & 0o100):
                mode = mode | (mode & 0o444) >> 2 if executable else mode & ~0o111
            with suppress(OSError):  # only root may give a file away
                os.chown(staged, like.st_uid, like.st_gid)
            os.chmod(staged, mode)
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None

    def folder(self, path: str) -> str:
        """An empty folder to fill, which becomes `path`. Nothing may stand there yet."""
        staged = self._stage(path)
        os.mkdir(staged)
        return staged

    def link(self, path: str, target: str) -> None:
        """Make `path` a symlink to `target`."""
        os.symlink(target, self._stage(path))

    def delete(self, path: str, *, keep: str | None = None) -> None:
        """Stage a deletion. With `keep`, folders below that one are removed too if they become empty."""
        if not os.path.lexists(path):
            return
        if not os.access(os.path.dirname(path), os.W_OK):
            raise PermissionError(13, os.strerror(13), path)
        self._add(path, None, keep and self._relative(keep))

    def _require_unchanged(self) -> None:
        if paths := sorted({path for changed in self._watchers for path in changed()}):
            raise SeriesError(
                "files changed while this command ran",
                details=[*abridged(paths), "the command itself changed nothing"],
                hint="run it again",
                code="changed-meanwhile",
            )

    def _changed_targets(self) -> list[str]:
        """The targets that changed since they were staged. Bytecode is left out: any running Python may write it."""
        changed = (path for path, seen in self._signatures.items() if _signature(path) != seen)
        return [self._relative(path) for path in changed if not path.endswith(".pyc")]

    def _stage(self, path: str) -> str:
        folder = os.path.dirname(path)
        while not os.path.isdir(folder):
            folder = os.path.dirname(folder)
        if folder not in self._staging_folders:
            self._staging_folders.add(folder)
            self._log(self._relative(folder))
        self._staged_count += 1
        staged = os.path.join(folder, f"{_STAGED_PREFIX}{os.getpid()}-{self._staged_count}")
        self._add(path, self._relative(staged), None)
        return staged

    def _add(self, path: str, staged: str | None, keep: str | None) -> None:
        self._signatures.setdefault(path, _signature(path))
        self._steps[path] = _Step(self._relative(path), staged, digest_at(path), keep)

    def _relative(self, path: str) -> str:
        return os.path.relpath(path, self._home)

    def _log(self, entry: object) -> None:
        with open(os.path.join(self._home, _STAGING), "a", encoding="ascii") as journal:
            journal.write(json.dumps(entry) + "\n")


@contextmanager
def locked(folder: str, reporter: Reporter, *, shared: bool = False) -> Iterator[None]:
    """Locks the folder itself, so that a command which only reads leaves no file behind."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        except BlockingIOError:
            reporter.note(f"waiting for another series command in {folder}")
            fcntl.flock(descriptor, kind)
        with reporter.working("working"):  # nearly all that a command does is done under a lock
            yield
    finally:
        os.close(descriptor)


@contextmanager
def holding(path: str) -> Iterator[None]:
    """Let `is_held` tell other commands that the owner of this file is alive."""
    with open(path, "rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        yield


def is_held(path: str) -> bool:
    try:
        with suppress(FileNotFoundError), open(path, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def is_interrupted(home: str) -> bool:
    return any(os.path.exists(os.path.join(home, name)) for name in (_STAGING, _COMMITTED))


def recover(home: str, reporter: Reporter, *, confined: bool = False) -> str | None:
    """Finish or undo an interrupted transaction; gives the job of one that was finished.

    `confined` is for a home that others write, such as a cloned repository.
    """
    _discard(home, confined)
    journal = read_file(os.path.join(home, _COMMITTED))
    if journal is None:
        return None
    try:
        committed = json.loads(journal.splitlines()[-1])
        job, steps = str(committed["job"]), [_Step(*step) for step in committed["steps"]]
        if confined and not all(map(_is_confined, steps)):
            raise ValueError
    except (ValueError, TypeError, LookupError):
        raise SeriesError(f"{os.path.join(home, _COMMITTED)} is not a valid journal", hint="delete it") from None
    for step in steps:
        target = _absolute(home, step.target)
        pending = step.staged is None or os.path.lexists(_absolute(home, step.staged))
        if pending and digest_at(target) not in (step.replaces, None) and not target.endswith(".pyc"):
            os.replace(target, f"{target}.orig")
            reporter.warn(f"{target} was edited after a command was interrupted; that edit is in {target}.orig")
    _finish(home, steps)
    reporter.note("finished the work of an interrupted command")
    return job


def read_file(path: str) -> bytes | None:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except (FileNotFoundError, NotADirectoryError):
        return None


def digest_at(path: str) -> str | None:
    """The SHA-256 of a regular file of any size; None if there is none."""
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        while block := stream.read(1 << 18):
            digest.update(block)
    return digest.hexdigest()


def _signature(path: str) -> tuple[int, ...] | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode


def _is_confined(step: _Step) -> bool:
    """Outside its home, as behind a symlink, a journal may only move a staged file that already lies there."""
    if not any(_escapes(path) for path in step[:2] if path):
        return True
    folder, name = os.path.split(step.staged or "")
    return folder == os.path.dirname(step.target) and name.startswith(_STAGED_PREFIX)


def _escapes(path: str) -> bool:
    return os.path.isabs(path) or ".." in path.split("/")


def _absolute(home: str, path: str) -> str:
    return os.path.normpath(os.path.join(home, path))


def _finish(home: str, steps: list[_Step]) -> None:
    """Carry out the steps of a committed transaction. It is safe to repeat after a kill."""
    for step in steps:
        target = _absolute(home, step.target)
        if step.staged is None:
            if os.path.islink(target) or os.path.isfile(target):
                os.unlink(target)
            with suppress(OSError):
                while step.keep and (target := os.path.dirname(target)) != _absolute(home, step.keep):
                    if os.path.exists(target):
                        os.rmdir(target)
        elif os.path.lexists(staged := _absolute(home, step.staged)):
            _make_folder(os.path.dirname(target))
            os.replace(staged, target)
    os.unlink(os.path.join(home, _COMMITTED))


def _make_folder(path: str) -> None:
    """Each new folder gets its parent's mode and owner, whatever the umask: who could read there can read it."""
    if os.path.isdir(path):
        return
    _make_folder(parent := os.path.dirname(path))
    like = os.stat(parent)
    umask = os.umask(0)  # made with its mode, so that a kill cannot leave it closed
    try:
        os.mkdir(path, like.st_mode & 0o7777)
    finally:
        os.umask(umask)
    with suppress(OSError):  # only root may give a folder away
        os.chown(path, like.st_uid, like.st_gid)


def _discard(home: str, confined: bool = False) -> None:
    """Remove the staged files of a transaction that did not commit."""
    journal = read_file(os.path.join(home, _STAGING))
    if journal is None:
        return
    import shutil

    for line in journal.splitlines():
        with suppress(ValueError, FileNotFoundError):  # the last line may be cut short
            if isinstance(folder := json.loads(line), str) and not (confined and _escapes(folder)):
                for entry in list(os.scandir(_absolute(home, folder))):
                    if entry.name.startswith(_STAGED_PREFIX):
                        (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    os.unlink(os.path.join(home, _STAGING))
