"""A patch that several series list must mean the same place in each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from patchseries.errors import Problems, SeriesError
from patchseries.model.patch.diff import hunks_for
from patchseries.model.patch.match import Lines, place_hunks
from patchseries.model.patch.values import FileDiff, Patch, split_lines
from patchseries.model.pins import Pin
from patchseries.model.stack import Stack
from patchseries.model.tree import Patched
from patchseries.repo.landings import HunkMatches, hunks_apart, landings
from patchseries.repo.workspace import Workspace

OpenPristine = Callable[[dict[str, Pin], list[Patch]], Stack]
"""Gives the pins' trees with the files that the patches touch, as `Workspace.pristine` does."""


def misplaced_hunks(
    workspace: Workspace,
    names: Collection[str] | None = None,
    *,
    in_image: str | None = None,
    pristine: OpenPristine | None = None,
) -> Iterator[SeriesError]:
    """An error for each hunk of these patches (default: all) that lands on different code in two series.

    With `in_image`, only for the hunks that are off their stated lines in that image.
    """
    repo = workspace.repo
    images = sorted(repo.images(), key=lambda image: image != in_image)
    distinct = {tuple(repo.series(image).patches): image for image in reversed(images)}
    uses = Counter(repo.patch_identity(name) for listed in distinct for name in listed)
    shared = {key for key in (uses if names is None else map(repo.patch_identity, names)) if uses[key] > 1}
    first: dict[tuple[str, FileDiff], tuple[str, HunkMatches]] = {}
    for listed, image in sorted(distinct.items(), key=lambda item: (item[1] != in_image, item[1])):
        if not (own := {name for name in listed if repo.patch_identity(name) in shared}):
            continue
        patches = _with_those_beneath(own, repo.patches(image))
        pins = {patch.pin: repo.pin(patch.pin) for patch in patches}
        for landing in landings((pristine or workspace.pristine)(pins, patches), patches):
            if landing.patch not in own:
                continue
            other_image, other = first.setdefault((repo.patch_identity(landing.patch), landing.diff), (image, landing))
            for index in hunks_apart(other, landing):
                if in_image is None or index in other.off_their_lines:
                    yield SeriesError(
                        f"{landing.patch} would change different code in {other_image} and in {image}",
                        details=[
                            f"hunk {index + 1} of {landing.diff.paths[0]} matches at line {other.places[index] + 1} "
                            f"in {other_image}, and a look-alike at line {landing.places[index] + 1} in {image}"
                        ],
                        hint="give each of these series a patch of its own for that change",
                        code="shared-patch-misplaced",
                    )


def require_same_places(workspace: Workspace, image: str, stack: Stack, pristine: OpenPristine | None = None) -> None:
    """Refuse if a hunk of the stack has left its stated line for other code than it changes in another series.

    `refresh` allows no such patch, but a merge or an edit to a series file can make one.
    """
    if len(workspace.repo.images()) < 2:
        return
    matches = landings(stack, stack.applied)
    if not (shifted := {landing.patch for landing in matches if landing.off_their_lines}):
        return
    errors: list[SeriesError] = []
    try:
        errors += misplaced_hunks(workspace, shifted, in_image=image, pristine=pristine)
    except SeriesError as error:  # another image's fault must not stop this one
        workspace.reporter.warn(f"could not compare {image}'s patches with those of other series: {error.message}")
    if errors:
        raise Problems(errors)


def _with_those_beneath(names: Collection[str], patches: Sequence[Patch]) -> list[Patch]:
    """The named patches, and the earlier ones that shape the files which they read."""
    needed: list[Patch] = []
    paths: set[str] = set()
    for patch in reversed(patches):
        if patch.name in names or not paths.isdisjoint(patch.paths):
            needed.append(patch)
            paths.update(patch.paths)
    return needed[::-1]


def unambiguous_everywhere(patch: Patch, made_on: Patched, other_trees: Collection[Patched]) -> Patch:
    """`patch`, with more context where a hunk matches twice in one of `other_trees`."""

    def widened(diff: FileDiff) -> FileDiff:
        own = made_on.get(diff.old_path) if diff.old_path else None
        if own is None or sum(diff.old_path in each.paths for each in patch.diffs) > 1:
            return diff
        texts = {file.data for tree in other_trees if (file := tree.get(diff.paths[0]))} - {own.data}
        others = [Lines(split_lines(text)) for text in texts]
        if not any(len(file.find(hunk.old, 2)) > 1 for file in others for hunk in diff.hunks):
            return diff
        lines = split_lines(own.data)
        places, failures = place_hunks(Lines(lines), diff.hunks)
        edits = [edit for index, at in places.items() for edit in diff.hunks[index].edits(at)]
        return diff if failures else diff._replace(hunks=hunks_for(lines, edits, others))

    return patch._replace(diffs=tuple(map(widened, patch.diffs)))
