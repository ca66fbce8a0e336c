"""Let the commands that only read see a waiting move. They pay for the rebase's imports only while one waits."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from patchseries.errors import counted
from patchseries.model.finding import Finding, note
from patchseries.model.patch.render import render_patch
from patchseries.model.series_file import SeriesFile
from patchseries.repo.workspace import WAITING_MOVE, Workspace


def view_waiting_move(workspace: Workspace, image: str | None) -> str | None:
    """If this image's vendor folder shows a conflict, make the repository read as that folder does.

    The image gets its new pins and its rebased lower patches, and the conflicting patch is on top as if pushed by
    force. Call it within `workspace.reading()`, which forgets all this again. Gives the image to use: with none named,
    and outside any vendor folder, that is the one where the move waits.
    """
    repo = workspace.repo
    if repo.read(WAITING_MOVE) is None:
        return image
    from patchseries.restack.waiting.stop import waiting_stop

    state, stop = waiting_stop(workspace, unchanged=False)
    inside = workspace.start.relative_to(workspace.root).parts
    image = image or (inside[1] if inside[:1] == ("vendor",) and inside[1:] else state.waits_at[0])
    if image.rstrip("/") != state.waits_at[0]:
        return image
    for name, pin in stop.pins.items():
        entries = workspace.tree(pin).entries
        paths = (path for patch in stop.series if patch.pin == name for path in patch.paths)
        repo.pins[name] = replace(pin, files={path: entries[path].digest for path in paths if path in entries})
    for patch in stop.series:
        repo.write_patch(patch.name, render_patch(patch))
    repo.write_series(state.waits_at[0], SeriesFile("".join(f"{patch.name}\n" for patch in stop.series), "the move"))
    return image


def waiting_notes(workspace: Workspace, image: str) -> list[Finding]:
    """What `status` says of a vendor folder that shows a conflict; nothing for any other."""
    if workspace.repo.read(WAITING_MOVE) is None:
        return []
    from patchseries.restack.waiting.stop import open_conflicts, waiting_stop

    state, stop = waiting_stop(workspace, unchanged=False)
    if image != state.waits_at[0]:
        return []
    still_open = open_conflicts(workspace, image, stop)
    counts = Counter(conflict.path for conflict in still_open if conflict.has_markers)
    texts = [
        (None, f"it shows the conflict of {state.waits_at[1]} with {stop.labels.upstream}"),
        *((path, f"{path} has {counted(count, 'open conflict')}") for path, count in counts.items()),
        *((each.path, f"{each.path}: {each.reason}") for each in still_open if not each.has_markers),
        (None, f"{'settle them, then run' if counts else 'go on with'} `series refresh --continue`"),
    ]
    return [note("conflict-waits", text, patch=state.waits_at[1], path=path) for path, text in texts]
