"""Apply, revert and report on a series in installed packages."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from patchseries.core.formats.metadata import normalized, public_version
from patchseries.core.patch.model import Changes, digest_of, fingerprint
from patchseries.errors import Problems, SeriesError
from patchseries.outside.transaction import Transaction, is_interrupted, locked, recover
from patchseries.reporter import Reporter
from patchseries.targets.site.bundle import Bundle, Package
from patchseries.targets.site.locate import Site
from patchseries.targets.site.package import Installed
from patchseries.targets.site.receipt import RECEIPT, Receipt
from patchseries.targets.status import State, Status, Written

_PREBUILT_SUFFIX = "-jit-cache"


def apply(
    bundle: Bundle,
    site: Site,
    reporter: Reporter,
    *,
    allow_drift: bool = False,
    allow_prebuilt: bool = False,
    replace: bool = False,
    force: bool = False,
) -> Written:
    with _holding(site, reporter):
        targets = _targets(bundle, site)
        others = {found.receipt.image for _, found in targets if found.receipt} - {bundle.image}
        if others and not replace:
            raise SeriesError(
                f"the series {min(others)} is already applied to these packages",
                hint=f"pass --replace to revert it and apply {bundle.image}",
            )
        leaving = _carrying({bundle.image, *others}, site, but=targets)
        errors = [] if force else _edit_errors([*leaving, *(found for _, found in targets)])
        plans = []
        for package, found in targets:
            site.require_unshadowed(found.install, found.root, list(package.pristine_digests()))
            errors += [] if allow_prebuilt else _prebuilt_errors(package, site)
            changes, drift, refusals = _plan(package, found, reporter, allow_drift)
            plans.append((found, changes, Receipt(bundle.image, [p.name for p in package.patches], drift, {}, {}, [])))
            errors += refusals
        if errors:
            raise Problems(errors)
        files = _write([*((found, {}, None) for found in leaving), *plans])
        return _written(bundle, site, files)


def revert(bundle: Bundle, site: Site, reporter: Reporter, *, force: bool = False) -> Written:
    with _holding(site, reporter):
        leaving = _carrying({bundle.image}, site, but=[])
        if not leaving and (found := _status(bundle, site)).state != "pristine":
            raise SeriesError(
                f"{bundle.image} left no receipt here, and the files are not pristine",
                details=found.notes,
                hint="revert the series that is applied, or reinstall the package",
            )
        if not force and (errors := _edit_errors(leaving)):
            raise Problems(errors)
        return _written(bundle, site, _write([(found, {}, None) for found in leaving]))


def status(bundle: Bundle, site: Site, reporter: Reporter) -> Status:
    with _holding(site, reporter, writing=False):
        found = _status(bundle, site)
        if any(map(is_interrupted, site.folders)):
            return found._replace(state="partial", notes=["a command was interrupted; run it again"])
        return found


@contextmanager
def _holding(site: Site, reporter: Reporter, *, writing: bool = True) -> Iterator[None]:
    with ExitStack() as locks:
        for folder in sorted({install.site for installs in site.installs.values() for install in installs}):
            locks.enter_context(locked(folder, reporter, shared=not writing))
            if writing:
                recover(folder, reporter)
        yield


def _targets(bundle: Bundle, site: Site) -> list[tuple[Package, Installed]]:
    return [
        (package, Installed(site.install_of(normalized(package.name)), list(package.pristine_digests())))
        for package in bundle.packages
    ]


def _carrying(images: set[str], site: Site, *, but: list[tuple[Package, Installed]]) -> list[Installed]:
    """Any package that one of these series has patched, even if the series has since dropped it."""
    known = [found.install for _, found in but]
    firsts = [installs[0] for installs in site.installs.values() if installs[0] not in known]
    patched = [Installed(install, []) for install in firsts if os.path.exists(os.path.join(install.info, RECEIPT))]
    return [found for found in patched if found.receipt and found.receipt.image in images]


def _edit_errors(packages: list[Installed]) -> list[SeriesError]:
    return [
        SeriesError(
            f"files in {found.root} were changed after the series was applied",
            details=edited,
            hint="copy out what you want to keep, then pass --force to overwrite them",
        )
        for found in packages
        if (edited := found.edited())
    ]


def _prebuilt_errors(package: Package, site: Site) -> list[SeriesError]:
    """A package `x` that compiles at run time loads the modules in `x-jit-cache` instead, if it can."""
    compiled = [path for path in package.pristine_digests() if not path.endswith(".py") or "/jit/" in path]
    prefixes = tuple(normalized(path.partition("/")[0]) + _PREBUILT_SUFFIX for path in compiled)
    return [
        SeriesError(
            f"{name} is installed; its prebuilt modules bypass the JIT, so these patched files may have no effect",
            details=compiled,
            hint=f"run `pip uninstall {name}`, or pass --allow-prebuilt if it holds no module built from them",
        )
        for name in site.installs
        if name.startswith(prefixes)
    ]


def _plan(
    package: Package, found: Installed, reporter: Reporter, allow_drift: bool
) -> tuple[Changes, bool, list[SeriesError]]:
    version = public_version(found.install.version)
    versions = f"{package.name} {found.install.version} is installed, the pin is {package.version}"
    is_other_version = version != public_version(package.version)
    drifted = found.differing_from_pin(package)
    changes, errors = found.plan(package, only_once=bool(drifted))
    if not drifted:
        if is_other_version:
            reporter.warn(f"{versions}; every file that the series touches matches the pin")
    elif allow_drift or (not errors and _has_receipt_for(found, changes, drift=True)):
        for path in drifted:
            reporter.warn(f"DRIFT: {path} is not the pinned file; nobody has checked the patch against it")
    else:
        errors.insert(
            0,
            SeriesError(
                f"the installed {package.name} differs from its pin",
                details=[f"{path}: {'other content' if found.unpatched(path) else 'missing'}" for path in drifted],
                hint="reinstall it" + ("" if errors else ", or pass --allow-drift: every hunk still matches once"),
            ),
        )
    if errors and is_other_version:
        errors[-1].hints.append(f"{versions}; run `series refresh --to {package.name}=={version}`")
    return changes, bool(drifted), errors


def _has_receipt_for(found: Installed, changes: Changes, *, drift: bool) -> bool:
    after = {path: digest_of(file) for path, file in changes.items()}
    return found.receipt is not None and (found.receipt.after, found.receipt.drift) == (after, drift)


def _write(plans: list[tuple[Installed, Changes, Receipt | None]]) -> list[str]:
    if not plans:
        return []
    with Transaction(plans[0][0].install.site) as transaction:
        return [path for found, changes, blank in plans for path in found.stage(transaction, changes, blank)]


def _written(bundle: Bundle, site: Site, files: list[str]) -> Written:
    present = [package for package in bundle.packages if normalized(package.name) in site.installs]
    targets = _targets(bundle._replace(packages=present), site)
    return Written(bundle.image, _locations(targets), files, _fingerprint(targets))


def _locations(targets: list[tuple[Package, Installed]]) -> list[str]:
    return sorted({found.root for _, found in targets})


def _fingerprint(targets: list[tuple[Package, Installed]]) -> str:
    return fingerprint(
        {path: digest_of(found.current(path)) for package, found in targets for path in package.pristine_digests()}
    )


def _status(bundle: Bundle, site: Site) -> Status:
    targets = _targets(bundle, site)
    verdicts = [_package_status(bundle.image, package, found) for package, found in targets]
    for found in _carrying({bundle.image}, site, but=targets):
        verdicts.append(("outdated", [f"{found.install.info} has patches that the series has dropped"]))
    for package, found in targets:
        site.require_unshadowed(found.install, found.root, list(package.pristine_digests()))
    states = {state for state, _ in verdicts}
    worst_first: tuple[State, ...] = ("drifted", "outdated", "partial", "applied", "pristine")
    if states == {"applied", "pristine"}:
        states = {"partial"}
    state: State = next((state for state in worst_first if state in states), "applied")
    notes = [note for _, notes in verdicts for note in notes]
    return Status(bundle.image, state, _fingerprint(targets), _locations(targets), notes)


def _package_status(image: str, package: Package, found: Installed) -> tuple[State, list[str]]:
    if edited := found.edited():
        return "drifted", [f"{path} was changed after the series was applied" for path in edited]
    if found.receipt and found.receipt.image != image:
        return "drifted", [f"{package.name} carries another series, {found.receipt.image}"]
    drifted = found.differing_from_pin(package)
    notes = [f"{path} is not the pinned file" for path in drifted]
    if not found.receipt:
        return "drifted" if drifted else "pristine", notes
    changes, errors = found.plan(package, only_once=bool(drifted))
    if errors or not _has_receipt_for(found, changes, drift=bool(drifted)):
        return "outdated", [f"{package.name} carries another revision of the series"]
    if missing := [path for path, file in changes.items() if found.current(path) != file]:
        return "partial", [f"{path} is not patched" for path in missing]
    return "applied", notes
