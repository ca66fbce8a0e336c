"""The guard of an overlay or a diff, which checks at import what the export could not look at."""

from __future__ import annotations

import json

from patchseries.errors import SeriesError
from patchseries.install.caches import PACKAGES_WITH_CACHES
from patchseries.install.guard import calling_guards, guard_files, guard_stem, is_guard_file, without_call
from patchseries.install.guard_program import Guard
from patchseries.model.patch.apply import Read
from patchseries.model.patch.values import Changes, File, digest_of


def guarded(guard: Guard, changes: Changes, pristine: Read, folder: str | None, *, overwrites: bool) -> Changes:
    """The changes plus their guard, for files that are laid into `folder`. An overlay `overwrites` what it finds."""
    is_site = bool(folder and folder.rstrip("/").endswith(("/site-packages", "/dist-packages")))
    if folder and not is_site and (startup := [x for x in changes if "/" not in x and x.endswith(".pth")]):
        raise SeriesError(
            f"Python would not read {startup[0]} in {folder}, which is no site-packages folder",
            hint="export a pyz, which has it loaded from there",
        )
    callers = [top for top in guard.modules if (folder and not is_site) or top in PACKAGES_WITH_CACHES]
    # In a site folder the .pth file will do, but a patched `__init__.py` must not drop the call of another guard.
    paths = [path for top in callers if (path := f"{top}/__init__.py") in changes or not is_site]
    files = changes | {x: calling_guards(guard.package, init) for x in paths if (init := changes.get(x, pristine(x)))}
    if overwrites:
        rows = ((path, _digest(pristine(path)), _digest(file)) for path, file in sorted(files.items()))
        guard = guard._replace(overwritten=tuple(rows))
    return files | guard_files(guard) | _listing(guard, changes)


def _listing(guard: Guard, changes: Changes) -> Changes:
    """What this revision changes, as a receipt lists it, under a name that no overlay laid on later will overwrite."""
    files = {path: {"after": _digest(file)} for path, file in sorted(changes.items())}
    text = json.dumps({"package": guard.package, "image": guard.image, "files": files}, indent=1)
    return {f"{guard_stem(guard.package, guard.image)}.{guard.key}.json": File(f"{text}\n".encode())}


def is_listing(path: str) -> bool:
    return is_guard_file(path) and path.endswith(".json")


def _digest(file: File | None) -> str | None:
    return digest_of(file and without_call(file))
