"""Pack a series for installed packages. This needs no network, cache or git."""

from __future__ import annotations

from patchseries.core.formats.pins import PINS_FILE, outside_package
from patchseries.errors import SeriesError, abridged
from patchseries.targets.site.bundle import Bundle, Package
from patchseries.targets.site.locate import Site
from patchseries.workspace.workspace import Workspace


def bundle_of(workspace: Workspace, image: str) -> Bundle:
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
            )
        if outside := outside_package(pin, package.pristine_digests()):
            workspace.reporter.warn(f"only a build from a checkout has or uses {', '.join(abridged(outside))}")
        packages += [package] if own else []
    return Bundle(image, packages)


def bundle_and_site(
    workspace: Workspace, image: str | None, site: str | None, python: str | None
) -> tuple[Bundle, Site]:
    with workspace.reading():
        bundle = bundle_of(workspace, workspace.image(image))
    return bundle, Site.find(folder=site, python=python)
