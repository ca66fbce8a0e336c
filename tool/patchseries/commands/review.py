"""What changed in the patches since a git revision."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from patchseries.core.formats.pins import PINS_FILE
from patchseries.core.patch.compare import FileLines, compare, moved_in_order, substance
from patchseries.core.patch.header import subject_of
from patchseries.core.patch.model import Patch
from patchseries.core.patch.placement import Relocation, UpstreamChange, changed_lines, relocations, upstream_changes
from patchseries.core.trees.tree import Patched
from patchseries.errors import SeriesError, abridged
from patchseries.outside.repository import Repository, RepositoryAtRevision
from patchseries.results import Extended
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


class _ReleasedPatchChange(NamedTuple):
    patch: str
    subject: str
    changes: list[str]
    """Some of: added, dropped, renamed, retargeted, changed, relocated, reindented, header."""
    renamed_from: str | None
    files_left: list[str]
    files_entered: list[str]
    lines: list[str]
    """A diff of the patch's own `+` and `-` lines: each begins with `+ ` or `- `."""


class PatchChange(Extended, _ReleasedPatchChange):
    """How one patch differs from what it was."""

    files: Sequence[FileLines] = ()
    """`lines`, by file."""
    relocations: Sequence[Relocation] = ()


class _ReleasedReview(NamedTuple):
    revision: str
    pins: list[PinChange]
    series: list[SeriesChange]
    patches: list[PatchChange]
    noise_only: list[str]
    """Patches in which only line numbers or context changed."""


class Review(Extended, _ReleasedReview):
    """What `review` found."""

    upstream: Sequence[UpstreamChange] = ()
    """Where a pin moved: upstream's changes to the functions that the patches edit."""
    warnings: Sequence[str] = ()


def review(workspace: Workspace, revision: str = "HEAD") -> Review:
    """Compare the pins, series and patches with those of the git commit, branch or tag `revision`."""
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
        surroundings = _Surroundings(workspace, then)
        patches = []
        for name, patch in new.items():
            was = old.get(former.get(name, name))
            patches.append(_change(was, patch, surroundings.compare(was, patch) if was else []))
        patches += [_change(patch, None, []) for name, patch in old.items() if name not in {*new, *former.values()}]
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
            upstream=surroundings.upstream,
            warnings=surroundings.warnings,
        )


class _Surroundings:
    """Compares the code around two revisions of a patch, and gathers what upstream changed there."""

    def __init__(self, workspace: Workspace, then: Repository) -> None:
        self._workspace, self._then = workspace, then
        self._bases: dict[tuple[Repository, str], dict[str, Patched] | SeriesError] = {}
        self._unread: dict[str, list[str]] = {}
        self.upstream: list[UpstreamChange] = []

    @property
    def warnings(self) -> list[str]:
        return [
            f"only the hunks' context was compared for {', '.join(abridged(names))}, so edits that stand elsewhere"
            f" and upstream's changes may be missed: {reason}"
            for reason, names in self._unread.items()
        ]

    def compare(self, old: Patch, new: Patch) -> list[Relocation]:
        sides = (self._then, old), (self._workspace.repo, new)
        old_pin, new_pin = (repo.pins.get(patch.pin) if repo.read(PINS_FILE) else None for repo, patch in sides)
        has_moved = bool(old_pin and new_pin and old_pin.content != new_pin.content)
        if old.diffs == new.diffs and not has_moved:
            return []
        try:
            old_base, new_base = (self._base(repo, patch) for repo, patch in sides)
        except SeriesError as error:
            self._unread.setdefault(error.parts()[0].message, []).append(new.name)
            return relocations(changed_lines(old, None), changed_lines(new, None))
        before, after = changed_lines(old, old_base.get), changed_lines(new, new_base.get)
        if has_moved:
            self.upstream += upstream_changes(new.name, before, after, old_base.pristine.get, new_base.pristine.get)
        return relocations(before, after)

    def _base(self, repo: Repository, patch: Patch) -> Patched:
        """The tree that the patch applies to, in the first series that lists it."""
        images = repo.images_using(patch.name)
        if not images:
            raise SeriesError("no series applies it")
        if (repo, images[0]) not in self._bases:
            try:
                self._bases[repo, images[0]] = dict(self._steps(repo, images[0]))
            except SeriesError as error:
                self._bases[repo, images[0]] = error
        bases = self._bases[repo, images[0]]
        if isinstance(bases, SeriesError):
            raise bases
        return bases[patch.name]

    def _steps(self, repo: Repository, image: str) -> Iterator[tuple[str, Patched]]:
        patches = repo.patches(image)
        stack = self._workspace.pristine(repo.pins_of(image), patches)
        for patch in patches:
            yield patch.name, stack.trees[patch.pin]
            stack = stack.push([patch])


def _patches(repo: Repository) -> dict[str, Patch]:
    listed = {name for image in repo.images() for name in repo.series(image).patches}
    return {name: repo.patch(name) for name in sorted(listed.union(repo.patch_files())) if repo.has_patch(name)}


def _pins(repo: Repository) -> dict[str, str]:
    return {name: pin.source or pin.label for name, pin in repo.pins.items()} if repo.read(PINS_FILE) else {}


def _former_names(old: dict[str, Patch], new: dict[str, Patch]) -> dict[str, str]:
    """A new name continues an old patch with the same changes, or the same name under the pin that it forked."""
    former = {}
    for name in new.keys() - old.keys():
        keys = substance(new[name])
        pin, _, rest = name.partition("/")
        forked = [x for x in old if x.partition("/")[2] == rest and pin.startswith(f"{old[x].pin}-")]
        renamed = [x for x in old if x not in new and keys and substance(old[x]) == keys]
        if len(found := forked or renamed) == 1:
            former[name] = found[0]
    return former


def _change(old: Patch | None, new: Patch | None, relocated: list[Relocation]) -> PatchChange:
    patch = new or old
    assert patch
    nothing = patch._replace(diffs=())
    left, entered, files, reindented, header = compare(old or nothing, new or nothing)
    former = old.name if old and old.name != patch.name else None
    kinds = {
        "renamed": former,
        "retargeted": left or entered,
        "changed": files,
        "relocated": relocated,
        "reindented": reindented,
        "header": header,
    }
    changes = [kind for kind, evidence in kinds.items() if evidence] if old and new else ["added" if new else "dropped"]
    lines = [line for file in files for line in file.lines]
    subject = subject_of(patch.header)
    return PatchChange(patch.name, subject, changes, former, left, entered, lines, files=files, relocations=relocated)


def _series_change(then: Repository, now: Repository, image: str, former: dict[str, str]) -> SeriesChange:
    old, new = (repo.series(image, create=True).patches for repo in (then, now))
    current = {former[name]: name for name in new if name in former and former[name] not in new}
    old = [current.get(name, name) for name in old]
    return SeriesChange(
        image, [x for x in new if x not in old], [x for x in old if x not in new], moved_in_order(old, new)
    )
