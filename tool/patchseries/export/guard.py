"""The guard of a wheel, an overlay or a diff, which checks at import what the export could not look at."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from patchseries.install.caches import PACKAGES_WITH_CACHES
from patchseries.install.guard import calling_guards, guard_of, is_site_folder
from patchseries.install.guard_program import Guard
from patchseries.install.prebuilt import may_be_bypassed
from patchseries.model.packages.metadata import public_version, record_line
from patchseries.model.patch.apply import Read
from patchseries.model.patch.values import Changes, Patch, digest_of
from patchseries.model.pins import Pin


def export_guard(
    image: str, pin: Pin, changes: Changes, patches: Sequence[Patch], declared: Mapping[str, list[str]]
) -> Guard:
    """`patches` are the pin's, and `declared` is what their headers say of prebuilt modules."""
    return guard_of(pin.package, {path: digest_of(file) for path, file in changes.items()})._replace(
        image=image,
        version="" if " @ git+" in (pin.source or "") else public_version(pin.version),
        bypassed_by=tuple((x.name, declared.get(x.name, ["*"])) for x in patches if may_be_bypassed(x, declared)),
        sources=tuple(sorted(path for path in changes if path.endswith(".py"))),
    )


def overwriting(guard: Guard, changes: Changes, pristine: Read) -> Guard:
    """The guard for an overlay. That leaves RECORD alone, which so tells what the replaced files were."""
    originals = {path: file.data for path in sorted(changes) if (file := pristine(path))}
    return guard._replace(
        overwritten=tuple((x, record_line("", originals[x]).decode().split(",")[1]) for x in originals)
    )


def calls_of_guard(guard: Guard, folder: str | None, read: Read) -> Changes:
    """The `__init__.py` files that must call the guard, since `folder` may be a checkout, where no .pth file is read.

    If the folder is unknown, those are the files of the packages that compile at run time.
    """
    if folder and is_site_folder(folder):
        return {}
    paths = [f"{top}/__init__.py" for top in guard.modules if folder or top in PACKAGES_WITH_CACHES]
    return {path: calling_guards(guard.package, init) for path in paths if (init := read(path))}
