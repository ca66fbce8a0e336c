"""Plan a series as `apply` does, and make or find the view that shows the result."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from patchseries.disk.transaction import is_interrupted
from patchseries.errors import SeriesError
from patchseries.install.apply import checked_plans
from patchseries.install.bundle import Bundle
from patchseries.install.caches import as_in_wheel, caches_at_risk
from patchseries.install.guard_program import moved_caches
from patchseries.install.locate import Site
from patchseries.install.package import Installed
from patchseries.install.survey import locked_site
from patchseries.install.view.contents import Recorder, wanted_view
from patchseries.install.view.home import locked, views_home
from patchseries.install.view.layout import Layout
from patchseries.install.view.startup import BYTECODE, FRONT, TREE, mark_in_use
from patchseries.model.packages.metadata import normalized
from patchseries.reporter import Reporter

VARIABLE = "SERIES_VIEW"


class View(NamedTuple):
    folder: str
    fingerprint: str
    """As `apply` would report it."""
    trees: list[str]
    """The folders in it that hold the series' packages."""
    changed: list[str]
    """The install's files that it shows otherwise."""
    caches: list[str]
    """The variable of each compile cache that a patch of the series, left out or not, puts at risk."""

    def environment(self, base: Mapping[str, str]) -> dict[str, str]:
        """`base`, and what a program needs to see the view. The guards in the view move the compile caches."""
        front = os.path.join(self.folder, FRONT)
        settings = {
            VARIABLE: self.folder,
            "PYTHONPATH": os.pathsep.join(filter(None, [front, base.get("PYTHONPATH")])),
            "PYTHONPYCACHEPREFIX": os.path.join(self.folder, BYTECODE),
        }
        spare = os.path.join(os.path.dirname(self.folder), "caches")
        if "HOME" not in base and os.path.expanduser("~") == "~":  # FlashInfer does not import without one
            settings["HOME"] = spare
        for variable in self.caches:
            if not can_write(moved_caches([variable], self.fingerprint, base).get(variable, "")):
                settings[variable] = os.path.join(spare, variable.lower())
        return {**base, **settings}


def open_view(bundle: Bundle, site: Site, reporter: Reporter, home: str | None = None, /, **switches: bool) -> View:
    """The view of the install with the bundle's patches, which may be none. `switches` are those of `apply`.

    A view in a private `home` shares no bytecode with another run.
    """
    if outer := os.environ.get(VARIABLE):
        raise SeriesError(
            f"this command already runs on the view {outer}, and views do not stack",
            hint="put the patches of both in one series, or apply the lower one in place",
            code="view-unseen",
        )
    site = site.afresh()
    with locked_site(site, reporter, writing=False):
        if unfinished := next(filter(is_interrupted, site.folders), None):
            raise SeriesError(
                f"a command that was patching {unfinished} was interrupted",
                hint="run that command again, as a user who may write there",
            )
        survey, plans = checked_plans(bundle, site, reporter, **switches)
        touched = {found: [*(found.receipt.after if found.receipt else ()), *plan.changes] for found, plan in plans}
        trees, paths = [], []
        for package in (x for x in bundle.packages if normalized(x.name) in site.installs):
            install, own = site.install_of(normalized(package.name)), list(package.pristine_digests())
            found = next((x for x in touched if x.install is install), None) or Installed(install, own)
            touched.setdefault(found, own)
            trees.append(found.root)
            paths += [as_in_wheel(package.name, path) for path in own]
        recorder = Recorder()
        for found, plan in plans:
            found.stage(recorder, plan.layers, plan.changes)
        wanted = wanted_view(touched, recorder.changes, [site.given] if site.given else [])
        layout, place = Layout(wanted), home or views_home()
        with locked(place):
            folder = layout.find_or_make(place)
            if not home:  # the owner of a private one deletes it, which an open file would hinder on NFS
                mark_in_use(folder)
    trees = [os.path.join(folder, TREE) + root for root in dict.fromkeys(trees)]
    caches = [cache.variable for cache in caches_at_risk([*paths, *survey.patched_paths()])]
    return View(folder, survey.fingerprint(), trees, sorted(recorder.changes), caches)


def can_write(path: str) -> bool:
    """Whether this user could write in the folder, or make it."""
    while os.path.isabs(path) and not os.path.exists(path):
        path = os.path.dirname(path)
    return os.path.isabs(path) and os.access(path, os.W_OK)
