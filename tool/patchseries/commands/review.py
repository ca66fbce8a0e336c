"""What changed in the patches since a git revision."""

from __future__ import annotations

from typing import NamedTuple

from patchseries.core.formats.pins import PINS_FILE
from patchseries.core.patch.compare import compare, moved_in_order, substance
from patchseries.core.patch.header import subject_of
from patchseries.core.patch.model import Patch
from patchseries.errors import SeriesError
from patchseries.outside.repository import Repository, RepositoryAtRevision
from patchseries.workspace.workspace import Workspace


class PinChange(NamedTuple):
    pin: str
    old: str | None
    new: str | None


class SeriesChange(NamedTuple):
    image: str
    added: list[str]
    dropped: list[str]
    reordered: list[str]


class PatchChange(NamedTuple):
    patch: str
    subject: str
    changes: list[str]
    """Some of: added, dropped, renamed, retargeted, changed, reindented, header."""
    renamed_from: str | None
    files_left: list[str]
    files_entered: list[str]
    lines: list[str]


class Review(NamedTuple):
    revision: str
    pins: list[PinChange]
    series: list[SeriesChange]
    patches: list[PatchChange]
    noise_only: list[str]
    """Patches in which only line numbers or context changed."""


def review(workspace: Workspace, revision: str = "HEAD") -> Review:
    from patchseries.outside.git import read_revision

    with workspace.reading():
        now = workspace.repo
        then = RepositoryAtRevision(
            workspace.root, read_revision(workspace.root, revision, (PINS_FILE, "series", "patches"))
        )
        new = _patches(now)
        try:
            old, old_pins = _patches(then), _pins(then)
        except SeriesError as error:
            error.message = f"at {revision}: {error.message}"
            raise
        former = _former_names(old, new)
        patches = [_change(old.get(former.get(name, name)), patch) for name, patch in new.items()]
        patches += [_change(patch, None) for name, patch in old.items() if name not in {*new, *former.values()}]
        pins = _pins(now)
        series = (_series_change(then, now, image, former) for image in sorted({*then.images(), *now.images()}))
        return Review(
            revision,
            [
                PinChange(name, old_pins.get(name), pins.get(name))
                for name in old_pins | pins
                if name not in pins or name not in old_pins or then.pins[name].content != now.pins[name].content
            ],
            [change for change in series if any(change[1:])],
            [change for change in patches if change.changes],
            [change.patch for change in patches if not change.changes and old[change.patch] != new[change.patch]],
        )


def _patches(repo: Repository) -> dict[str, Patch]:
    listed = {name for image in repo.images() for name in repo.series(image).patches}
    return {name: repo.patch(name) for name in sorted(listed.union(repo.patch_files())) if repo.has_patch(name)}


def _pins(repo: Repository) -> dict[str, str]:
    return {name: pin.source or pin.label for name, pin in repo.pins.items()} if repo.read(PINS_FILE) else {}


def _former_names(old: dict[str, Patch], new: dict[str, Patch]) -> dict[str, str]:
    """A new name continues an old patch with the same changes, or the same name under the pin that it forked."""
    former = {}
    for name in new.keys() - old.keys():
        keys = [key for key, _ in substance(new[name])]
        pin, _, rest = name.partition("/")
        forked = [x for x in old if x.partition("/")[2] == rest and pin.startswith(f"{old[x].pin}-")]
        renamed = [x for x in old if x not in new and keys and [key for key, _ in substance(old[x])] == keys]
        if len(found := forked or renamed) == 1:
            former[name] = found[0]
    return former


def _change(old: Patch | None, new: Patch | None) -> PatchChange:
    if not old or not new:
        (patch,) = filter(None, (old, new))
        nothing = patch._replace(diffs=())
        left, entered, lines, _, _ = compare(old or nothing, new or nothing)
        return PatchChange(
            patch.name, subject_of(patch.header), ["added" if new else "dropped"], None, left, entered, lines
        )
    left, entered, lines, reindented, header = compare(old, new)
    former = old.name if old.name != new.name else None
    kinds = {
        "renamed": former,
        "retargeted": left or entered,
        "changed": lines,
        "reindented": reindented,
        "header": header,
    }
    changes = [kind for kind, evidence in kinds.items() if evidence]
    return PatchChange(new.name, subject_of(new.header), changes, former, left, entered, lines)


def _series_change(then: Repository, now: Repository, image: str, former: dict[str, str]) -> SeriesChange:
    old, new = (repo.series(image, create=True).patches for repo in (then, now))
    current = {former[name]: name for name in new if name in former and former[name] not in new}
    old = [current.get(name, name) for name in old]
    return SeriesChange(
        image, [x for x in new if x not in old], [x for x in old if x not in new], moved_in_order(old, new)
    )
