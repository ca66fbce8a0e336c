"""Ship a series."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from patchseries.core.formats.pins import Pin, outside_package
from patchseries.core.formats.platforms import fits_platform
from patchseries.core.patch.diff import diff_changes, renames_in
from patchseries.core.patch.render import render_diffs
from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError, abridged
from patchseries.outside.output import replacing
from patchseries.sources.artifact import Artifact
from patchseries.sources.wheel import WheelTree
from patchseries.targets.export.overlay import write_overlay
from patchseries.targets.export.pyz import write_pyz
from patchseries.targets.export.wheel import write_wheel
from patchseries.targets.site.receipt import Original, Receipt
from patchseries.workspace.bundles import bundle_of
from patchseries.workspace.workspace import Workspace

Format = Literal["pyz", "wheel", "overlay", "diff"]


class Exported(NamedTuple):
    image: str
    format: Format
    output: str
    files: list[str]
    """Of a wheel export, the wheels; of the others, the files that they change."""


def export(
    workspace: Workspace,
    image: str | None,
    form: Format,
    output: str,
    *,
    platform: str | None = None,
    force: bool = False,
) -> Exported:
    """`force` makes an overlay although it cannot express all of the series."""
    with workspace.reading():
        image = workspace.image(image)
        stack, path = _stack(workspace, image), workspace.start / output
        files = sorted(stack.changes())
        if form == "wheel":
            files = _wheels(workspace, image, stack, path, platform)
        elif form == "overlay":
            files = _overlay(workspace, stack, path, force)
        elif form == "pyz":
            bundle = bundle_of(workspace, image)
            with replacing(path, executable=True) as stream:
                write_pyz(stream, bundle)
        else:
            with replacing(path) as stream:
                stream.write(_diff(stack))
        return Exported(image, form, str(path), files)


def whole_diff(workspace: Workspace, image: str | None = None) -> bytes:
    with workspace.reading():
        return _diff(_stack(workspace, workspace.image(image)))


def _stack(workspace: Workspace, image: str) -> Stack:
    stack = workspace.stack(image)
    if not stack.changes():
        raise SeriesError(f"{image} changes nothing, so there is nothing to export", hint="run `series refresh`")
    return stack


def _diff(stack: Stack) -> bytes:
    renames = renames_in(diff for patch in stack.applied for diff in patch.diffs)
    return b"".join(render_diffs(diff_changes(x.pristine.get, x.net_changes(), renames)) for x in stack.trees.values())


def _overlay(workspace: Workspace, stack: Stack, folder: Path, force: bool) -> list[str]:
    changes = stack.changes()
    unbuilt = [path for pin in stack.pins.values() for path in outside_package(pin, stack.trees[pin.name].changes)]
    if lost := abridged([path for path, file in changes.items() if file is None or path in unbuilt]):
        message = "an overlay cannot express a deletion, a rename, or a change outside the installed package"
        if not force:
            raise SeriesError(message, details=lost, hint="export another format; or pass --force to leave these out")
        workspace.reporter.warn(f"{message}: {', '.join(lost)}")
    return write_overlay(folder, {path: file for path, file in changes.items() if path not in unbuilt})


def _wheels(workspace: Workspace, image: str, stack: Stack, folder: Path, platform: str | None) -> list[str]:
    chosen = {
        name: _artifacts(workspace, stack.pins[name], platform) for name, x in stack.trees.items() if x.net_changes()
    }
    originals = [(name, artifact.whole(), artifact.filename) for name in chosen for artifact in chosen[name]]
    written = []
    for name, original, filename in originals:
        tree = stack.trees[name]
        changes = tree.net_changes()
        workspace.tree(stack.pins[name]).require_same_everywhere(changes)
        before = {
            path: Original(file.data, 0o755 if file.executable else 0o644)
            if (file := tree.pristine.get(path))
            else None
            for path in changes
        }
        patches = [patch.name for patch in stack.applied if patch.pin == name and patch.diffs]
        written.append(
            write_wheel(original, filename, folder, changes, Receipt(image, patches, False, before, {}, [])).name
        )
    return written


def _artifacts(workspace: Workspace, pin: Pin, platform: str | None) -> list[Artifact]:
    """One platform's wheels: several where each Python version has its own."""
    tree = workspace.tree(pin)
    if not isinstance(tree, WheelTree):
        raise SeriesError(f"the pin {pin.name} is not of a wheel, so none can be made from it", hint="export a pyz")
    tags = {reader.artifact: reader.artifact.filename.removesuffix(".whl").split("-", 2)[2] for reader in tree.readers}
    fitting = [x for x, tag in tags.items() if not platform or fits_platform(platform, tag)]
    fitting = fitting or [x for x, tag in tags.items() if tag.endswith("-any")]
    if len({tags[artifact].rpartition("-")[2] for artifact in fitting}) != 1:
        raise SeriesError(
            f"{pin.label} has wheels for several platforms" if fitting else f"{pin.label} has no wheel for {platform}",
            details=[tags[artifact] for artifact in fitting or tags],
            hint="choose with --platform, such as linux/arm64 or any part of a tag above",
        )
    return fitting
