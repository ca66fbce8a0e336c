"""Turn what a script does, a folder of whole files, or the edits in an install into patches."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from patchseries.analysis.lint import broken_python
from patchseries.capture.live_edits import applied_images, live_edits
from patchseries.capture.overlay import lay_over, staleness
from patchseries.capture.script_changes import changes_by_script, replaced_whole
from patchseries.disk.transaction import Transaction, is_interrupted
from patchseries.errors import SeriesError, UsageError, abridged
from patchseries.importing.new_patches import Added, Addition, append_patches, merge_in, stack_so_far
from patchseries.install.guard import is_guard_file, without_call
from patchseries.install.locate import Site
from patchseries.install.survey import locked_site
from patchseries.model.packages.metadata import normalized, public_version
from patchseries.model.patch.diff import diff_changes, exact_renames
from patchseries.model.patch.header import header_from
from patchseries.model.patch.parse import DIFF_IN_TEXT
from patchseries.model.patch.proof_field import quoted_out
from patchseries.model.patch.values import Changes, Patch, digest_of
from patchseries.model.series_file import patch_file_name
from patchseries.model.stack import Stack
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.backport import Backport, BackportConflict, open_backport, rebase_onto_pins
from patchseries.vendor_folder.scan import Scanner, read_changes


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
    merge: bool = False,
    quick: bool = False,
) -> Added:
    """Run `command` against a scratch copy of the packages, and append what it changed to `image` as patch `name`.

    The command runs with the user's rights, but where Linux allows it can write only in scratch folders. `pins` adds
    to the series' own pins. Each of `maps` is `PATH=DIR`, and lets the script find DIR at PATH. `made_for` names the
    sources that the script was written for, to rebase from, and `moves` holds the `OLD=NEW` redirects for that.
    With `merge`, a conflict in that rebase waits with markers. `quick` skips its search for broken references.
    A command that removes many lines runs twice, which shows whether it edits the files or copies in whole ones.
    """
    if not command:
        raise UsageError("capture needs a command to run", hint="give it after `--`")
    mapped = dict(_parse_map(workspace, text) for text in maps)
    if len(mapped) < len(maps):
        raise UsageError("--map names one path twice", hint="give each path once")
    with workspace.writing(once=("capture", image, name)) as transaction:
        backport = _open(workspace, image, name, pins, made_for, moves, merge, quick)
        changes, description = changes_by_script(workspace, backport, command, mapped)
        if losses := _losses(backport, changes):
            copied = replaced_whole(workspace, backport, command, mapped, losses)
            _refuse_stale_copies(backport, {path: losses[path] for path in copied}, "the script")
        header, quoted = quoted_out(DIFF_IN_TEXT.sub(lambda diff: b"> " + diff[0], header_from(description)))
        for note in quoted:
            workspace.reporter.note(f"the script: {note}")
        return _save(workspace, transaction, image, _patches(backport, name, header, changes), backport, moves, merge)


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
    merge: bool = False,
    quick: bool = False,
) -> Added:
    """Append the patch `name` to `image`. Each file in `folder` replaces the one that its path ends like, or is new.

    `directory` is the folder in site-packages that the paths start from. The other parameters are those of `capture`.
    """
    root = workspace.start / folder
    if not root.is_dir():
        raise SeriesError(f"{root} is not a folder", hint="--overlay takes a folder of whole files", code="not-found")
    scanner = Scanner(None)
    found = scanner.scan(str(root), ())
    scanner.warn_of_libraries(workspace.reporter)
    files = read_changes(str(root), found, sorted(found), folder)
    with workspace.writing(once=("overlay", image, name)) as transaction:
        backport = _open(workspace, image, name, pins, made_for, moves, merge, quick)
        stack = backport.origin_stack
        # The folder's own name counts where it is the package's.
        prefix = f"{root.resolve().name}/" if stack.owner_of(f"{root.resolve().name}/") and not directory else ""
        named = {prefix + x: without_call(file) for x, file in files.items() if file and not is_guard_file(x)}
        changes, notes = lay_over(stack, named, folder, directory and posixpath.normpath(directory.strip("/")))
        for note in notes:
            workspace.reporter.warn(note)
        if not changes:
            holders = "the release that --from names" if made_for else "the pins and the series"
            raise SeriesError(
                f"{folder} changes nothing", hint=f"its files equal those of {holders}", code="changes-nothing"
            )
        _refuse_stale_copies(backport, _losses(backport, changes), "the overlay")
        return _save(workspace, transaction, image, _patches(backport, name, b"", changes), backport, moves, merge)


def capture_installed(
    workspace: Workspace,
    image: str | None = None,
    name: str = "live-edits",
    *,
    site: str | None = None,
    python: str | None = None,
    pins: Sequence[str] = (),
    made_for: Sequence[str] = (),
    moves: Sequence[str] = (),
    quick: bool = False,
) -> Added:
    """Append what was edited in installed packages to `image`, as the patch `name`. The install is only read.

    `site` is a site-packages folder and `python` an interpreter; with neither, the running one is meant. `image` is by
    default the series that was applied last. `made_for` names the installed release, where that is not the pin's.
    `pins`, `moves` and `quick` are as in `capture`.
    """
    if site is not None and python is not None:
        raise UsageError("--site and --python name different targets", hint="give one of them")
    installs = Site.find(folder=site, python=python)
    with (
        workspace.writing(once=("live", image, name)) as transaction,
        locked_site(installs, workspace.reporter, writing=False),
    ):
        repo = workspace.repo
        if any(map(is_interrupted, installs.folders)):
            raise SeriesError("a command on this install was interrupted", hint="run it again, then capture")
        applied = applied_images(installs, repo.pins)
        if image is None and (not applied or applied[-1] not in repo.images()):
            raise UsageError("no series of this repository is on top there", hint="name one with --into IMAGE")
        image = applied[-1] if image is None else image
        if not pins and image not in repo.images():
            pins = [pin for each in applied if each in repo.images() for pin in repo.pins_of(each)]
        pins = pins or _installed_pins(workspace, installs, image)
        backport = open_backport(workspace, _stack(workspace, image, name, pins), made_for, quick=quick)
        trees = dict(backport.target.trees)
        changes: Changes = {}
        for pin, series in backport.target.trees.items():
            release = backport.origins.get(pin, repo.pin(pin))
            edits = live_edits(workspace, installs, release, backport.origin_stack.trees[pin], series)
            changes |= edits.after
            if pin in backport.origins or any(series.get(path) != file for path, file in edits.before.items()):
                trees[pin] = backport.origin_stack.trees[pin].with_changes(edits.before)
        if not changes:
            raise SeriesError(
                f"the packages {installs.label} hold no edit that {image} lacks",
                hint=f"the pins that were compared are {', '.join(trees)}; --pin adds another",
                code="changes-nothing",
            )
        workspace.reporter.note(f"edited: {', '.join(abridged(sorted(changes)))}")
        backport = backport._replace(origin_stack=backport.target._replace(trees=trees))
        try:
            added = _save(workspace, transaction, image, _patches(backport, name, b"", changes), backport, moves, False)
        except BackportConflict as conflict:
            conflict.parts()[-1].hints = [
                f"{image} has other text there than the install had; delete any earlier capture of these edits, "
                "capture at the revision that was applied, or copy those files into the vendor folder by hand"
            ]
            raise
        result = workspace.stack(image)
        if unlike := [path for path in sorted(changes) if digest_of(result.get(path)) != digest_of(changes[path])]:
            workspace.reporter.warn(
                f"{image} has changes that the install lacks, so it gives other text in {', '.join(abridged(unlike))}"
            )
        return added


def _installed_pins(workspace: Workspace, site: Site, image: str) -> list[str]:
    """The pins whose very version is installed, for packages that the series does not patch yet."""
    repo = workspace.repo
    used = {pin.package for pin in repo.pins_of(image).values()} if image in repo.images() else set()
    versions = {name: public_version(installs[0].version) for name, installs in site.installs.items()}
    pins = [pin for pin in repo.pins.values() if versions.get(normalized(pin.package)) == public_version(pin.version)]
    packages = [pin.package for pin in pins]
    return [pin.name for pin in pins if pin.package not in used and packages.count(pin.package) == 1]


def _losses(backport: Backport, changes: Changes) -> dict[str, str]:
    """By path, what is dropped from each of upstream's files that loses much, unless --from names its release."""
    stack, losses = backport.origin_stack, {}
    for path, file in changes.items():
        pin, old = stack.owner_of(path), stack.get(path)
        is_upstreams = pin and pin not in backport.origins and path in stack.trees[pin].pristine.entries
        if is_upstreams and file and old and (loss := staleness(old, file)):
            losses[path] = loss
    return losses


def _refuse_stale_copies(backport: Backport, losses: Mapping[str, str], source: str) -> None:
    if not losses:
        return
    stack = backport.origin_stack
    pins = [pin for name, pin in stack.pins.items() if name in map(stack.owner_of, losses)]
    own = (f"{pin.package} @ {pin.source}" if pin.source else f"{pin.package}=={pin.version}" for pin in pins)
    raise SeriesError(
        f"{source} replaces whole files, and may revert upstream's changes; nothing was saved",
        details=abridged([f"{path} {loss}" for path, loss in losses.items()]),
        hint="name the release that they were copied from with --from, so that only your own changes are kept; "
        f"if it is the pin's, pass {' '.join(f'--from {shlex.quote(each)}' for each in own)}",
        code="stale-copy",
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
    workspace: Workspace,
    image: str,
    name: str,
    pins: Sequence[str],
    made_for: Sequence[str],
    moves: Sequence[str],
    merge: bool,
    quick: bool,
) -> Backport:
    if (moves or merge) and not made_for:
        raise UsageError(f"{'--move' if moves else '--merge'} belongs to a rebase", hint="add --from SOURCE")
    return open_backport(workspace, _stack(workspace, image, name, pins), made_for, quick=quick)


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


def _patches(backport: Backport, name: str, header: bytes, changes: Changes) -> list[Patch]:
    """One patch for each pin, from `changes` to the backport's origin."""
    stack = backport.origin_stack
    patches = []
    owners = {path: stack.owner_of(path) for path in changes}
    default = next(filter(None, owners.values()), next(iter(stack.pins)))  # for a new top-level module
    for pin, tree in stack.trees.items():
        own = {path: file for path, file in changes.items() if (owners[path] or default) == pin}
        if diffs := diff_changes(tree.get, own, exact_renames(tree.get, own)):
            patches.append(Patch(patch_file_name(pin, name.removeprefix(f"{pin}/")), header, diffs))
    return patches


def _save(
    workspace: Workspace,
    transaction: Transaction,
    image: str,
    patches: list[Patch],
    backport: Backport,
    moves: Sequence[str],
    merge: bool,
) -> Added:
    try:
        patches, contained = rebase_onto_pins(workspace, backport, image, patches, moves)
    except BackportConflict:
        if not merge:
            raise
        return merge_in(workspace, transaction, [image], patches, backport, moves)
    if not patches:
        message = f"{image} already contains {', '.join(contained)}"
        raise SeriesError(message, hint="there is nothing to capture", code="already-contained")
    for each in contained:
        workspace.reporter.note(f"{image} already contains {each}; it was left out")
    for error in broken_python(backport.target.push(patches), only={path for x in patches for path in x.paths}):
        workspace.reporter.warn(f"{error.message}: {'; '.join(error.details)}")
    return append_patches(workspace, {image: Addition(backport.target, patches)})
