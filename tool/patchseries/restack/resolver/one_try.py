"""One try of a resolver: record what it could spoil, and put that back, also after a kill."""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import NamedTuple

from patchseries.disk.shell import kill_marked
from patchseries.disk.transaction import holding, is_held, read_file
from patchseries.errors import ConflictWaits, SeriesError, abridged
from patchseries.model.patch.values import Changes, File, sha256, to_bytes, to_text
from patchseries.model.paths import is_backup, is_stray
from patchseries.model.pins import PINS_FILE
from patchseries.model.tree import differing_paths
from patchseries.repo.workspace import RESOLVER_TRY, Workspace
from patchseries.restack.waiting.answers_file import answers_path
from patchseries.restack.waiting.state import dump_files, load_files
from patchseries.restack.waiting.stop import stack_below, waiting_stop
from patchseries.vendor_folder.fill import stream_files
from patchseries.vendor_folder.folder import STATE_FOLDER, VendorFolder

_TRIES = f"{STATE_FOLDER}/tries"


class Try(NamedTuple):
    """How things stood when it began. Paths start from the repository's root."""

    aside: str
    """The folder for its output and, if it is undone, for the files as it left them."""
    protected: dict[str, list[str]]
    """By path, the content of each file that it must not change, and the target if that is a symlink."""
    edits: Changes
    """The vendor folder's markers, and any work that was done on them."""
    answers: str
    """The file of remembered answers, where a line could accept a finding."""

    def mark(self, workspace: Workspace) -> str:
        """The name of a variable that only this try's processes have."""
        return f"SERIES_TRY_{sha256(to_bytes(str(workspace.root / self.aside)))[:16]}"

    def dump(self, workspace: Workspace) -> bytes:
        return json.dumps([_seal(workspace), self.aside, self.protected, dump_files(self.edits), self.answers]).encode()


@contextmanager
def trying(workspace: Workspace) -> Iterator[Try]:
    """Begin a try at the waiting conflict. The block takes it by deleting `RESOLVER_TRY`; an error undoes it."""
    record = workspace.root / RESOLVER_TRY
    with workspace.writing(during_move=True) as transaction:
        require_no_try(workspace)
        image, name = waiting_stop(workspace)[0].waits_at
        aside = next(path for n in count(1) if not (workspace.root / (path := f"{_TRIES}/{name}/{n}")).exists())
        answers, edits = answers_path(workspace), VendorFolder(workspace.root, image).read_edits()
        begun = Try(aside, _protected_files(workspace, answers), edits, answers)
        transaction.write(str(record), begun.dump(workspace), durable=True)
    with holding(str(record)):
        try:
            (workspace.root / aside).mkdir(parents=True)
            yield begun
        except BaseException:
            with workspace.writing(during_move=True, undoing=True):  # finishes a commit that Ctrl-C has cut short
                is_taken = not record.exists()
            if not is_taken:
                _undo(workspace, begun)
                workspace.reporter.note(f"the try is undone, and kept in {aside}")
            raise


@contextmanager
def watching_the_rest(workspace: Workspace, folder: str, begun: Try, changed: set[str]) -> Iterator[None]:
    """Add to `changed` the files of the repository that change in the block, and that are neither taken nor undone.

    They are left as they are, since a person may be at work on another image or a Dockerfile meanwhile.
    """
    before = set(_stamps(workspace))
    try:
        yield
    finally:
        would_skip = VendorFolder(workspace.root, folder.removeprefix("vendor/")).would_skip
        for path in {path for path, _ in before.symmetric_difference(_stamps(workspace))} - {begun.answers}:
            inner = path.removeprefix(f"{folder}/")
            if not (is_stray(path) or _is_protected(path)) and (inner == path or would_skip(inner)):
                changed.add(path)


def _stamps(workspace: Workspace) -> Iterator[tuple[str, int]]:
    """Each file with the time of its last change, but for git's own and the tool's."""
    for top, folders, names in os.walk(workspace.root):
        above = f"{os.path.relpath(top, workspace.root)}/".removeprefix("./")
        folders[:] = [name for name in folders if name != ".git" and above + name != STATE_FOLDER]
        for name in names:
            with suppress(OSError):  # it has just gone
                yield above + name, os.lstat(f"{top}/{name}").st_ctime_ns


def require_no_try(workspace: Workspace) -> None:
    """Refuse while a resolver is at work, so that it cannot accept a finding, skip its patch or end the move."""
    if is_held(str(workspace.root / RESOLVER_TRY)):
        raise ConflictWaits(
            "a resolver is at work on the waiting move",
            hint="a resolver only edits the vendor folder and exits with status 0; to take over, stop it with Ctrl-C",
        )


def undo_killed_try(workspace: Workspace) -> bool:
    """Undo a try whose command was killed, and say whether there was one. Refuses while a try goes on."""
    require_no_try(workspace)
    if (saved := read_file(str(workspace.root / RESOLVER_TRY))) is None:
        return False
    try:
        seal, aside, protected, edits, answers = json.loads(saved)
        begun = Try(aside, protected, load_files(edits), answers)
        if seal != _seal(workspace):
            raise ValueError
    except (ValueError, TypeError, AttributeError):
        hint = "delete it, check `git status`, and run `series refresh --abort`"
        raise SeriesError(f"{RESOLVER_TRY} is damaged, or was not written in this checkout", hint=hint) from None
    kill_marked(begun.mark(workspace))  # one that is slow to end must not write after the undoing
    changed = ", ".join(abridged(_undo(workspace, begun))) or "nothing"
    workspace.reporter.warn(f"undid a resolver's try that was cut off; what had changed is kept in {aside}: {changed}")
    return True


def keep_record(workspace: Workspace, begun: Try) -> None:
    """Write the record again if the resolver has deleted it, as `git clean -x` would."""
    if not (record := workspace.root / RESOLVER_TRY).exists():
        (workspace.root / begun.aside).mkdir(parents=True, exist_ok=True)
        record.write_bytes(begun.dump(workspace))


def tampered_files(workspace: Workspace, begun: Try) -> list[str]:
    """The patches, series files, pins, answers and files of the tool's own that are not as they were."""
    now = _protected_files(workspace, begun.answers)
    return sorted(path for path in {*now, *begun.protected} if now.get(path) != begun.protected.get(path))


def _seal(workspace: Workspace) -> int:
    """What no commit can bring along. A record says what to write where, so one from elsewhere is never followed."""
    return (workspace.root / STATE_FOLDER).stat().st_ino


def _is_protected(path: str) -> bool:
    folder, name = os.path.split(path)
    if folder == STATE_FOLDER:  # a mere `series status` may rewrite the stats
        return path != RESOLVER_TRY and not name.endswith(".stats.json") and not is_backup(name)
    return path == PINS_FILE or (path.startswith(("patches/", "series/")) and not is_backup(path))


def _protected_files(workspace: Workspace, answers: str) -> dict[str, list[str]]:
    root, repo = workspace.root, workspace.repo
    repo.reload()
    paths = [PINS_FILE, *(f"{top}/{name}" for top in ("patches", "series") for name in repo.files_under(top))]
    paths += (f"{STATE_FOLDER}/{each.name}" for each in (root / STATE_FOLDER).glob("*"))
    return {
        path: [to_text(file.read_bytes()), os.readlink(file) if file.is_symlink() else ""]
        for path in (*filter(_is_protected, paths), answers)
        if (file := root / path).is_file()
    }


def _undo(workspace: Workspace, begun: Try) -> list[str]:
    """Put all back, and give the files that had changed. The record goes last, so a kill here is made good too."""
    root = workspace.root
    with workspace.writing(during_move=True, undoing=True) as transaction:
        for path in (tampered := tampered_files(workspace, begun)):
            _keep_aside(workspace, begun, path)
            text, link = begun.protected.get(path, (None, ""))
            if text is None:
                transaction.delete(str(root / path), keep=str(root / path.partition("/")[0]))
                continue
            if link:
                transaction.link(str(root / path), link)
            target = os.path.realpath((root / path).parent / link) if link else str(root / path)
            if not (link and os.path.relpath(target, root) in tampered):  # else it is restored under its own name
                transaction.write(target, to_bytes(text), durable=True)
    with workspace.writing(during_move=True, undoing=True) as transaction:
        state, stop = waiting_stop(workspace, unchanged=False)
        folder, below = VendorFolder(root, state.waits_at[0]), stack_below(workspace, state, stop)
        stack = below.with_patch(stop.series[len(below.applied)], begun.edits)
        wanted, lock = stack.entries(), threading.Lock()
        changed = differing_paths(folder.on_disk, wanted)
        for path in set(changed).intersection(folder.on_disk):
            _keep_aside(workspace, begun, f"{folder.label}/{path}")
            os.unlink(f"{folder.path}/{path}")  # at once, since it may be a symlink where a folder belongs
        for path in filter(os.path.isdir, (f"{folder.path}/{path}" for path in changed)):
            shutil.rmtree(path)  # it stands where a file belongs, and its source files are kept aside

        def write(path: str, file: File) -> None:
            with lock:
                transaction.write(f"{folder.path}/{path}", file.data, executable=file.executable)

        stream_files(stack, set(changed), write)
        transaction.delete(str(root / RESOLVER_TRY))
    return [*tampered, *(f"{folder.label}/{path}" for path in changed)]


def _keep_aside(workspace: Workspace, begun: Try, path: str) -> None:
    if (file := workspace.root / path).is_file() and not (
        copy := workspace.root / begun.aside / path.replace("../", "")
    ).exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
