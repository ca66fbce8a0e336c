"""Turn what a script does, or a folder of whole files, into patches."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from patchseries.capture.redirect import Redirector
from patchseries.capture.script import run_script
from patchseries.core.adopt.overlay import lay_over
from patchseries.core.formats.series_file import patch_file_name
from patchseries.core.patch.diff import diff_changes, exact_renames
from patchseries.core.patch.header import header_from
from patchseries.core.patch.model import Changes, File, Patch, to_bytes, to_text
from patchseries.core.patch.parse import DIFF_IN_TEXT
from patchseries.core.trees.paths import checked_path, is_metadata
from patchseries.core.trees.stack import Stack
from patchseries.core.trees.tree import differing_paths
from patchseries.errors import SeriesError, UsageError
from patchseries.targets.folder import fill_folder
from patchseries.targets.vendor_scan import Scanner, read_changes
from patchseries.workspace.lint import broken_python
from patchseries.workspace.new_patches import Added, append_patches, stack_so_far
from patchseries.workspace.workspace import Workspace


def capture(workspace: Workspace, command: Sequence[str], image: str, name: str, *, pins: Sequence[str] = ()) -> Added:
    """The command runs with the user's rights."""
    with (
        workspace.writing(once=("capture", image, name)),
        tempfile.TemporaryDirectory(prefix="series-capture-") as scratch,
    ):
        stack = _stack(workspace, image, name, pins)
        site = Path(scratch).resolve() / "checkout" / "python"
        entries, scanner = stack.entries(), Scanner(None)
        fill_folder(str(site), stack, lambda path, status: scanner.remember(path, status, entries[path].digest))
        versions = {
            path.partition("/")[0]: stack.pins[pin].version
            for pin, tree in stack.trees.items()
            for path in tree.entries
            if re.fullmatch(r"\w+/__init__\.py", path)
        }
        redirector, scanner = Redirector(site, set(versions)), Scanner(scanner.dump())
        run = run_script(command, workspace.start, redirector, versions)
        output = run.output.splitlines()
        if run.status:
            message = f"the script failed with status {run.status}; nothing was saved"
            raise SeriesError(
                message,
                details=output,
                hint="see that it suits the pinned release; if it did not find the package, pass it {site}",
            )
        found = scanner.scan(str(site), entries)
        changed = read_changes(str(site), found, differing_paths(found, entries), "site")
        changes = _cleaned(workspace, stack, changed, redirector)
        if not changes:
            raise SeriesError(
                "the script changed nothing; nothing was saved",
                details=output,
                hint="the pin or the series may have its change; if it takes a folder, pass {site} or {site}/PACKAGE",
            )
        for line in output:
            workspace.reporter.note(f"script: {line}")
        return _save(workspace, image, name, run.description, stack, changes)


def capture_overlay(
    workspace: Workspace, folder: str, image: str, name: str, *, pins: Sequence[str] = (), directory: str | None = None
) -> Added:
    """Each file in `folder` replaces the one that its path ends like, or is new."""
    root = workspace.start / folder
    if not root.is_dir():
        raise SeriesError(f"{root} is not a folder", hint="--overlay takes a folder of whole files")
    found = Scanner(None).scan(str(root), ())
    files = read_changes(str(root), found, sorted(found), folder)
    with workspace.writing(once=("overlay", image, name)):
        stack = _stack(workspace, image, name, pins)
        # The folder's own name counts where it is the package's.
        prefix = f"{root.resolve().name}/" if stack.owner_of(f"{root.resolve().name}/") and not directory else ""
        named = {prefix + path: file for path, file in files.items() if file}
        changes, notes = lay_over(stack, named, folder, directory and directory.strip("/"))
        for note in notes:
            workspace.reporter.warn(note)
        if not changes:
            raise SeriesError(f"{folder} changes nothing", hint="its files equal those of the pins and the series")
        return _save(workspace, image, name, "", stack, changes)


def _stack(workspace: Workspace, image: str, name: str, named: Sequence[str]) -> Stack:
    repo = workspace.repo
    has_pins = named or (image in repo.images() and repo.pins_of(image))
    packages = [pin.package for pin in repo.pins.values()]
    if not has_pins and len(set(packages)) < len(packages):
        raise UsageError("a package has two pins here", hint=f"name those to use with --pin: {', '.join(repo.pins)}")
    stack = stack_so_far(workspace, image, named, every_package=not has_pins)
    if len({pin.package for pin in stack.pins.values()}) < len(stack.pins):
        raise UsageError("two of these pins are of one package", hint="an image holds one version of a package")
    for pin in stack.pins:
        patch_file_name(pin, name)
    return stack


def _cleaned(workspace: Workspace, stack: Stack, changes: Changes, redirector: Redirector) -> Changes:
    """Without the script's backups and markers, and without the scratch site's path."""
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
                f"the script wrote the packages' location into {path}",
                hint="a patch must not depend on where it is installed; write that change with `series new`",
            )
        else:
            kept[checked_path(path, "the script")] = File(to_bytes(text), file.executable)
    return kept


def _is_backup_name(path: str, original: str | None) -> bool:
    """A copy that keeps the suffix could be imported, so it is no backup."""
    return original is not None and Path(path).suffix != Path(original).suffix


def _save(workspace: Workspace, image: str, name: str, description: str, stack: Stack, changes: Changes) -> Added:
    header = DIFF_IN_TEXT.sub(lambda quoted: b"> " + quoted[0], header_from(description))
    patches = []
    owners = {path: stack.owner_of(path) for path in changes}
    default = next(filter(None, owners.values()), next(iter(stack.pins)))  # for a new top-level module
    for pin, tree in stack.trees.items():
        own = {path: file for path, file in changes.items() if (owners[path] or default) == pin}
        if diffs := diff_changes(tree.get, own, exact_renames(tree.get, own)):
            patches.append(Patch(patch_file_name(pin, name.removeprefix(f"{pin}/")), header, diffs))
    for error in broken_python(stack.push(patches), only=changes):
        workspace.reporter.warn(f"{error.message}: {'; '.join(error.details)}")
    return append_patches(workspace, image, patches)
