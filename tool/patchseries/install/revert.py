"""Take a series off installed packages, and leave any other that they carry."""

from __future__ import annotations

from patchseries.errors import Problems, SeriesError
from patchseries.install.bundle import Bundle
from patchseries.install.caches import caches_at_risk
from patchseries.install.layers import plan_without
from patchseries.install.locate import Site
from patchseries.install.outcome import Written
from patchseries.install.status import status_of
from patchseries.install.survey import Survey, edit_errors, locked_site, write_plans
from patchseries.reporter import Reporter


def revert(bundle: Bundle, site: Site, reporter: Reporter, *, force: bool = False) -> Written:
    """Restore the files of the bundle's series. Only with `force` are later edits to them overwritten."""
    with locked_site(site, reporter):
        survey = Survey(bundle, site, lenient=True)
        carrying = [found for found in survey.packages if found.layer_of(bundle.image)]
        if not carrying and bundle.wanted_packages() and (status := status_of(bundle, site)).state != "pristine":
            raise SeriesError(
                f"{bundle.image} left no receipt here, and the files are not pristine",
                details=status.notes,
                hint="revert the series that is applied, or reinstall the package",
                code="not-applied",
            )
        plans = [(found, plan_without(found, {bundle.image})) for found in carrying]
        errors = [] if force else edit_errors(carrying)
        if errors := errors + [error for _, plan in plans for error in plan.errors]:
            raise Problems(errors)
        files = write_plans(plans)
        caches = [cache.folder for cache in caches_at_risk(files)]
        return Written(bundle.image, survey.locations(), files, survey.fingerprint(), caches=caches)
