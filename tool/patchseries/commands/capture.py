"""Turn what a script does, or a folder of whole files, into patches."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from pathlib import Path

from patchseries.core.adopt.overlay import lay_over, staleness
from patchseries.core.formats.series_file import patch_file_name
from patchseries.core.patch.diff import diff_changes, exact_renames
from patchseries.core.patch.header import header_from
from patchseries.core.patch.model import Changes, Patch
from patchseries.core.patch.parse import DIFF_IN_TEXT
from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError, UsageError
from patchseries.targets.vendor_scan import Scanner, read_changes
from patchseries.workspace.backport import Backport, open_backport, rebase_onto_pins
from patchseries.workspace.lint import broken_python
from patchseries.workspace.new_patches import Added, Addition, append_patches, stack_so_far
from patchseries.workspace.script_changes import changes_by_script
from patchseries.workspace.workspace import Workspace


def capture(
    workspace: Workspace,
    command: Sequence[str],
    image: str,
    name: str,
    *,
    pins: Sequence[str] = (),
    maps: Sequence[str] = (),
    made_for: Sequence[str] = (),
    moves: Sequence[str] = (),
) -> Added:
    """Run `command` against a scratch copy of the packages, and append what it changed to `image` as patch `name`.

    The command runs with the user's rights, but where Linux allows it can write only in scratch folders. `pins` adds
    to the series' own pins. Each of `maps` is `PATH=DIR`, and lets the script find DIR at PATH. `made_for` names the
    sources that the script was written for, to rebase from, and `moves` holds the `OLD=NEW` redirects for that.
    """
    if not command:
        raise UsageError("capture needs a command to run", hint="give it after `--`")
    mapped = dict(_parse_map(workspace, text) for text in maps)
    if len(mapped) < len(maps):
        raise UsageError("--map names one path twice", hint="give each path once")
    with workspace.writing(once=("capture", image, name)):
        backport = _open(workspace, image, name, pins, made_for, moves)
        changes, description = changes_by_script(workspace, backport, command, mapped)
        return _save(workspace, image, name, description, backport, changes, moves)


def capture_overlay(
    workspace: Workspace,
    folder: str,
    image: str,
    name: str,
    *,
    pins: Sequence[str] = (),
    directory: str | None = None,
    made_for: Sequence[str] = (),
    moves: Sequence[str] = (),
) -> Added:
    """Append the patch `name` to `image`. Each file in `folder` replaces the one that its path ends like, or is new.

    `directory` is the folder in site-packages that the paths start from. The other parameters are those of `capture`.
    """
    root = workspace.start / folder
    if not root.is_dir():
        raise SeriesError(f"{root} is not a folder", hint="--overlay takes a folder of whole files")
    found = Scanner(None).scan(str(root), ())
    files = read_changes(str(root), found, sorted(found), folder)
    with workspace.writing(once=("overlay", image, name)):
        backport = _open(workspace, image, name, pins, made_for, moves)
        stack = backport.origin_stack
        # The folder's own name counts where it is the package's.
        prefix = f"{root.resolve().name}/" if stack.owner_of(f"{root.resolve().name}/") and not directory else ""
        named = {prefix + path: file for path, file in files.items() if file}
        changes, notes = lay_over(stack, named, folder, directory and posixpath.normpath(directory.strip("/")))
        for note in notes:
            workspace.reporter.warn(note)
        if not changes:
            holders = "the release that --from names" if made_for else "the pins and the series"
            raise SeriesError(f"{folder} changes nothing", hint=f"its files equal those of {holders}")
        for path, file in changes.items():
            pin = stack.owner_of(path)
            if file and pin and pin not in backport.origins and (old := stack.trees[pin].pristine.get(path)):
                _warn_if_stale(workspace, path, staleness(old, file), stack.pins[pin].package)
        return _save(workspace, image, name, "", backport, changes, moves)


def _warn_if_stale(workspace: Workspace, path: str, loss: str | None, package: str) -> None:
    if loss:
        workspace.reporter.warn(
            f"the overlay's {path} {loss}. If it was made for another release, it reverts upstream's changes since: "
            f"delete this patch, and capture again with --from '{package}==VERSION'"
        )


def _parse_map(workspace: Workspace, text: str) -> tuple[str, Path]:
    mount, _, source = text.partition("=")
    if not mount.startswith("/") or not mount.strip("/") or not source:
        raise UsageError(f"--map {text} is not PATH=DIR", hint="give an absolute PATH, as in --map /opt/mods=./mods")
    real = workspace.start / Path(source).expanduser()
    if not (real.is_dir() or real.is_file()):
        raise UsageError(f"--map {text}: {real} does not exist", hint="DIR is the folder on this machine")
    return posixpath.normpath(mount), real.resolve()


def _open(
    workspace: Workspace, image: str, name: str, pins: Sequence[str], made_for: Sequence[str], moves: Sequence[str]
) -> Backport:
    if moves and not made_for:
        raise UsageError("--move belongs to a rebase", hint="add --from SOURCE")
    return open_backport(workspace, _stack(workspace, image, name, pins), made_for)


def _stack(workspace: Workspace, image: str, name: str, named: Sequence[str]) -> Stack:
    """The series so far, with one pin of each package that may be changed."""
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


def _save(
    workspace: Workspace,
    image: str,
    name: str,
    description: str,
    backport: Backport,
    changes: Changes,
    moves: Sequence[str],
) -> Added:
    """`changes` are to the backport's origin."""
    stack = backport.origin_stack
    header = DIFF_IN_TEXT.sub(lambda quoted: b"> " + quoted[0], header_from(description))
    patches = []
    owners = {path: stack.owner_of(path) for path in changes}
    default = next(filter(None, owners.values()), next(iter(stack.pins)))  # for a new top-level module
    for pin, tree in stack.trees.items():
        own = {path: file for path, file in changes.items() if (owners[path] or default) == pin}
        if diffs := diff_changes(tree.get, own, exact_renames(tree.get, own)):
            patches.append(Patch(patch_file_name(pin, name.removeprefix(f"{pin}/")), header, diffs))
    patches, contained = rebase_onto_pins(workspace, backport, image, patches, moves)
    if not patches:
        message = f"the pin already contains {', '.join(contained)}"
        raise SeriesError(message, hint="there is nothing to capture", code="already-contained")
    for each in contained:
        workspace.reporter.note(f"the pin already contains {each}; it was left out")
    for error in broken_python(backport.target.push(patches), only={path for x in patches for path in x.paths}):
        workspace.reporter.warn(f"{error.message}: {'; '.join(error.details)}")
    return append_patches(workspace, {image: Addition(backport.target, patches)})
