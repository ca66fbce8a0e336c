"""Replace a patch's content, and carry the later patches of every series onto it."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.errors import Problems, SeriesError, file_line
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Patch, pin_of
from patchseries.repo.files_tables import update_tables
from patchseries.repo.shared_patches import misplaced_hunks, unambiguous_everywhere
from patchseries.repo.workspace import Workspace
from patchseries.restack.driver import Rebase
from patchseries.restack.step import SeriesToCarry, Step


class Rewrite(NamedTuple):
    patch: Patch
    """As it was written; it may have gained context."""
    carried: list[str]
    """The later patches that were rewritten to follow it."""
    stranded: list[Step]
    """The later patches that conflict, or have nothing left to change. Their files are as they were."""
    errors: list[SeriesError]
    """Why series that applied before no longer do."""
    misplaced: list[SeriesError]
    """The hunks that now land on different code in two series. Nothing may overrule these."""

    def require_fit(self, hint: str) -> None:
        """Refuse unless every series that applied before still does."""
        if self.errors or self.misplaced:
            raise Problems([*self.misplaced, *self.errors], hint=hint)


def rewrite_patch(workspace: Workspace, new: Patch, *, made_in: str) -> Rewrite:
    """Put `new` in the place of the stored patch of its name, among the repository's pending changes.

    The carried patches and the pins' files tables are written too; vendor folders are left alone. What no longer
    fits is returned, not raised, so call `require_fit` on the result. `made_in` is the image whose tree `new` was
    made on.
    """
    repo = workspace.repo
    uses = [(image, name) for name in repo.patch_aliases(new.name) for image in repo.images_using(name)]
    indexes = {image: repo.series(image).patches.index(name) for image, name in uses}
    bases = {
        (image, name): workspace.stack(image, indexes[image])
        for image, name in uses
        if not workspace.failing_patches(image, indexes[image])
    }
    if home := bases.get((made_in, new.name)):
        trees = [base.trees[pin_of(name)] for (_, name), base in bases.items()]
        new = unambiguous_everywhere(new, home.trees[new.pin], trees)
    series = []
    for (image, name), base in bases.items():
        own = new._replace(name=name)
        # Later patches can only be carried from a tree that they fit.
        if not workspace.failing_patches(image) and not base.trees[own.pin].attempt(own).errors:
            later = repo.patches(image)[indexes[image] + 1 :]
            series.append(SeriesToCarry(image, later, base.push([repo.patch(name)]), base.push([own]), replaced=name))
    changed = [step for step in Rebase(workspace, series).steps.values() if step.carried.patch != step.patch]
    stranded = [step for step in changed if not step.carried.patch]
    written = [new, *(step.carried.patch for step in changed if step.carried.patch)]
    names = [alias for patch in written for alias in repo.patch_aliases(patch.name)]
    affected = sorted({image for name in names for image in repo.images_using(name)})
    failed_before = {image for image in affected if workspace.failing_patches(image)}
    for patch in written:
        repo.write_patch(patch.name, render_patch(patch))
    update_tables(workspace, {pin_of(name) for name in names} & repo.pins.keys())
    errors = [_stranded_error(step) for step in stranded]
    for image in affected:
        failure = _first_failure(workspace, image)
        if failure and image in failed_before:
            workspace.reporter.warn(f"{image} still does not apply: {failure.message}")
        elif failure and not errors:
            message = f"{image} would no longer apply: {failure.message}"
            errors.append(SeriesError(message, details=failure.details, code="breaks-series"))
    carried = [patch.name for patch in written[1:]]
    return Rewrite(new, carried, stranded, errors, list(misplaced_hunks(workspace, names)))


def _stranded_error(step: Step) -> SeriesError:
    places = [f"at {file_line(x.path, x.line)}" for x in step.carried.conflicts]
    outcome = "would conflict with this change" if places else "would have nothing left to change"
    return SeriesError(f"{step.patch.name}, later in {step.image}, {outcome}", details=places, code="breaks-series")


def _first_failure(workspace: Workspace, image: str) -> SeriesError | None:
    return next((errors[0] for errors in workspace.failing_patches(image).values()), None)
