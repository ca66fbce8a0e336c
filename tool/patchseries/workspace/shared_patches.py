"""A patch that several series list must mean the same place in each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator

from patchseries.core.patch.diff import hunks_for
from patchseries.core.patch.match import Lines, place_hunks
from patchseries.core.patch.model import FileDiff, Patch, split_lines
from patchseries.core.trees.landings import HunkMatches, hunks_apart, landings
from patchseries.core.trees.tree import Patched
from patchseries.errors import SeriesError
from patchseries.workspace.workspace import Workspace


def misplaced_hunks(workspace: Workspace, names: Collection[str] | None = None) -> Iterator[SeriesError]:
    """An error for each hunk of these patches (default: all) that lands on different code in two series."""
    repo = workspace.repo
    distinct = {tuple(repo.series(image).patches): image for image in reversed(repo.images())}
    uses = Counter(repo.patch_identity(name) for listed in distinct for name in listed)
    shared = {key for key in (uses if names is None else map(repo.patch_identity, names)) if uses[key] > 1}
    first: dict[tuple[str, FileDiff], tuple[str, HunkMatches]] = {}
    for listed, image in sorted(distinct.items(), key=lambda item: item[1]):
        if shared.isdisjoint(map(repo.patch_identity, listed)):
            continue
        patches = repo.patches(image)
        for landing in landings(workspace.pristine(repo.pins_of(image), patches), patches):
            if (key := repo.patch_identity(landing.patch)) not in shared:
                continue
            other_image, other = first.setdefault((key, landing.diff), (image, landing))
            for index in hunks_apart(other, landing):
                yield SeriesError(
                    f"{landing.patch} would change different code in {other_image} and in {image}",
                    details=[
                        f"hunk {index + 1} of {landing.diff.paths[0]} matches at line {other.places[index] + 1} in "
                        f"{other_image}, and a look-alike at line {landing.places[index] + 1} in {image}"
                    ],
                    hint="give each of these series a patch of its own for that change",
                    code="shared-patch-misplaced",
                )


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
