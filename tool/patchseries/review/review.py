"""What changed in the patches since a git revision."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from patchseries.errors import SeriesError, abridged
from patchseries.model.finding import Finding, Place, warnings_in
from patchseries.model.patch.header import subject_of
from patchseries.model.patch.proof_field import commands_in
from patchseries.model.patch.values import Patch, without_pin
from patchseries.model.pins import PINS_FILE
from patchseries.model.tree import Patched
from patchseries.repo.patch_comparison import FileLines, compare, moved_in_order, substance
from patchseries.repo.repository import Repository
from patchseries.repo.stored_files import FilesAtRevision
from patchseries.repo.workspace import Workspace
from patchseries.review.placement import Relocation, UpstreamChange, changed_lines, relocations, upstream_changes


@dataclass(frozen=True)
class PinChange:
    """A pin's source then and now; None where it did not exist."""

    pin: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class SeriesChange:
    """The patches that one series gained, lost or lists in another order."""

    image: str
    added: list[str]
    dropped: list[str]
    reordered: list[str]


@dataclass(frozen=True)
class PatchChange:
    """How one patch differs from what it was."""

    patch: str
    subject: str
    changes: list[str]
    """Some of: added, dropped, renamed, retargeted, changed, relocated, reindented, header."""
    renamed_from: str | None
    files_left: list[str]
    files_entered: list[str]
    lines: list[str]
    """A diff of the patch's own `+` and `-` lines: each begins with `+ ` or `- `."""
    files: Sequence[FileLines] = ()
    """`lines`, by file."""
    relocations: Sequence[Relocation] = ()
    reindented: Sequence[FileLines] = ()
    """By file, the lines whose indentation alone changed: as they were, then as they are."""
    new_test_commands: Sequence[str] = ()
    """Its Test-Command, if that is new or changed. `series test` would run it."""


@dataclass(frozen=True)
class Review:
    """What `review` found."""

    revision: str
    pins: list[PinChange]
    series: list[SeriesChange]
    patches: list[PatchChange]
    noise_only: list[str]
    """Patches in which only line numbers or context changed."""
    upstream: Sequence[UpstreamChange] = ()
    """Where a pin moved: upstream's changes to the functions that the patches edit."""
    warnings: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    """The warnings, each with its code and place."""


def review(workspace: Workspace, revision: str = "HEAD", *, image: str | None = None) -> Review:
    """Compare the pins, series and patches with those of the git commit, branch or tag `revision`.

    `image` limits this to that series, with the pins and patches that it has or had.
    """
    from patchseries.upstream.network.git import read_revision

    with workspace.reading():
        now = workspace.repo
        files = read_revision(workspace.root, revision, (PINS_FILE, "series", "patches"))
        then = Repository(workspace.root, FilesAtRevision(workspace.root, files))
        new = _patches(now)
        try:
            old, old_pins = _patches(then), _pins(then)
        except SeriesError as error:
            error.message = f"at {revision}: {error.message}"
            raise
        listed = {
            each: (then.series(each, create=True).patches, now.series(each, create=True).patches)
            for each in sorted({*then.images(), *now.images()})
        }
        pins = _pins(now)
        if image is not None:
            image = image if image in listed else workspace.image(image)
            listed = {image: listed[image]}
            old, new = (
                {x: patches[x] for x in own if x in patches}
                for patches, own in zip((old, new), listed[image], strict=True)
            )
            used = {patch.pin for patch in (old | new).values()}
            old_pins, pins = ({name: side[name] for name in side if name in used} for side in (old_pins, pins))
        successors = {image: _successors(*lists, old, new) for image, lists in listed.items()}
        formers = _former_names(old, new, successors.values())
        surroundings = _Surroundings(workspace, then)
        patches = []
        for name, patch in new.items():
            rows = [_change(old[was], patch, surroundings.compare(old[was], patch)) for was in formers[name]]
            patches += rows or [_change(None, patch, [])]
        continued = {was for own in formers.values() for was in own}
        patches += [_change(patch, None, []) for name, patch in old.items() if name not in continued]
        series = (_series_change(image, *lists, successors[image]) for image, lists in listed.items())
        return Review(
            revision,
            [
                PinChange(name, old_pins.get(name), pins.get(name))
                for name in old_pins | pins
                if name not in pins or name not in old_pins or then.pins[name].content != now.pins[name].content
            ],
            [change for change in series if change.added or change.dropped or change.reordered],
            [change for change in patches if change.changes],
            [change.patch for change in patches if not change.changes and old[change.patch] != new[change.patch]],
            upstream=surroundings.upstream,
            warnings=warnings_in(findings := list(surroundings.findings())),
            findings=findings,
        )


class _Surroundings:
    """Compares the code around two revisions of a patch, and gathers what upstream changed there."""

    def __init__(self, workspace: Workspace, then: Repository) -> None:
        self._workspace, self._then = workspace, then
        self._bases: dict[tuple[Repository, str], dict[str, Patched] | SeriesError] = {}
        self._unread: dict[str, list[str]] = {}
        self.upstream: list[UpstreamChange] = []

    def findings(self) -> Iterator[Finding]:
        for reason, names in self._unread.items():
            message = (
                f"only the hunks' context was compared for {', '.join(abridged(names))}, so edits that stand elsewhere"
                f" and upstream's changes may be missed: {reason}"
            )
            yield from (Finding("context-only", message, Place(patch=name)) for name in names)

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
    return {
        name: repo.patch(name) for name in sorted({*repo.listed_patches(), *repo.patch_files()}) if repo.has_patch(name)
    }


def _pins(repo: Repository) -> dict[str, str]:
    return {name: pin.source or pin.label for name, pin in repo.pins.items()} if repo.read(PINS_FILE) else {}


def _successors(before: list[str], after: list[str], old: dict[str, Patch], new: dict[str, Patch]) -> dict[str, str]:
    """For each patch that left a series, the one that came in its stead: of its name in another pin, or its changes."""
    arrived = [name for name in after if name not in before and name in new]
    found = {}
    for was in (name for name in before if name not in after and name in old):
        namesakes = [name for name in arrived if without_pin(name) == without_pin(was)]
        if len(heirs := namesakes or [name for name in arrived if _same_changes(old[was], new[name])]) == 1:
            found[was] = heirs[0]
            arrived.remove(heirs[0])
    return found


def _former_names(
    old: dict[str, Patch], new: dict[str, Patch], successors: Iterable[dict[str, str]]
) -> dict[str, list[str]]:
    """For each patch, the old ones that it continues. There are several where pins have joined."""
    formers = {name: [name] if name in old else [] for name in new}
    for was, name in sorted({pair for own in successors for pair in own.items()}):
        formers[name].append(was)
    for name in (name for name in new if not formers[name]):
        renamed = [was for was in old if was not in new and _same_changes(old[was], new[name])]
        formers[name] = renamed if len(renamed) == 1 else []
    return formers


def _same_changes(old: Patch, new: Patch) -> bool:
    return bool(new.diffs) and substance(old) == substance(new)


def _change(old: Patch | None, new: Patch | None, relocated: list[Relocation]) -> PatchChange:
    patch = new or old
    assert patch
    nothing = patch._replace(diffs=())
    left, entered, files, reindented, header = compare(old or nothing, new or nothing)
    former = old.name if old and old.name != patch.name else None
    commands = [x for x in commands_in(new.header) if not old or x not in commands_in(old.header)] if new else []
    kinds = {
        "renamed": former,
        "retargeted": left or entered,
        "changed": files,
        "relocated": relocated,
        "reindented": reindented,
        "header": header or commands,
    }
    changes = [kind for kind, evidence in kinds.items() if evidence] if old and new else ["added" if new else "dropped"]
    lines = [line for file in files for line in file.lines]
    subject = subject_of(patch.header)
    return PatchChange(
        patch.name,
        subject,
        changes,
        former,
        left,
        entered,
        lines,
        files=files,
        relocations=relocated,
        reindented=reindented,
        new_test_commands=commands,
    )


def _series_change(image: str, old: list[str], new: list[str], successors: dict[str, str]) -> SeriesChange:
    old = [successors.get(name, name) for name in old]
    return SeriesChange(
        image, [x for x in new if x not in old], [x for x in old if x not in new], moved_in_order(old, new)
    )
