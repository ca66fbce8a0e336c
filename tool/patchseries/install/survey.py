"""The installed packages that a command on one series has to look at."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from patchseries.disk.transaction import Transaction, locked, recover
from patchseries.errors import SeriesError
from patchseries.install.bundle import Bundle, Package
from patchseries.install.caches import as_in_wheel
from patchseries.install.checkout_receipt import copy_name
from patchseries.install.layers import InstallPlan, plan_with
from patchseries.install.locate import Site
from patchseries.install.outcome import AppliedSeries
from patchseries.install.package import Installed
from patchseries.install.receipt import RECEIPT
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.values import Changes, fingerprint
from patchseries.reporter import Reporter


class Survey:
    """The series' packages and all others that have a receipt, as they are installed. Make it under `locked_site`.

    With `lenient`, it is no error if a package of the series is not installed.
    """

    def __init__(self, bundle: Bundle, site: Site, *, lenient: bool = False) -> None:
        self.targets: list[tuple[Package, Installed]] = []
        """The packages that get a patch."""
        self.others: list[Installed] = []
        """Every other package that carries some series."""
        self.own: list[Installed] = []
        """The series' packages, also those whose patches are all left out."""
        self._bundle = bundle
        by_name = {normalized(package.name): package for package in bundle.packages}
        wanted = {normalized(package.name) for package in bundle.wanted_packages()}
        for name, package in by_name.items():
            if name in site.installs or (name in wanted and not lenient):
                found = Installed(site.install_of(name), list(package.pristine_digests()))
                _recognise(bundle, package, found)
                self.own.append(found)
                if name in wanted:
                    self.targets.append((package, found))
                elif found.receipt:
                    self.others.append(found)
        for name, (install, *_) in site.installs.items():
            may_have_receipt = os.path.exists(os.path.join(install.info, RECEIPT)) or b'"editable"' in install.origin
            if name not in by_name and may_have_receipt and (found := Installed(install, [])).receipt:
                self.others.append(found)

    @property
    def packages(self) -> list[Installed]:
        return [*(found for _, found in self.targets), *self.others]

    def locations(self) -> list[str]:
        return sorted({found.root for _, found in self.targets})

    def patched_paths(self) -> list[str]:
        """The files that any series has changed, by the paths that the compile caches know."""
        return [
            as_in_wheel(found.install.package, path)
            for found in self.packages
            for path in (found.receipt.after if found.receipt else ())
        ]

    def fingerprint(self) -> str:
        """A digest of the files that this series and all others touch, as they are now."""
        own = [layer for found in self.packages if (layer := found.layer_of(self._bundle.image))]
        left_out = [name for layer in own for name in layer.left_out] if own else self._bundle.left_out
        owners = {path: found for found in self.packages if found.receipt for path in found.receipt.after}
        for package, found in self.targets:
            owners |= dict.fromkeys(package.without(left_out).pristine_digests(), found)
        return fingerprint({path: found.current_digest(path) for path, found in owners.items()})

    def applied_series(self) -> list[AppliedSeries]:
        """Every series that the receipts name, the lowest first."""
        series: dict[str, AppliedSeries] = {}
        stacks = [list(found.layers) for found in self.packages]
        while stacks := [stack for stack in stacks if stack]:
            above = {layer.image for stack in stacks for layer in stack[1:]}
            layer = min(stacks, key=lambda stack: (stack[0].on_top, stack[0].image in above)).pop(0)
            entry = series.setdefault(layer.image, AppliedSeries(layer.image, [], []))
            entry.patches.extend(layer.patches)
            entry.left_out.extend(name for name in layer.left_out if name not in entry.left_out)
        return list(series.values())


def _recognise(bundle: Bundle, package: Package, found: Installed) -> None:
    """Take note of files that hold the series' result although no receipt says so, as after an overlay or a capture."""
    listed = found.receipt.before if found.receipt else {}
    pinned = package.pristine_digests()
    if any(path not in listed and found.current_digest(path) != digest for path, digest in pinned.items()):
        from patchseries.install.recognise import inferred_originals, inferred_receipt

        if not found.receipt:
            found.receipt = inferred_receipt(bundle.image, package, found)
            return
        found.inferred_originals = inferred_originals(package.without(bundle.left_out), found, listed)
    if (layer := found.layer_of(bundle.image)) and (found.inferred_originals or found.edited()):
        as_applied = bundle._replace(left_out=layer.left_out)
        plan = plan_with(found, found.layers, as_applied, package, on_top=False, prebuilt=layer.prebuilt)
        if not plan.errors and [x.drift for x in plan.layers] == [x.drift for x in found.layers]:
            found.take_as_applied(plan.layers, plan.changes)


@contextmanager
def locked_site(site: Site, reporter: Reporter, *, writing: bool = True) -> Iterator[None]:
    """Lock the site's folders. A command that writes first finishes what an interrupted one began."""
    with ExitStack() as locks:
        for folder in sorted({install.site for installs in site.installs.values() for install in installs}):
            locks.enter_context(locked(folder, reporter, shared=not writing))
            if writing:
                recover(folder, reporter)
        yield


def edit_errors(packages: list[Installed], planned: Changes | None = None) -> list[SeriesError]:
    """An error for each package with edits that writing would lose. An edit that `planned` has too is not lost."""
    return [
        SeriesError(
            f"files in {found.root} were changed after the series was applied",
            details=edited,
            hint=_hint_for_edits(found),
            code="unsaved-edits",
        )
        for found in packages
        if (edited := found.edited(planned))
    ]


def _hint_for_edits(found: Installed) -> str:
    hint = "save them as a patch with `series capture --site DIR`, or pass --force to overwrite them"
    if found.root == found.install.site:
        return hint
    return f"{hint}; if git has moved the checkout, delete {copy_name(found.install)} there and install it again"


def write_plans(plans: list[tuple[Installed, InstallPlan]]) -> list[str]:
    """Write all the packages in one transaction, and give the paths that changed."""
    if not plans:
        return []
    with Transaction(plans[0][0].install.site) as transaction:
        return [path for found, plan in plans for path in found.stage(transaction, plan.layers, plan.changes)]
