"""Apply a series to installed packages."""

from __future__ import annotations

import shlex

from patchseries.errors import Problems, SeriesError, UsageError
from patchseries.install.bundle import Bundle, Package
from patchseries.install.caches import as_in_wheel, caches_at_risk
from patchseries.install.layers import InstallPlan, plan_with, plan_without
from patchseries.install.locate import Site
from patchseries.install.outcome import Written
from patchseries.install.package import Installed
from patchseries.install.prebuilt import prebuilt_errors
from patchseries.install.survey import Survey, edit_errors, locked_site, write_plans
from patchseries.model.packages.metadata import public_version
from patchseries.reporter import Reporter


def apply(bundle: Bundle, site: Site, reporter: Reporter, **switches: bool) -> Written:
    """Patch every package of the bundle, or none. `apply_installed` explains the switches."""
    with locked_site(site, reporter):
        survey, plans = checked_plans(bundle, site, reporter, **switches)
        files = write_plans(plans)
        fingerprint = survey.fingerprint()
    touched = [as_in_wheel(x.name, path) for x in bundle.wanted_packages() for path in x.pristine_digests()]
    folders = [cache.folder for cache in caches_at_risk([*touched, *files])]
    for folder in folders:
        reporter.note(f"the guard gives the patched code a folder of its own in {folder}")
    return Written(bundle.image, survey.locations(), files, fingerprint, left_out=bundle.left_out, caches=folders)


def checked_plans(
    bundle: Bundle,
    site: Site,
    reporter: Reporter,
    *,
    allow_drift: bool = False,
    allow_prebuilt: bool = False,
    replace: bool = False,
    on_top: bool = False,
    force: bool = False,
) -> tuple[Survey, list[tuple[Installed, InstallPlan]]]:
    """What each package is to hold, or else a refusal. Call it under `locked_site`."""
    if replace and on_top:
        raise UsageError("--replace reverts the series that is there, and --on-top keeps it", hint="give one of them")
    if bundle.left_out:
        _require_names_kept(bundle, site, on_top=on_top)
    survey = Survey(bundle, site)
    replaced = {layer.image for found in survey.own for layer in found.layers if replace} - {bundle.image}
    leaving = {bundle.image, *replaced}
    plans = [(x, plan_without(x, leaving)) for x in survey.others if any(map(x.layer_of, leaving))]
    errors = [error for _, plan in plans for error in plan.errors]
    is_applied = any(found.layer_of(bundle.image) for found in survey.packages)
    for package, found in survey.targets:
        kept = package.without(bundle.left_out)
        site.require_unshadowed(found.root, list(kept.pristine_digests()))
        others = [layer for layer in found.layers if layer.image not in replaced]
        # A series may reach a further package, where one that was put on top of it has come first.
        may_join = on_top or (is_applied and all(layer.on_top for layer in others))
        if others and not may_join and not found.layer_of(bundle.image):
            raise _another_series_error(bundle.image, others[0].image)
        bypasses = prebuilt_errors(kept, bundle.prebuilt_modules, found.root, site)
        plan = plan_with(found, others, bundle, package, on_top=on_top, prebuilt=bool(bypasses))
        if on_top:
            _require_own_name(bundle.image, found, plan)
        errors += [] if allow_prebuilt else bypasses
        errors += _errors_with_drift(package, found, plan, reporter, allow_drift)
        plans.append((found, plan))
    lost = [] if force else [error for found, plan in plans for error in edit_errors([found], plan.changes)]
    if lost or errors:
        raise Problems(lost + errors)
    return survey, plans


def _require_names_kept(bundle: Bundle, site: Site, *, on_top: bool) -> None:
    """Refuse to leave out a patch whose names a later one uses, as the installed files show it."""
    from patchseries.languages.python.needed_names import require_names_kept

    targets = Survey(bundle._replace(left_out=[]), site, lenient=True).targets
    # A lower series may hold the very patch that is left out.
    readers = {x.name: found.current if on_top else found.unpatched for own, found in targets for x in own.patches}
    patches = sorted((x for own, _ in targets for x in own.patches), key=lambda x: bundle.series.index(x.name))
    require_names_kept(patches, bundle.left_out, lambda patch, path: readers[patch.name](path))


def _another_series_error(image: str, other: str) -> SeriesError:
    return SeriesError(
        f"the series {other} is already applied to these packages",
        hint=f"pass --on-top to add {image} to it, or --replace to revert it first",
        code="another-series",
    )


def _require_own_name(image: str, found: Installed, plan: InstallPlan) -> None:
    """Refuse where --on-top would take the place of a lower series, only because both have the same name."""
    older = found.layer_of(image)
    if older and not older.on_top and not plan.is_recorded_in(found):
        raise SeriesError(
            f"a different series named {image} is already applied, and it was not applied with --on-top",
            hint="give this series another name; or leave out --on-top, so that it takes the other's place",
            code="another-series",
        )


def _errors_with_drift(
    package: Package, found: Installed, plan: InstallPlan, reporter: Reporter, allow_drift: bool
) -> list[SeriesError]:
    """The plan's errors, plus one if the install differs from the pin. Drift that is allowed gets only a warning."""
    versions = f"{package.name} {found.install.version} is installed, the pin is {package.version}"
    is_other_release = not found.install.is_release(package.version)
    errors = list(plan.errors)
    if allow_drift or (not errors and plan.is_recorded_in(found)):
        if is_other_release:
            reporter.warn(f"DRIFT: {versions}; nobody has checked the series against it")
        for path in plan.drifted:
            reporter.warn(f"DRIFT: {path} is not the pinned file; nobody has checked the patch against it")
    elif plan.drifted or is_other_release:
        files = [f"{path}: {'other content' if found.unpatched(path) else 'missing'}" for path in plan.drifted]
        remedy = "install the pinned release" if is_other_release else "reinstall it"
        drift = SeriesError(
            f"the installed {package.name} differs from its pin",
            details=files or ["the files that the series touches match, but the code that they use may not"],
            hint=remedy + ("" if errors else ", or pass --allow-drift: every hunk still matches once"),
            code="drift",
        )
        errors.insert(0, drift)
    if errors and is_other_release:
        installed = shlex.quote(f"{package.name}=={public_version(found.install.version)}")
        errors[-1].hints.append(f"{versions}; run `series refresh --to {installed}`")
    if errors and not any(error.hints for error in errors):
        errors[-1].hints.append("`series check` tells whether it applies to the pin; --without PATCH leaves it out")
    return errors
