"""Compare installed packages with a series."""

from __future__ import annotations

from collections.abc import Iterable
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
from patchseries.model.finding import Finding, about_files, note
from patchseries.reporter import Reporter

_WORST_FIRST: tuple[State, ...] = ("drifted", "outdated", "partial", "applied", "pristine")


def status(bundle: Bundle, site: Site, reporter: Reporter) -> Status:
    """The worst state of any package of the series, with notes that say why."""
    with locked_site(site, reporter, writing=False):
        found = status_of(bundle, site)
        if any(map(is_interrupted, site.folders)):
            return replace(
                found, state="partial", findings=[note("interrupted", "a command was interrupted; run it again")]
            )
        return found


def status_of(bundle: Bundle, site: Site) -> Status:
    """As `status`, for a caller that has locked the site already."""
    survey = Survey(bundle, site)
    verdicts = [_package_status(bundle, package, found) for package, found in survey.targets]
    for found in survey.others:
        if layer := found.layer_of(bundle.image):
            verdicts.append(("outdated", _not_asked_for(layer.patches)))
    states = {state for state, _ in verdicts}
    if states == {"applied", "pristine"}:
        states = {"partial"}
        unpatched = (package.name for package, found in survey.targets if not found.layers)
        verdicts.append(("partial", [note("not-patched", f"{name} is not patched") for name in unpatched]))
    state: State = next((state for state in _WORST_FIRST if state in states), "applied")
    notes = [each for _, notes in verdicts for each in notes]
    series = survey.applied_series()
    left_out = (name for each in series if each.image == bundle.image for name in each.left_out)
    notes += [note("left-out", f"{name} was left out", patch=name) for name in left_out]
    if len(series) > 1:
        listed = (f"{each.image} ({counted(len(each.patches), 'patch')})" for each in series)
        notes.append(note("other-series", f"the series here are, from the lowest: {', '.join(listed)}"))
    for package, found in survey.targets:
        kept = package.without(bundle.left_out)
        site.require_unshadowed(found.root, list(kept.pristine_digests()))
        bypasses = prebuilt_errors(kept, bundle.prebuilt_modules, found.root, site)
        notes += [note("prebuilt-modules", error.message) for error in bypasses]
        if bypasses and state == "applied" and (layer := found.layer_of(bundle.image)) and not layer.prebuilt:
            state = "partial"
    for cache in caches_at_risk(survey.patched_paths()) if state == "applied" else ():
        notes.append(note("own-cache", f"the guard gives the patched code a folder of its own in {cache.folder}"))
    edited = [path for _, found in survey.targets for path in found.edited()] if state == "drifted" else []
    return Status(bundle.image, state, survey.fingerprint(), survey.locations(), series, edited, notes)


def _package_status(bundle: Bundle, package: Package, found: Installed) -> tuple[State, list[Finding]]:
    layer = found.layer_of(bundle.image)
    plan = plan_with(found, found.layers, bundle, package, on_top=False) if layer else None
    if edited := found.edited(plan.changes if plan else None):
        return "drifted", about_files("edited", edited, "was changed after the series was applied")
    if found.layers and not layer:
        others = (other.image for other in found.layers)
        return "drifted", [note("other-series", f"{package.name} carries another series, {x}", image=x) for x in others]
    versions = f"{package.name} {found.install.version} is installed, the pin is {package.version}"
    other_release = [] if found.install.is_release(package.version) else [note("other-release", versions)]
    if not (layer and plan):
        pinned = package.without(bundle.left_out).pristine_digests()
        drifted = [path for path, digest in pinned.items() if found.current_digest(path) != digest]
        notes = about_files("not-pinned", drifted, "is not the pinned file")
        return "drifted" if drifted else "pristine", other_release + notes
    if other_release and not layer.drift:
        return "drifted", other_release
    if plan.errors or not plan.is_recorded_in(found):
        if unwanted := [name for name in layer.patches if name in bundle.left_out]:
            return "outdated", _not_asked_for(unwanted)
        if any(patch.name in layer.left_out for patch in package.without(bundle.left_out).patches):
            return "partial", []
        return "outdated", [note("other-revision", f"{package.name} carries another revision of the series")]
    if missing := [path for path, file in plan.changes.items() if found.current(path) != file]:
        return "partial", about_files("not-patched", missing, "is not patched")
    if found.receipt and found.guarding.is_missing(found.receipt):
        message = f"{package.name} lacks the start-up guard for these files; apply the series again"
        return "partial", [note("guard-missing", message)]
    return "applied", other_release + about_files("not-pinned", plan.drifted, "is not the pinned file")


def _not_asked_for(patches: Iterable[str]) -> list[Finding]:
    return [note("not-asked-for", f"{name} is applied, and is not asked for", patch=name) for name in patches]
