"""`series resolve`: list the open conflicts of a waiting move, settle them, or reopen one that was settled."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from patchseries.conflicts.blocks import Labels, PlacedBlock, Side, replace_blocks
from patchseries.disk.transaction import Transaction, read_file
from patchseries.errors import SeriesError, UsageError
from patchseries.model.patch.values import File, to_text, without_pin
from patchseries.model.series_file import find_patch, patches_named
from patchseries.rebase.redirects import parse_redirects
from patchseries.repo.workspace import Workspace
from patchseries.resolve.block_choice import Selection, Wanted, select_blocks
from patchseries.restack.report import MoveReport, OpenConflict
from patchseries.restack.resolver.one_try import undo_killed_try
from patchseries.restack.step import Request
from patchseries.restack.waiting.answers_file import answers_path, load_answers, save_answers
from patchseries.restack.waiting.borrowed_folder import set_work_aside
from patchseries.restack.waiting.finish_or_wait import run_move
from patchseries.restack.waiting.state import Stop, load_state
from patchseries.restack.waiting.stop import describe_blocks, open_blocks, open_conflicts, waiting_stop
from patchseries.vendor_folder.folder import VendorFolder


@dataclass(frozen=True)
class Resolution:
    """Where the work on a waiting conflict stands."""

    patch: str
    folder: str
    labels: Labels
    settled: list[OpenConflict]
    """The blocks that this call settled, with their line numbers from before it."""
    open: list[OpenConflict]
    needs_test: bool = False
    """Whether the move began with --test, and so goes on only with it."""


@dataclass(frozen=True)
class BlockText:
    """One open block, with the lines of its three versions and a few lines around it."""

    conflict: OpenConflict
    above: list[str]
    upstream: list[str]
    base: list[str]
    patch: list[str]
    below: list[str]

    @property
    def identity(self) -> tuple[object, ...]:
        """What stays the same when the block shifts to other lines."""
        return self.conflict.path, self.upstream, self.base, self.patch


@dataclass(frozen=True)
class Reopened:
    """The patch whose answers `redo` forgot."""

    patch: str
    move: MoveReport | None
    """The waiting move, planned again; None if none waits."""


def resolve(
    workspace: Workspace,
    places: Sequence[str] = (),
    *,
    reasons: Sequence[str] = (),
    take: Side | None = None,
    tool: str | None = None,
) -> Resolution:
    """List the open conflicts of the waiting move or merge, or settle some. `continue_move` then checks the result.

    `places` are files or folders of the vendor folder, or FILE:LINE for the block at that line; by default all.
    `reasons` narrows that to the blocks with these reason codes.
    `take` replaces each block with upstream's lines, the patch's, or both. `tool` runs a merge tool on each file: a
    name from git's settings, a line for the shell, or "" for git's `merge.tool`.
    """
    if take is not None and take not in get_args(Side):
        raise UsageError(f"--take {take} names no side", hint="take upstream, patch or both")
    if take and tool is not None:
        raise UsageError("--take and --tool do not go together", hint="give one of them")
    wanted = Wanted(places, reasons)
    settled: list[OpenConflict] = []
    if take:
        with workspace.writing(during_move=True, once=("resolve", wanted, take)) as transaction:
            state, stop = waiting_stop(workspace)
            folder = VendorFolder(workspace.root, state.waits_at[0])
            chosen = select_blocks(workspace, folder, stop, wanted)
            for path, (file, blocks, is_all) in chosen.items():
                _take(transaction, folder, stop, path, file, blocks, take, is_all)
                settled += describe_blocks(stop, path, blocks)
            if take != "upstream":
                _warn_of_repeats(workspace, stop, chosen)
    elif tool is not None:
        settled = _run_tool(workspace, wanted, tool)
    with workspace.reading():
        state, stop = waiting_stop(workspace)
        folder = VendorFolder(workspace.root, state.waits_at[0])
        still_open = open_conflicts(workspace, folder.image, stop)
        if any(wanted) and not take and tool is None:
            chosen = select_blocks(workspace, folder, stop, wanted)
            still_open = [
                each for path, (_, blocks, _) in chosen.items() for each in describe_blocks(stop, path, blocks)
            ]
        return Resolution(state.waits_at[1], folder.label, stop.labels, settled, still_open, state.needs_test)


def block_texts(workspace: Workspace, places: Sequence[str] = (), *, reasons: Sequence[str] = ()) -> list[BlockText]:
    """The open blocks, with their text. `places` and `reasons` choose among them as for `resolve`."""
    with workspace.reading():
        state, stop = waiting_stop(workspace)
        folder = VendorFolder(workspace.root, state.waits_at[0])
        chosen = select_blocks(workspace, folder, stop, Wanted(places, reasons))
        return [x for path, (file, blocks, _) in chosen.items() for x in texts_of_blocks(stop, path, file, blocks)]


def texts_of_blocks(stop: Stop, path: str, file: File, blocks: list[PlacedBlock]) -> Iterator[BlockText]:
    lines = to_text(file.data).replace("\r\n", "\n").split("\n")
    for conflict, (block, start, end) in zip(describe_blocks(stop, path, blocks), blocks, strict=True):
        upstream, base, patch = ([to_text(line).rstrip("\r\n") for line in side] for side in block)
        yield BlockText(conflict, lines[max(start - 3, 0) : start], upstream, base, patch, lines[end:][:3])


def redo(workspace: Workspace, patch: str, *, force: bool = False) -> Reopened:
    """Forget how a patch's conflicts were settled. If a move waits, go back to that patch's conflict.

    Work on another patch's conflict that `continue_move` has not taken is discarded only with `force`.
    """
    repo = workspace.repo
    undo_killed_try(workspace)
    with workspace.writing(during_move=True) as transaction:
        answers = load_answers(workspace)
        if load_state(repo) is None:
            name = _patch_named(patch, [f"/{each}" for each in answers.patches], "patch with remembered answers")
            answers.forget_patch(name)
            save_answers(workspace, answers_path(workspace), answers)
            return Reopened(name.removeprefix("/"), None)
        state, stop = waiting_stop(workspace)
        stored = {
            name: name
            for image in state.moving_images(repo)
            if image in repo.images()
            for name in repo.series(image).patches
        }
        in_move = [*state.resolutions, *(each.name for each in stop.series)]
        short = {without_pin(name) for name in in_move}
        name = _patch_named(
            patch, [*in_move, *(x for x in stored if without_pin(x) not in short)], "patch in this move"
        )
        folder = VendorFolder(workspace.root, state.waits_at[0])
        if name != state.waits_at[1] and not force and not folder.is_as_left():
            raise SeriesError(
                f"{folder.label} holds your work on {state.waits_at[1]}, which going back would discard",
                hint="finish it with `series refresh --continue` first, or pass --force",
                code="unsaved-edits",
            )
        originals = [repo.patch(x) for x in stored if without_pin(x) == without_pin(name)]
        paths = {path for each in (*originals, *(state.merge.patches if state.merge else ())) for path in each.paths}
        set_work_aside(workspace, transaction, state)
        # Later resolutions were made on top of this one. Those that still fit come back from the remembered answers.
        listed = [each.name for each in stop.series]
        order = [*(other for other in state.resolutions if other not in listed), *listed]
        later = order[order.index(name) :] if name in order else []
        kept = {x: text for x, text in state.resolutions.items() if x != name and (x not in later or text is None)}
        state = state._replace(
            moves=[text for text in state.moves if parse_redirects([text])[0].old not in paths],
            resolutions=kept,
        )
        return Reopened(name, run_move(workspace, transaction, state, Request(reopened=name), answers=answers))


def _patch_named(typed: str, names: Sequence[str], kind: str) -> str:
    """The one of `names` that the user means. The pin that they name may be the one that a fork was made from."""
    short = without_pin(typed.strip().removeprefix("patches/"))
    spelling = short if short and not patches_named(typed, names) else typed
    return find_patch(spelling, names, kind, hint="there is nothing to redo")


def _warn_of_repeats(workspace: Workspace, stop: Stop, chosen: Selection) -> None:
    """Warn where one change is taken in several of its possible places, which are most often alternatives."""
    places: dict[tuple[str, int | None], list[str]] = {}
    for path, (_, blocks, _) in chosen.items():
        for placed, why in zip(blocks, describe_blocks(stop, path, blocks), strict=True):
            if why.code == "several-places" and (origins := stop.draft.origins.get(placed.block.key)):
                places.setdefault((origins[0][0], origins[0][1]), []).append(f"{path}:{why.line}")
    for (path, line), own in places.items():
        if len(own) > 1:
            workspace.reporter.warn(f"the change at {path}:{line} is now made in several places: {', '.join(own)}")


def _take(
    transaction: Transaction,
    folder: VendorFolder,
    stop: Stop,
    path: str,
    file: File,
    blocks: Sequence[PlacedBlock],
    side: Side,
    is_all: bool,
) -> None:
    """Stage one file with `side` in place of these blocks. `is_all` says that it has no other block."""
    settled = stop.draft.unless_blank(path, replace_blocks(file, ((x, x.block.take(side)) for x in blocks)))
    if side != "upstream" and path in stop.draft.stubs:
        whole = stop.draft.stubs[path]
        if whole and is_all and len(blocks) == len(stop.draft.blocks_in(path)):  # else a dropped change would return
            settled = whole
        elif whole or any(not placed.block.upstream for placed in blocks):
            raise SeriesError(
                f"{folder.label}/{path} shows changes whose file is gone, so they cannot be taken as they stand",
                hint="say where the code went with `series refresh --continue --move OLD=NEW`, or make the changes "
                f"there by hand; `series resolve {shlex.quote(path)} --take upstream` then drops these blocks",
                code="code-has-no-place",
            )
    if settled:
        transaction.write(f"{folder.path}/{path}", settled.data)
    else:
        transaction.delete(f"{folder.path}/{path}", keep=folder.path)


def _run_tool(workspace: Workspace, wanted: Wanted, command: str) -> list[OpenConflict]:
    """Run the merge tool on each file that has a wanted block, and give the blocks that it settled.

    With none singled out, it also runs on the files of conflicts that have no markers.
    It runs outside the repository's lock, since a person may take long over it, or call `series` from it.
    """
    from patchseries.resolve.merge_tool import find_merge_tool

    with workspace.reading():
        state, stop = waiting_stop(workspace)
        folder = VendorFolder(workspace.root, state.waits_at[0])
        chosen = select_blocks(workspace, folder, stop, wanted)
    tool = find_merge_tool(command, workspace.start)
    settled = []
    unmarked = [] if any(wanted) else [each.path for each in stop.unmarked]
    for path in dict.fromkeys([*chosen, *unmarked]):
        merged = Path(folder.path, path)
        file, every = open_blocks(workspace, folder.image, stop).get(path, (File(read_file(str(merged)) or b""), []))
        if not every and not (path in unmarked and file.data):
            continue
        # Blocks that were not asked for stand alike in all three versions, so that the tool leaves them as they are.
        as_chosen, blocks, _ = chosen.get(path, (file, [], True))
        if file != as_chosen:  # the tool has edited it along with an earlier file
            blocks = [placed for placed in every if placed.block in {each.block for each in blocks}]
        upstream, base, patch = (
            replace_blocks(file, ((x, x.block.for_merge_tool(stop.labels)[side]) for x in blocks)).data
            for side in range(3)
        )
        if whole := stop.draft.stubs.get(path):
            patch = whole.data
        status = tool.run(merged, base=base, upstream=upstream, patch=patch)
        attempt = read_file(str(merged))
        if status or (not (attempt or b"").strip() and upstream.strip() and patch.strip()):
            kept = ""
            if attempt != file.data:
                Path(f"{merged}.orig").write_bytes(attempt or b"")
                merged.write_bytes(file.data)
                kept = f"; what it wrote is in {folder.label}/{path}.orig"
            raise SeriesError(
                f"the merge tool ended with status {status} on {path}" if status else f"the merge tool emptied {path}",
                details=[f"the file is as it was{kept}"],
                hint="run `series resolve --tool` again to go on with the files that are still open",
                code="merge-tool-failed",
            )
        left = Counter(placed.block for placed in open_blocks(workspace, folder.image, stop).get(path, (file, []))[1])
        fewer = Counter(placed.block for placed in every) - left
        settled += describe_blocks(stop, path, [placed for placed in blocks if placed.block in fewer])
    return settled
