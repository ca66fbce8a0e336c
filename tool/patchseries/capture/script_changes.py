"""Run a patch script against a scratch copy of a series, and find out what it changed."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from patchseries.capture import landlock
from patchseries.capture.redirect import Redirector
from patchseries.capture.script import Run, run_script
from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError
from patchseries.languages.known import language_of
from patchseries.model.patch.values import Changes, File, to_bytes, to_text
from patchseries.model.paths import checked_path, is_metadata
from patchseries.model.stack import Stack
from patchseries.model.tree import differing_paths
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.backport import Backport
from patchseries.vendor_folder.fill import fill_folder
from patchseries.vendor_folder.scan import Scanner, read_changes

_PROBE = b"a line that only an edit in place keeps"


def changes_by_script(
    workspace: Workspace, backport: Backport, command: Sequence[str], maps: Mapping[str, Path]
) -> tuple[Changes, str]:
    """What the command changes in the backport's origin, and the description in its script."""
    stack = backport.origin_stack
    if not landlock.version():
        workspace.reporter.warn(
            "this system has no Landlock (Linux 5.13 and later do), so nothing stops the script from writing outside "
            "its scratch copy, to a real install for one"
        )
    with _scratch_site() as site:
        entries, scanner = stack.entries(), Scanner(None)
        fill_folder(str(site), stack, lambda path, status: scanner.remember(path, status, entries[path].digest))
        versions = _versions(backport)
        redirector, scanner = Redirector(site, set(versions)), Scanner(scanner.dump())
        run = run_script(command, workspace.start, redirector, versions, maps)
        _require_success(run)
        found = scanner.scan(str(site), entries)
        scanner.warn_of_libraries(workspace.reporter)
        if rejects := sorted({str(path.relative_to(site)) for path in site.rglob("*.rej")} - entries.keys()):
            raise SeriesError(
                "some of the script's hunks did not apply, so the patch would lack them; nothing was saved",
                details=[*run.output.splitlines(), *(f"it left {path}" for path in rejects)],
                hint="if it is for another release, name that with --from; if those hunks are not needed, take them "
                "out, or have the script delete the .rej files",
                code="script-failed",
            )
        changed = read_changes(str(site), found, differing_paths(found, entries), "site")
        changes = _cleaned(workspace, stack, changed, redirector)
    if not changes:
        raise SeriesError(
            "the script changed nothing in the scratch copy; nothing was saved",
            details=run.output.splitlines(),
            hint="the pin or the series may have its change; if it takes a folder, pass {site} or {site}/PACKAGE",
            code="changes-nothing",
        )
    for line in run.output.splitlines():
        workspace.reporter.note(f"script: {line}")
    return changes, run.description


def replaced_whole(
    workspace: Workspace, backport: Backport, command: Sequence[str], maps: Mapping[str, Path], paths: Collection[str]
) -> list[str]:
    """Those of `paths` that the command overwrites, as `cp` does, rather than edits.

    Its text cannot tell, so it runs once more, with a comment added to each of these files. An edit keeps the comment.
    A script that fails then has checked what it replaces.
    """
    stack, versions = backport.origin_stack, _versions(backport)
    with _scratch_site() as site:
        fill_folder(str(site), stack, lambda path, status: None)
        for path in paths:
            comment = language_of(path).comment + b" " + _PROBE
            (site / path).write_bytes(comment + b"\n" + (site / path).read_bytes())
        if run_script(command, workspace.start, Redirector(site, set(versions)), versions, maps).status:
            return []
        return [path for path in paths if _PROBE not in (read_file(str(site / path)) or b"")]


@contextmanager
def _scratch_site() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="series-capture-") as scratch:
        yield Path(scratch).resolve() / "checkout" / "python"


def _versions(backport: Backport) -> dict[str, str]:
    """Each package's version, by its top folder."""
    pins = backport.target.pins | backport.origins
    return {
        path.partition("/")[0]: pins[pin].version
        for pin, tree in backport.origin_stack.trees.items()
        for path in tree.entries
        if re.fullmatch(r"\w+/__init__\.py", path)
    }


def _require_success(run: Run) -> None:
    """Refuse if the script failed, or was denied a write: it may then exit 0 with only some of its edits made."""
    if run.was_denied:
        raise SeriesError(
            "the script was denied access to a file; nothing was saved",
            details=run.output.splitlines(),
            hint="it may write only in scratch folders: pass it {site} for site-packages, and give any other folder "
            "that it writes in a copy with --map PATH=DIR; to apply a diff, use `series import`",
            code="write-denied",
        )
    if run.status:
        raise SeriesError(
            f"the script failed with status {run.status}; nothing was saved",
            details=run.output.splitlines(),
            hint="if it is for another release, name that with --from; if it did not find the package, pass it {site}; "
            "if it did not find its own files, use --map PATH=DIR",
            code="script-failed",
        )


def _cleaned(workspace: Workspace, stack: Stack, changes: Changes, redirector: Redirector) -> Changes:
    """The changes without the script's backups and marker files, and without the scratch folder's path."""
    kept: Changes = {}
    originals = {old.data: path for path in changes if changes[path] and (old := stack.get(path))}
    for path, file in changes.items():
        is_backup = file and not stack.get(path) and _is_backup_name(path, originals.get(file.data))
        if is_backup or is_metadata(path) or path.startswith("."):
            workspace.reporter.warn(f"left out {path}, which is {'a backup' if is_backup else 'in no package'}")
        elif file is None:
            kept[path] = None
        elif (text := redirector.restore(to_text(file.data))) is None:
            raise SeriesError(
                f"the script wrote its own or the packages' location into {path}",
                hint="a patch must not depend on where it is installed; write that change with `series new`",
            )
        else:
            kept[checked_path(path, "the script")] = File(to_bytes(text), file.executable)
    return kept


def _is_backup_name(path: str, original: str | None) -> bool:
    """Whether a new file that equals `original` is a backup. One with the same suffix could be imported."""
    return original is not None and Path(path).suffix != Path(original).suffix
