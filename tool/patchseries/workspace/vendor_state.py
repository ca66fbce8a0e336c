"""Where work on an image stands: its series, how far that is applied, and the edits on top."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.core.trees.stack import Stack
from patchseries.errors import SeriesError, UsageError, abridged, unknown
from patchseries.targets.vendor import VendorFolder
from patchseries.workspace.workspace import Workspace


class VendorState:
    def __init__(self, workspace: Workspace, image: str | None) -> None:
        self._workspace = workspace
        self.image = workspace.image(image)
        self.folder = VendorFolder(workspace.root, self.image)
        self.names = workspace.repo.series(self.image).patches
        applied = set(self.folder.applied)
        self.count = max((index + 1 for index, name in enumerate(self.names) if name in applied), default=0)
        """How many patches are applied. The series may have been edited since, so they are known by name."""
        checkout = self.folder.checkout
        self.is_forced = bool(
            checkout and checkout.forced and self.folder.applied[-1:] == self.names[: self.count][-1:]
        )

    @property
    def top(self) -> str:
        if not self.count:
            raise SeriesError(
                f"no patch is applied in {self.folder.label}",
                hint=f"run `series push -s {self.image}`, or start one with `series new -s {self.image} NAME`",
            )
        return self.names[self.count - 1]

    def require_top_applies(self) -> None:
        if self.is_forced:
            raise SeriesError(f"{self.top} was pushed by force", hint="finish it and run `series refresh`, or pop it")

    def patch_named(self, typed: str | None) -> str:
        """The top patch by default. `patches/`, the pin and `.patch` may each be left off."""
        if typed is None:
            return self.top
        wanted = typed.strip().removeprefix("patches/")
        spellings = {
            name: {form + end for form in (stem, stem.partition("/")[2]) for end in ("", name[len(stem) :])}
            for name in self.names
            for stem in [name.removesuffix(".patch")]
        }
        found = [wanted] if wanted in self.names else [name for name in self.names if wanted in spellings[name]]
        if len(found) > 1:
            raise UsageError(f"{typed} could be {' or '.join(found)}", hint="give the whole name")
        if not found:
            known = self.names if "/" in wanted else [name.partition("/")[2] for name in self.names]
            raise unknown(f"patch in {self.image}", typed, known, hint="start one with `series new NAME`")
        return found[0]

    def stack_under_edits(self) -> tuple[Stack, Stack]:
        """The stack below the top patch, and the one that the unsaved edits were made to."""
        top = self._workspace.repo.patch(self.top)
        below = self._workspace.stack(self.image, self.count - 1)
        edited = below.with_patch(top, {}) if self.is_forced else self._workspace.stack(self.image, self.count)
        self.require_edits_fit(edited)
        return below, edited

    def require_edits_fit(self, stack: Stack) -> None:
        """An edit to a file that has since changed beneath it would undo that change."""
        expected = self.folder.checkout.files if self.folder.checkout else {}
        entries = stack.entries() if self.folder.edited else {}
        if stale := [
            path
            for path in self.folder.edited
            if entries.get(path) not in (expected.get(path), self.folder.on_disk.get(path))
        ]:
            raise SeriesError(
                f"the series or its pins changed beneath the edits in {self.folder.label}",
                details=[*abridged(stale), "nothing was changed"],
                hint=f"copy those files aside, run `series apply {self.image} --force`, and make the edits again",
            )


class Named(NamedTuple):
    image: str
    patch: str


class TopChange(NamedTuple):
    image: str
    patches: list[str]
    """Those that were pushed or popped."""
    top: str | None
    rejects: list[str]
    """The .rej files of a forced push."""


def count_after_steps(state: VendorState, to: str | None, direction: int) -> int:
    if to is None or to.isdecimal():
        return min(max(state.count + direction * int(to or 1), 0), len(state.names))
    return state.names.index(state.patch_named(to)) + 1
