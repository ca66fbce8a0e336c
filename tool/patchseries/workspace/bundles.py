"""Pack a series for installed packages. This needs no network, cache or git."""

from __future__ import annotations

import re
from collections.abc import Sequence

from patchseries.core.formats.pins import PINS_FILE, outside_package
from patchseries.core.patch.header import header_field
from patchseries.core.patch.model import Patch, to_text
from patchseries.errors import SeriesError, abridged
from patchseries.targets.site.bundle import Bundle, Package
from patchseries.targets.site.locate import Site
from patchseries.targets.site.prebuilt import FIELD
from patchseries.workspace.workspace import Workspace


def bundle_of(workspace: Workspace, image: str) -> Bundle:
    """Pack all of the image's patches, with the digests of the pinned files that they touch."""
    patches = workspace.repo.patches(image)
    for patch in (patch for patch in patches if not patch.diffs):
        workspace.reporter.warn(f"{patch.name} has no diff yet")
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
