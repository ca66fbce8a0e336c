"""Pack a series for installed packages. This needs no network, cache or git."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from patchseries.errors import SeriesError, abridged
from patchseries.install.bundle import Bundle, Package
from patchseries.install.locate import Site
from patchseries.install.package import Installed
from patchseries.install.prebuilt import FIELD
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.header import header_field
from patchseries.model.patch.values import Patch, digest_of, to_text
from patchseries.model.pins import PINS_FILE, Pin, outside_package
from patchseries.repo.workspace import Workspace

if TYPE_CHECKING:
    from patchseries.model.stack import Stack


def bundle_of(workspace: Workspace, image: str) -> Bundle:
    """Pack all of the image's patches, with the digests of the pinned files that they touch."""
    patches = workspace.repo.patches(image)
    packages = []
    for name, pin in workspace.repo.pins_of(image).items():
        own = [patch._replace(header=b"") for patch in patches if patch.pin == name and patch.diffs]
        files = {path: pin.files[path] for patch in own for path in patch.paths if path in pin.files}
        package = Package(pin.package, pin.version, files, own)
        if unlisted := package.unlisted_paths():
            raise SeriesError(
                f"{PINS_FILE} has no digest for files that {image} touches",
                details=unlisted,
                hint="run `series pin sync`, then `series check`",
                code="stale-files-table",
            )
        if outside := outside_package(pin, package.pristine_digests()):
            workspace.reporter.warn(f"only a build from a checkout has or uses {', '.join(abridged(outside))}")
        packages += [package] if own else []
    return Bundle(image, packages, [patch.name for patch in patches], [], declared_prebuilt_modules(patches))


def require_diffs(image: str, patches: Sequence[Patch]) -> None:
    """Refuse to ship a patch that was begun and never saved, since the image would lack its fix."""
    if empty := [patch.name for patch in patches if not patch.diffs]:
        raise SeriesError(
            f"{empty[0]} has no diff yet",
            details=[f"nor has {name}" for name in empty[1:]],
            hint=f"save your edits with `series refresh {image}`; or delete the patch, or leave it out with --without",
            code="empty-patch",
        )


def require_fit_to_install(workspace: Workspace, bundle: Bundle, site: Site) -> None:
    """Refuse what an export refuses. The installed files stand in for upstream's, so that it needs no network."""
    with workspace.reading():
        patches = [patch for patch in workspace.repo.patches(bundle.image) if patch.name not in bundle.left_out]
        require_diffs(bundle.image, patches)
        if len(workspace.repo.images()) > 1:
            from patchseries.repo.shared_patches import require_same_places

            pristine = partial(_installed_stack, site)
            stack = pristine(workspace.repo.pins_of(bundle.image), patches)._replace(applied=tuple(patches))
            require_same_places(workspace, bundle.image, stack, pristine)


def _installed_stack(site: Site, pins: dict[str, Pin], patches: list[Patch]) -> Stack:
    """The pins' trees, with only those of the touched files that the install has as they are pinned."""
    from patchseries.model.stack import Stack
    from patchseries.model.tree import MemoryTree

    trees = {}
    for name, pin in pins.items():
        paths = [path for patch in patches if patch.pin == name for path in patch.paths if path in pin.files]
        files = {}
        if (package := normalized(pin.package)) in site.installs:
            found = Installed(site.install_of(package), paths)
            files = {x: file for x in paths if (file := found.unpatched(x)) and digest_of(file) == pin.files[x]}
        trees[name] = MemoryTree(files)
    return Stack.pristine(pins, trees)


def declared_prebuilt_modules(patches: Sequence[Patch]) -> dict[str, list[str]]:
    """For each patch whose header says so, the globs of the prebuilt modules that would bypass it."""
    return {patch.name: globs for patch in patches if (globs := _prebuilt_modules(patch)) is not None}


def _prebuilt_modules(patch: Patch) -> list[str] | None:
    """The globs in the patch's header; an empty list for `none`, and None if the header is silent."""
    value = header_field(patch.header, FIELD)
    if value is None:
        return None
    # Either would leave some of the names unread.
    if value.endswith(",") or len(re.findall(rf"(?im)^{FIELD}:", to_text(patch.header).lstrip("\ufeff"))) > 1:
        raise SeriesError(
            f"patches/{patch.name}: cannot read {FIELD}, which stands twice or ends with a comma",
            hint="name all the modules in one field, and indent its further lines",
            code="bad-header",
        )
    globs = [word.removesuffix(".so") for word in value.replace(",", " ").split()]
    words = [glob.lower() for glob in globs]
    if words in (["none"], ["all"]):
        return [] if words == ["none"] else ["*"]
    if not globs or {"none", "all"} & {*words} or not all(re.fullmatch(r"[\w.*?!\[\]-]*[\w*?\]]", x) for x in globs):
        raise SeriesError(
            f"patches/{patch.name}: cannot read `{FIELD}: {value}`",
            hint="write `none`, `all`, or the modules' names, such as `batch_prefill_*, norm`",
            code="bad-header",
        )
    return globs


def bundle_and_site(
    workspace: Workspace,
    image: str | None,
    site: str | None,
    python: str | None,
    without: Sequence[str] = (),
    until: str | None = None,
) -> tuple[Bundle, Site]:
    """What `apply`, `status` and `revert` need for an install: the chosen patches, and where the packages are."""
    with workspace.reading():
        bundle = bundle_of(workspace, workspace.image(image)).leaving_out(without, until)
    return bundle, Site.find(folder=site, python=python)
