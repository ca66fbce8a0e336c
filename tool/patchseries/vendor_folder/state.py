"""Where work on an image stands: its series, how far that is applied, and the edits on top."""

from __future__ import annotations

import os
from shlex import quote

from patchseries.errors import NOTHING_CHANGED, SeriesError, abridged
from patchseries.model.series_file import find_patch
from patchseries.model.stack import Stack
from patchseries.repo.workspace import Workspace
from patchseries.vendor_folder.folder import VendorFolder


class VendorState:
    """A vendor folder beside its series, which git or the user may have changed since the folder was written."""

    def __init__(self, workspace: Workspace, image: str | None) -> None:
        self._workspace = workspace
        self.image = workspace.image(image)
        self.folder = VendorFolder(workspace.root, self.image)
        workspace.repo.drafts.update(self.folder.drafts)
        self.names = workspace.repo.series(self.image).patches
        applied = set(self.folder.applied)
        self.count = max((index + 1 for index, name in enumerate(self.names) if name in applied), default=0)
        """How many of the series' patches are applied. They are known by name."""
        last = self.folder.applied[-1:]
        self.lost_top = last[0] if last != self.names[: self.count][-1:] else None
        """The folder's top patch, if the series no longer lists it, or lists it below another applied one."""
        self.is_forced = bool(self.folder.checkout and self.folder.checkout.forced and not self.lost_top)

    @property
    def top(self) -> str:
        if self.lost_top:
            raise self._lost_top_error(self.lost_top)
        if not self.count:
            push = f"run `series push -s {self.image}`, or " if self.names else ""
            raise SeriesError(
                f"no patch is applied in {self.folder.label}",
                hint=f"{push}start one with `series new -s {self.image} NAME`",
                code="no-patch-applied",
            )
        return self.names[self.count - 1]

    def require_top_applies(self) -> None:
        """Refuse while the top patch is one that was pushed by force."""
        if self.is_forced:
            raise SeriesError(
                f"{self.top} was pushed by force",
                hint=f"finish it and run `series refresh {self.image}`, or run `series pop -s {self.image}`",
            )

    def patch_named(self, typed: str | None, *, or_parked: bool = False) -> str:
        """The full name of the patch that the user typed, or of the top patch if none was."""
        known = [*self.names, *self._workspace.repo.parked(self.image)] if or_parked else self.names
        return self.top if typed is None else find_patch(typed, known, f"patch in {self.image}")

    def stack_under_edits(self) -> Stack:
        """The applied patches as the series now has them, if the unsaved edits still fit on top.

        A top patch that was pushed by force counts as empty: what there is of it is among the edits.
        """
        if self.is_forced:
            top = self._workspace.repo.patch(self.top)
            stack = self._workspace.stack(self.image, self.count - 1).with_patch(top, {})
            checkout, entries = self.folder.checkout, stack.entries()
            assert checkout
            is_same = checkout.has_patch(top)
            if not is_same or any(entries.get(path) != checkout.files.get(path) for path in top.paths):
                changed = f"a file beneath {top.name}" if is_same else top.name
                raise SeriesError(
                    f"{changed} has changed since it was pushed by force, and saving could lose some of its hunks",
                    details=[NOTHING_CHANGED],
                    hint=f"keep your edits with `series diff -z -s {self.image} > {self._edits_file}`, run `series pop "
                    f"-f -s {self.image}` and `series push -f -s {self.image}`, and make them again",
                    code="changed-beneath-edits",
                )
        else:
            stack = self._workspace.stack(self.image, self.count)
        self.require_edits_fit(stack)
        return stack

    def stack_as_written(self) -> Stack:
        """What was put in the folder, whatever has become of the series and the pins since."""
        record = self.folder.checkout and self.folder.checkout.recorded()
        if not record:
            return self.stack_under_edits()
        pins, patches = record
        return self._workspace.pristine(pins, patches).push(patches)

    def require_edits_fit(self, stack: Stack) -> None:
        """Refuse if `stack` has changed an edited file since the folder was written: saving would undo that change."""
        expected = self.folder.checkout.files if self.folder.checkout else {}
        entries = stack.entries() if self.folder.edited else {}
        if stale := [
            path
            for path in self.folder.edited
            if entries.get(path) not in (expected.get(path), self.folder.on_disk.get(path))
        ]:
            raise SeriesError(
                f"the series or its pins changed beneath the edits in {self.folder.label}",
                details=[*abridged(stale), NOTHING_CHANGED],
                hint=self._how_to_keep_edits(),
                code="changed-beneath-edits",
            )

    def _how_to_keep_edits(self) -> str:
        image, checkout = self.image, self.folder.checkout
        if not (checkout and checkout.recorded()):
            return f"copy the edited files aside, run `series apply {image} --force`, and make the edits again"
        return (
            f"to keep the edits, run `series diff -z -s {image} > {self._edits_file}`, `series apply {image} --force` "
            f"and `series import {self._edits_file} --into {image} --directory .`"
        )

    @property
    def _edits_file(self) -> str:
        """Where a hint says to save the edits. In a vendor folder, `apply --force` would delete the file."""
        return os.path.relpath(self._workspace.root / "edits.diff", self._workspace.start)

    def _lost_top_error(self, name: str) -> SeriesError:
        change = f"now lists it below {self.names[self.count - 1]}" if name in self.names else "no longer lists it"
        error = SeriesError(
            f"{name} is on top in {self.folder.label}, but series/{self.image} {change}",
            details=[*(f"{path} has unsaved edits" for path in abridged(self.folder.edited)), NOTHING_CHANGED],
            code="top-patch-lost",
        )
        if not self.folder.edited:
            error.hints = [f"run `series apply {self.image}` to bring the folder up to date"]
        elif name in self.names:
            error.hints = [f"save the edits in it with `series refresh {self.image} -P {quote(name)}`"]
        else:
            error.hints = [
                "bring the patch back, as with `git stash pop` or `git checkout -`, and run this again",
                f"or, {self._how_to_keep_edits()}",
            ]
        return error
