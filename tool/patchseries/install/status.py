"""Compare installed packages with a series."""

from __future__ import annotations

from dataclasses import replace

from patchseries.disk.transaction import is_interrupted
from patchseries.errors import counted
from patchseries.install.bundle import Bundle, Package
from patchseries.install.caches import caches_at_risk
from patchseries.install.layers import plan_with
from patchseries.install.locate import Site
from patchseries.install.outcome import State, Status
from patchseries.install.package import Installed
from patchseries.install.prebuilt import prebuilt_errors
from patchseries.install.survey import Survey, locked_site
from patchseries.reporter import Reporter

_WORST_FIRST: tuple[State, ...] = ("drifted", "outdated", "partial", "applied", "pristine")


def status(bundle: Bundle, site: Site, reporter: Reporter) -> Status:
    """The worst state of any package of the series, with notes that say why."""
    with locked_site(site, reporter, writing=False):
        found = status_of(bundle, site)
        if any(map(is_interrupted, site.folders)):
            return replace(found, state="partial", notes=["a command was interrupted; run it again"])
        return found


def status_of(bundle: Bundle, site: Site) -> Status:
    """As `status`, for a caller that has locked the site already."""
    survey = Survey(bundle, site)
    verdicts = [_package_status(bundle, package, found) for package, found in survey.targets]
    for found in survey.others:
        if layer := found.layer_of(bundle.image):
            verdicts.append(("outdated", [f"{name} is applied, and is not asked for" for name in layer.patches]))
    states = {state for state, _ in verdicts}
    if states == {"applied", "pristine"}:
        states = {"partial"}
        unpatched = (package.name for package, found in survey.targets if not found.layers)
        verdicts.append(("partial", [f"{name} is not patched" for name in unpatched]))
    state: State = next((state for state in _WORST_FIRST if state in states), "applied")
    notes = [note for _, notes in verdicts for note in notes]
    series = survey.applied_series()
    notes += [f"{name} was left out" for each in series if each.image == bundle.image for name in each.left_out]
    if len(series) > 1:
        listed = (f"{each.image} ({counted(len(each.patches), 'patch')})" for each in series)
        notes.append(f"the series here are, from the lowest: {', '.join(listed)}")
    for package, found in survey.targets:
        kept = package.without(bundle.left_out)
        site.require_unshadowed(found.root, list(kept.pristine_digests()))
        bypasses = prebuilt_errors(kept, bundle.prebuilt_modules, found.root, site)
        notes += [error.message for error in bypasses]
        if bypasses and state == "applied" and (layer := found.layer_of(bundle.image)) and not layer.prebuilt:
            state = "partial"
    for cache in caches_at_risk(survey.patched_paths()) if state == "applied" else ():
        notes.append(f"the guard gives the patched code a folder of its own in {cache.folder}")
    edited = [path for _, found in survey.targets for path in found.edited()] if state == "drifted" else []
    return Status(bundle.image, state, survey.fingerprint(), survey.locations(), notes, series=series, edited=edited)


def _package_status(bundle: Bundle, package: Package, found: Installed) -> tuple[State, list[str]]:
    layer = found.layer_of(bundle.image)
    plan = plan_with(found, found.layers, bundle, package, on_top=False) if layer else None
    if edited := found.edited(plan.changes if plan else None):
        return "drifted", [f"{path} was changed after the series was applied" for path in edited]
    if found.layers and not layer:
        return "drifted", [f"{package.name} carries another series, {other.image}" for other in found.layers]
    versions = f"{package.name} {found.install.version} is installed, the pin is {package.version}"
    other_release = [] if found.install.is_release(package.version) else [versions]
    if not (layer and plan):
        pinned = package.without(bundle.left_out).pristine_digests()
        drifted = [path for path, digest in pinned.items() if found.current_digest(path) != digest]
        notes = [f"{path} is not the pinned file" for path in drifted]
        return "drifted" if drifted else "pristine", other_release + notes
    if other_release and not layer.drift:
        return "drifted", other_release
    if plan.errors or not plan.is_recorded_in(found):
        if unwanted := [name for name in layer.patches if name in bundle.left_out]:
            return "outdated", [f"{name} is applied, and is not asked for" for name in unwanted]
        if any(patch.name in layer.left_out for patch in package.without(bundle.left_out).patches):
            return "partial", []
        return "outdated", [f"{package.name} carries another revision of the series"]
    if missing := [path for path, file in plan.changes.items() if found.current(path) != file]:
        return "partial", [f"{path} is not patched" for path in missing]
    if found.receipt and found.guarding.is_missing(found.receipt):
        return "partial", [f"{package.name} lacks the start-up guard for these files; apply the series again"]
    return "applied", other_release + [f"{path} is not the pinned file" for path in plan.drifted]
