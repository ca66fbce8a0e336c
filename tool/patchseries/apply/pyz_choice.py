"""Choose among the images of a pyz by what is installed. Standard library only."""

from __future__ import annotations

from collections.abc import Iterator

from patchseries.errors import NOTHING_CHANGED, SeriesError
from patchseries.install.bundle import Bundle
from patchseries.install.locate import Site
from patchseries.install.package import Installed
from patchseries.install.survey import locked_site
from patchseries.model.packages.metadata import normalized
from patchseries.reporter import Reporter

_FileDigest = tuple[str, str, str]
"""A package, a path in it, and a digest of that file."""


def choose_bundle(bundles: list[Bundle], site: Site, reporter: Reporter, *, applied_first: bool) -> Bundle:
    """The only image whose pins match the install. With `applied_first`, one that a receipt names goes before it."""
    with locked_site(site, reporter, writing=False):
        if applied_first and (applied := [bundle for bundle in bundles if _is_applied(bundle, site)]):
            return _only(applied, "are applied")
        pinned = {row for bundle in bundles for row in _pinned_files(bundle)}
        mismatches = {bundle.image: "; ".join(_mismatches(bundle, site, pinned)) for bundle in bundles}
    if matching := [bundle for bundle in bundles if not mismatches[bundle.image]]:
        return _only(matching, "match the install")
    raise SeriesError(
        f"no image of this pyz matches the packages {site.label}",
        details=[*(f"{image}: {why}" for image, why in mismatches.items()), NOTHING_CHANGED],
        hint="export one for this release; or choose with --image NAME, and add --allow-drift to patch with it",
        code="no-single-image",
    )


def _only(bundles: list[Bundle], verb: str) -> Bundle:
    if len(bundles) == 1:
        return bundles[0]
    pins = (f"{x.image}: {', '.join(f'{y.name} {y.version}' for y in x.packages)}" for x in bundles)
    raise SeriesError(
        f"{len(bundles)} images of this pyz {verb}",
        details=[*pins, NOTHING_CHANGED],
        hint="choose with --image NAME",
        code="no-single-image",
    )


def _is_applied(bundle: Bundle, site: Site) -> bool:
    names = (name for package in bundle.packages if (name := normalized(package.name)) in site.installs)
    return any(Installed(site.install_of(name), []).layer_of(bundle.image) for name in names)


def _pinned_files(bundle: Bundle) -> Iterator[_FileDigest]:
    return ((normalized(x.name), path, digest) for x in bundle.packages for path, digest in x.files.items())


def _mismatches(bundle: Bundle, site: Site, pinned: set[_FileDigest]) -> Iterator[str]:
    """Why the image is not meant for this install.

    Two builds of one release are told apart by a file that is as another image pins it. A file that is as none pins
    it rules nothing out: a stray edit would else decide which fixes run.
    """
    if not bundle.packages:
        yield "it has no patches"
    for package in bundle.packages:
        if (name := normalized(package.name)) not in site.installs:
            yield f"{package.name} is not installed"
        elif not (install := site.install_of(name)).is_release(package.version):
            yield f"{package.name} {install.version} is installed, the pin is {package.version}"
        else:
            found = Installed(install, list(package.files))
            for path, digest in package.files.items():
                if (actual := found.unpatched_digest(path)) != digest and (name, path, actual) in pinned:
                    yield f"{path} is of another build of {package.name} {package.version}"
                    break
