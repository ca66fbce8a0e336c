"""`series export`: ship a series as a pyz, wheels, an overlay, one diff or mails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import permutations

from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.export.formats import FORMATS, Folder, OneFile
from patchseries.export.prepare import Export, ExportOptions, Prepared
from patchseries.export.pyz import pyz_of
from patchseries.install.bundle import Bundle
from patchseries.model.packages.metadata import normalized, public_version
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace


@dataclass(frozen=True)
class Exported:
    """What one export wrote."""

    image: str
    format: str
    output: str
    files: list[str]
    """Of a wheel export, the wheels; of the others, the files that they change."""
    mounts: Sequence[str] = ()
    """Of an overlay, the value of a `-v` flag for each file; none unless the folder of each package is known."""
    fingerprint: str = ""
    """What `status` prints where this export is installed."""
    left_out: Sequence[str] = ()
    caches: Sequence[str] = ()
    """The compile caches that could hide a patch, and which the guard moves."""


@dataclass(frozen=True)
class ExportedAll:
    """What `export_all` or `export_fleet` wrote."""

    exports: list[Exported]


def export(
    workspace: Workspace,
    image: str | None,
    form: str,
    output: str,
    *,
    platform: str | None = None,
    force: bool = False,
    site: str | Mapping[str, str] | None = None,
    pin: str | None = None,
    without: Sequence[str] = (),
    until: str | None = None,
) -> Exported:
    """Check that the series applies, and write it in one format.

    Args:
        image: None for the current folder's, or the only one.
        form: The format, as --format names it.
        output: The file to write; for wheels and an overlay, the folder.
        platform: For wheels: which platform's, such as linux/arm64.
        force: Make an overlay although it cannot express all of the series.
        site: For an overlay or a diff: the folder that holds the packages in the container, or that folder by pin.
            The key "" stands for every other pin.
        pin: For an mbox: whose patches it holds, if the series has several pins.
        without: Patches to leave out.
        until: The last patch to export.
    """
    options = _checked_options(form, platform, force, site, pin)
    with workspace.reading():
        job = Export(Selection.of(workspace, image, without, until), options)
        return _write(job, form, job.prepare(FORMATS[form].output, workspace.start / output))


def export_all(
    workspace: Workspace,
    form: str,
    folder: str,
    *,
    platform: str | None = None,
    force: bool = False,
    site: str | None = None,
) -> ExportedAll:
    """Export every image into `folder`, or none if one is refused. The other parameters are those of `export`.

    Each gets IMAGE.pyz, IMAGE.diff or IMAGE.mbox, or the folder IMAGE/ for wheels or an overlay. A series on several
    pins gets an IMAGE.PIN.mbox for each.
    """
    options = _checked_options(form, platform, force, site, None)
    with workspace.reading():
        if not (images := workspace.repo.images()):
            raise SeriesError("this repository has no image yet", hint="start one with `series new -s IMAGE NAME`")
        ready = []
        errors: list[SeriesError] = []
        for image in images:
            with _noting_refusal(image, errors):
                pins = list(workspace.repo.pins_of(image)) if "--pin" in FORMATS[form].options else []
                for pin in pins if len(pins) > 1 else [None]:
                    job = Export(Selection(workspace, image, []), options._replace(pin=pin))
                    suffix = None if isinstance(FORMATS[form].output, Folder) else form
                    name = ".".join(filter(None, (image, pin, suffix)))
                    ready.append((job, job.prepare(FORMATS[form].output, workspace.start / folder / name)))
        if errors:
            raise Problems(errors)
        if twice := [x.path for _, x in ready if sum(x.path == other.path for _, other in ready) > 1]:
            raise SeriesError(f"two images would be written to {twice[0]}", hint="export them one by one")
        return ExportedAll([_write(job, form, prepared) for job, prepared in ready])


def export_fleet(workspace: Workspace, images: Sequence[str], output: str) -> ExportedAll:
    """Write one pyz that holds all of `images`, and takes the one whose pins match the install that it runs on."""
    if isinstance(images, str) or not images:
        raise UsageError("`images` is a list of one or more images", hint="pass their names in a list")
    with workspace.reading():
        jobs = []
        errors: list[SeriesError] = []
        for image in sorted(set(map(workspace.image, images))):
            with _noting_refusal(image, errors):
                jobs.append(Export(Selection(workspace, image, []), ExportOptions(None, False, {}, None)))
        if errors:
            raise Problems(errors)
        bundles = [job.bundle() for job in jobs]
        prepared = jobs[0].prepare(OneFile(lambda _: pyz_of(bundles), is_program=True), workspace.start / output)
        prepared.write()
        for one, other in permutations(bundles, 2):
            if _matches_wherever(other, one):
                workspace.reporter.warn(f"{one.image} will need --image, since {other.image} matches the same installs")
        return ExportedAll([_described(job, "pyz", prepared, job.changed_files()) for job in jobs])


def _matches_wherever(other: Bundle, one: Bundle) -> bool:
    """Whether neither a release nor a file rules `other` out on an install that `one` is made for."""
    files = {(normalized(x.name), public_version(x.version)): x.files for x in one.packages}
    for package in other.packages:
        own = files.get((normalized(package.name), public_version(package.version)))
        if own is None or any(own.get(path, digest) != digest for path, digest in package.files.items()):
            return False
    return bool(other.packages)


@contextmanager
def _noting_refusal(image: str, errors: list[SeriesError]) -> Iterator[None]:
    """Add a refusal to `errors` under the image's name, so that all images' are reported at once."""
    try:
        yield
    except SeriesError as error:
        for part in error.parts():
            part.message = f"{image}: {part.message}"
        errors.append(error)


def export_text(
    workspace: Workspace,
    image: str | None = None,
    form: str = "diff",
    *,
    site: str | Mapping[str, str] | None = None,
    pin: str | None = None,
    without: Sequence[str] = (),
    until: str | None = None,
) -> bytes:
    """What `export` would write in a format that is text, such as a diff or an mbox."""
    options = _checked_options(form, None, False, site, pin)
    if not isinstance(output := FORMATS[form].output, OneFile) or output.is_program:
        raise UsageError(f"the format {form} is not text, so it cannot go to standard output", hint="give -o a path")
    with workspace.reading():
        job = Export(Selection.of(workspace, image, without, until), options)
        text = output.content(job)
        job.warn_of_bypasses(FORMATS[form])
        return text


def _checked_options(
    form: str, platform: str | None, force: bool, site: str | Mapping[str, str] | None, pin: str | None
) -> ExportOptions:
    if form not in FORMATS:
        raise UsageError(f"there is no format named {form}", hint=f"choose from {', '.join(FORMATS)}")
    for option, value in (("--platform", platform), ("--site", site), ("--pin", pin)):
        own = [name for name in FORMATS if option in FORMATS[name].options]
        if value is not None and form not in own:
            raise UsageError(f"{option} is only for the format {' or '.join(own)}", hint="leave it out")
    sites = {"": site} if isinstance(site, str) else dict(site or {})
    if relative := [folder for folder in sites.values() if not folder.startswith("/")]:
        raise UsageError(f"`{relative[0]}` is no path in a container", hint="give --site an absolute path")
    return ExportOptions(platform, force, sites, pin)


def _write(job: Export, form: str, prepared: Prepared) -> Exported:
    files = prepared.write()
    job.warn_of_bypasses(FORMATS[form])
    return _described(job, form, prepared, files)


def _described(job: Export, form: str, prepared: Prepared, files: list[str]) -> Exported:
    return Exported(
        job.selection.image,
        form,
        str(prepared.path),
        files,
        mounts=prepared.mounts,
        fingerprint=job.fingerprint,
        left_out=job.selection.left_out,
        caches=[cache.folder for cache in job.caches],
    )
