"""One pin's patches as an mbox, with the paths and authors that upstream's repository needs."""

from __future__ import annotations

from patchseries.export.git_identity import git_author
from patchseries.export.mbox import Author, author_of, render_mbox, repository_path
from patchseries.model.patch.diff import diff_changes, renames_in
from patchseries.model.patch.values import Patch
from patchseries.model.pins import Pin, outside_package
from patchseries.model.tree import Patched, Tree
from patchseries.repo.selection import Selection
from patchseries.repo.workspace import Workspace
from patchseries.upstream.spelling import parse_source

_NO_AUTHOR = Author("unknown", "unknown@invalid")


def mails_for(selection: Selection, pin: Pin, pristine: Tree) -> bytes:
    """The pin's patches as an mbox. Each diff is made afresh, so that its line numbers hold after the earlier mails."""
    tree, patches = Patched(pristine), []
    for patch in (patch for patch in selection.placed_patches() if patch.pin == pin.name and patch.diffs):
        changes = tree.attempt(patch).changes
        patches.append(patch._replace(diffs=diff_changes(tree.get, changes, renames_in(patch.diffs))))
        tree = tree.with_changes(changes)
    paths = _paths_in_checkout(selection.workspace, pin, [path for patch in patches for path in patch.paths])
    return render_mbox(patches, _authors(selection.workspace, patches), paths.__getitem__)


def _paths_in_checkout(workspace: Workspace, pin: Pin, paths: list[str]) -> dict[str, str]:
    source = parse_source(pin.source) if pin.source else None
    if source is None or source.kind != "git":
        return {path: repository_path(path) for path in paths}
    subdirectory = source.options.get("subdirectory", "").strip("/")
    outside = outside_package(pin, paths) if subdirectory else paths
    if subdirectory and outside:
        workspace.reporter.warn(
            f"these are taken to lie at the checkout's top, not in {subdirectory}/: {', '.join(sorted({*outside}))}"
        )
    return {path: path if path in outside else f"{subdirectory}/{path}" for path in paths}


def _authors(workspace: Workspace, patches: list[Patch]) -> list[Author]:
    """Each patch's author, with the name and address that git needs. Where a header names none, it is the user."""
    named = [author_of(patch) for patch in patches]
    fallback = _NO_AUTHOR
    if unnamed := [patch.name for patch, author in zip(patches, named, strict=True) if author is None]:
        fallback = Author(*git_author(workspace.root) or _NO_AUTHOR)
        workspace.reporter.warn(
            f"{fallback.name} <{fallback.address}> stands as the author where a header has no `From: NAME <ADDRESS>`: "
            + ", ".join(unnamed)
        )
    return [Author(author.name, author.address or _NO_AUTHOR.address) if author else fallback for author in named]
