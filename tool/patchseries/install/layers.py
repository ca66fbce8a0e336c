"""Work out in memory what a package holds under one series, or under several stacked with `--on-top`."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from patchseries.errors import SeriesError
from patchseries.install.bundle import Bundle, Package
from patchseries.install.package import Installed
from patchseries.install.prebuilt import bypassable
from patchseries.install.receipt import Layer
from patchseries.model.patch.apply import Read, attempt_patch
from patchseries.model.patch.values import Changes, File, Patch, digest_of


class InstallPlan(NamedTuple):
    """What one installed package is to hold. It may be written only if it has no errors."""

    layers: list[Layer]
    """The series, lowest first, as the new receipt will list them."""
    changes: Changes
    """What all of them together make of the unpatched package."""
    drifted: list[str]
    """The files of the series being applied that are not its pin's."""
    errors: list[SeriesError]

    def is_recorded_in(self, found: Installed) -> bool:
        """Whether the package's receipt already records this result."""
        after = {path: digest_of(file) for path, file in self.changes.items()}
        drift = [layer.drift for layer in self.layers]
        return found.receipt is not None and (found.receipt.after, [x.drift for x in found.layers]) == (after, drift)


def plan_with(
    found: Installed, others: list[Layer], bundle: Bundle, package: Package, *, on_top: bool, prebuilt: bool = False
) -> InstallPlan:
    """Plan `others` plus the bundle's series, which replaces its older revision or else goes on top."""
    older = found.layer_of(bundle.image)
    own = Layer(bundle.image, [], False, bundle.left_out, older.on_top if older else on_top, package, prebuilt=prebuilt)
    if not prebuilt:
        own = own._replace(bypassed_by=bypassable(package.without(bundle.left_out).patches, bundle.prebuilt_modules))
    layers = [own if layer is older else layer for layer in others] if older else [*others, own]
    return _plan(found, layers, own)


def plan_without(found: Installed, images: set[str]) -> InstallPlan:
    """Plan the package with these series taken off, and the others kept."""
    return _plan(found, [layer for layer in found.layers if layer.image not in images], None)


def _plan(found: Installed, layers: list[Layer], own: Layer | None) -> InstallPlan:
    """Apply each layer in turn to the unpatched files. `own` is the new one; the rest come from the receipt."""
    plan = InstallPlan([], {}, [], [])

    def read(path: str) -> File | None:
        return plan.changes[path] if path in plan.changes else found.unpatched(path)

    for layer in layers:
        package, is_own = layer.package, layer is own
        if package is None:
            result, errors = _result_of_lowest(found, layer)
        else:
            # A series may be pinned to the stock package, or to one that has the lower series already.
            drifted = [
                path
                for path, digest in package.without(layer.left_out).pristine_digests().items()
                if digest != found.unpatched_digest(path) and digest != digest_of(read(path))
            ]
            patches = _kept_patches(package, layer.left_out, read)
            result, errors = _apply_patches(patches, read, only_once=bool(drifted or plan.layers or not is_own))
            if is_own:
                plan.drifted.extend(drifted)
                if plan.layers and not errors:
                    errors = _hidden_twin_errors(found, package._replace(patches=patches), plan.changes)
                if plan.layers and errors:
                    errors[-1].hints.append(_hint_for_top(plan.layers, patches))
            elif not plan.errors and (errors or (drifted and not layer.drift)):
                errors = [_dependency_error(layer, errors, drifted)]
            else:
                errors = []
            names = [patch.name for patch in patches]
            drift = bool(drifted) or ((is_own or layer.drift) and not found.install.is_release(package.version))
            layer = layer._replace(patches=names, drift=drift, package=package._replace(patches=patches))
        plan.layers.append(layer._replace(result=result))
        plan.changes.update(result)
        plan.errors.extend(errors)
    return plan._replace(changes={path: file for path, file in plan.changes.items() if file != found.unpatched(path)})


def _kept_patches(package: Package, left_out: list[str], read: Read) -> list[Patch]:
    if not any(patch.name in left_out for patch in package.patches):
        return package.patches
    from patchseries.model.patch.leave_out import leave_out

    return leave_out(package.patches, left_out, read)


def _apply_patches(patches: list[Patch], read: Read, *, only_once: bool) -> tuple[Changes, list[SeriesError]]:
    changes: Changes = {}
    errors = []
    for patch in patches:
        attempt = attempt_patch(patch, lambda x: changes[x] if x in changes else read(x), only_once=only_once)
        changes.update(attempt.changes)
        errors += attempt.errors
    return changes, errors


def _result_of_lowest(found: Installed, layer: Layer) -> tuple[Changes, list[SeriesError]]:
    """The files as the lowest series left them. While it is alone, they are read from the package and checked."""
    if layer.result is not None or found.receipt is None:
        return layer.result or {}, []
    result = {path: found.current(path) for path in found.receipt.after}
    if changed := [path for path, file in result.items() if digest_of(file) != found.receipt.after[path]]:
        message = f"these files are no longer as the series {layer.image} left them"
        return result, [SeriesError(message, details=changed, hint=f"apply {layer.image} again first")]
    return result, []


def _hidden_twin_errors(found: Installed, package: Package, beneath: Changes) -> list[SeriesError]:
    """Errors for hunks that match twice in the pinned file. A lower series may have changed the place they mean."""
    pinned = package.pristine_digests()
    if beneath.keys().isdisjoint(pinned) or any(found.unpatched_digest(path) != pinned[path] for path in pinned):
        return []
    return _apply_patches(package.patches, found.unpatched, only_once=True)[1]


def _hint_for_top(beneath: list[Layer], patches: list[Patch]) -> str:
    images = " and ".join(layer.image for layer in beneath)
    if shared := [patch.name for patch in patches if any(patch.name in layer.patches for layer in beneath)]:
        return f"{images} has some of the same patches; pass {' '.join(f'--without {shlex.quote(x)}' for x in shared)}"
    return f"on top of {images}, every hunk must match exactly once; put both sets of patches in one series instead"


def _dependency_error(layer: Layer, errors: list[SeriesError], drifted: list[str]) -> SeriesError:
    return SeriesError(
        f"the series {layer.image} was applied on top, and depends on what lies beneath it",
        details=[error.message for error in errors] or [f"{path} would not be its pinned file" for path in drifted],
        hint=f"revert {layer.image} first",
        code="series-needed",
    )
