"""What a move that waits at a conflict must remember. Going on replays the move with these answers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import Any, NamedTuple

from patchseries.conflicts.blocks import Labels
from patchseries.conflicts.markers import Draft
from patchseries.errors import SeriesError, abridged
from patchseries.model.finding import note
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import Changes, File, Patch, pin_of, sha256, to_bytes, to_text
from patchseries.model.pins import Pin, pin_fields, pin_from
from patchseries.rebase.carry import Carried
from patchseries.repo.repository import Repository
from patchseries.repo.workspace import WAITING_MOVE
from patchseries.restack.report import OpenConflict

ANSWERS = "vendor/.series/resolutions.json"
_FORMAT = 2


class Merge(NamedTuple):
    """The job of `import --merge` or `refresh --merge`, which waits and goes on as a pin move does."""

    patches: list[Patch]
    origins: dict[str, Pin]
    """By pin, the release that the patches were made for, where that is not the pinned one."""
    replaces: str | None
    """The stored patch that they take the place of. Without one they are appended."""
    edited: str | None
    """The image whose unsaved edits are in the patch."""
    unsaved: Changes
    """Those edits, to be put back if the merge is given up."""


class Stop(NamedTuple):
    """The conflict that is shown in a vendor folder: enough to resolve it without planning the move again."""

    pins: dict[str, Pin]
    series: list[Patch]
    """The image's patches; those below the conflicting one are rebased."""
    labels: Labels
    draft: Draft
    """What the engine alone made of the patch. A resolution is remembered as a change to this."""
    shown: dict[str, str | None]
    """The digest of each file as it was put in the folder."""
    blocks: dict[str, OpenConflict]
    """By the key of each block, why it is there."""
    unmarked: list[OpenConflict]
    """The conflicts that have no block, such as broken references."""
    acceptable: list[str]
    """The names of the findings that --accept overrules."""


class MoveState(NamedTuple):
    """What was asked for and what has been answered so far. It is saved while a move or merge waits."""

    targets: dict[str, Pin]
    """By pin, what it is to become. Empty in a merge."""
    images: list[str]
    """The images that were named; empty for all that use the pins."""
    moves: list[str]
    """The values of --move."""
    resolutions: dict[str, str | None]
    """By patch: the text that it is to have, empty if nothing is left of it, or None if it was skipped."""
    notes: dict[str, list[str]]
    """By patch, what the report said of it while it conflicted."""
    borrowed: dict[str, int | None]
    """The image whose vendor folder shows the conflict, and how many patches that had applied, if it existed."""
    waits_at: tuple[str, str] = ("", "")
    """The image and the patch."""
    inputs: dict[str, str] | str = ""
    """A digest for each file or pin that the answers depend on. Format 1 had one for them all."""
    quick: bool = False
    joins: bool = True
    """Whether images join a pin that already has their new source. A move that began in format 1 forks instead."""
    merge: Merge | None = None
    stop: Stop | None = None
    """The conflict that is shown. None before the first one, and in a move that was saved in format 1."""
    by_resolver: Mapping[str, list[str]] = {}
    """The patches whose resolution a resolver gave, each with the files that it was asked about."""
    answers: str = ANSWERS
    """The file that keeps the remembered answers, relative to the root."""
    test_runs: Mapping[str, Any] | None = None
    """None unless it began with --test. Then how each run ended, so that its conflict can be shown without a run."""

    @classmethod
    def start(cls, targets: dict[str, Pin], images: Iterable[str], moves: Iterable[str], **more: Any) -> MoveState:
        return cls(targets, list(images), list(moves), {}, {}, {}, **more)

    @property
    def needs_test(self) -> bool:
        """Whether it began with --test, and so goes on only with it."""
        return self.test_runs is not None

    @property
    def folder(self) -> str:
        """The vendor folder that shows the conflict."""
        return f"vendor/{self.waits_at[0]}"

    def moving_images(self, repo: Repository) -> list[str]:
        if self.merge and self.merge.replaces:
            return repo.images_using(self.merge.replaces)
        return self.images or sorted({image for pin in self.targets for image in repo.users_of(pin)})

    def decided(self) -> dict[str, Carried]:
        """The resolutions, as the driver takes them."""

        def carried(name: str, text: str | None) -> Carried:
            if text is None:
                return Carried("skipped", None, {})
            by_whom = "the resolver" if name in self.by_resolver else "hand"
            last = f"resolved by {by_whom}" if text else "nothing is left"
            earlier = (note("before-resolution", x) for x in dict.fromkeys(self.notes.get(name, ())) if x != last)
            notes = (*earlier, note("resolved", last))
            return Carried(
                "merged" if text else "upstream", parse_patch(name, to_bytes(text)) if text else None, {}, notes
            )

        return {name: carried(name, text) for name, text in self.resolutions.items()}


def digests_of_inputs(repo: Repository, state: MoveState) -> dict[str, str]:
    """A digest of each series, patch and pin in the move. Its resolutions hold only while these stay the same."""
    digests = {}
    pins = {*state.targets, *(patch.pin for patch in (state.merge.patches if state.merge else ()))}
    for image in sorted(set(state.moving_images(repo)).intersection(repo.images())):
        names = repo.series(image).patches
        digests[f"series/{image}"] = sha256(to_bytes("\n".join(names)))
        for path in {f"patches/{name}" for name in names} - digests.keys():
            digests[path] = sha256(repo.read(path) or b"")
        pins.update(map(pin_of, names))
    for name in pins & repo.pins.keys():
        digests[f"the pin {name}"] = "".join(repo.pins[name].content)
    for name in state.targets if state.images else ():  # they decide whether the pin is forked
        digests[f"the set of images that use {name}"] = " ".join(repo.users_of(name))
    return digests


def changed_inputs(repo: Repository, state: MoveState) -> list[str]:
    """What git or the user has changed beneath a waiting move."""
    if isinstance(state.inputs, dict):
        return sorted({name for name, _ in state.inputs.items() ^ digests_of_inputs(repo, state).items()})
    images = state.images or sorted({image for name in state.targets for image in repo.images_using(name)})
    patches = [(name, sha256(repo.patch_bytes(name))) for image in images for name in repo.series(image).patches]
    digest = sha256(json.dumps([patches, [repo.pin(name).content for name in state.targets]]).encode())
    return [] if digest == state.inputs else ["a patch, a series or a pin"]


def waiting_state(repo: Repository, *, unchanged: bool = True) -> MoveState:
    """The waiting move. Refuses if there is none or, with `unchanged`, if the repository has changed beneath it."""
    state = load_state(repo)
    if state is None:
        raise SeriesError(
            "no pin move or merge is waiting", hint="start one with `series refresh --to SOURCE`", code="nothing-waits"
        )
    if unchanged and (changed := changed_inputs(repo, state)):
        raise SeriesError(
            "patches, series or pins were changed while the move waited",
            details=abridged(changed),
            hint=f"undo that change, as by going back to the branch; or copy your edits out of "
            f"{state.folder}, run `series refresh --abort` and start again",
            code="changed-while-waiting",
        )
    return state


def load_state(repo: Repository) -> MoveState | None:
    data = repo.read(WAITING_MOVE)
    if data is None:
        return None
    try:
        saved = json.loads(data)
        version = saved.pop("format")
        if version == 1:
            image = saved.pop("image")
            saved |= {"images": [image] if image else [], "notes": {}, "joins": False, "merge": None, "stop": None}
        elif version != _FORMAT:
            raise ValueError
        saved["targets"], saved["waits_at"] = _load_pins(saved["targets"]), tuple(saved["waits_at"])
        saved["merge"] = saved["merge"] and _load_merge(**saved["merge"])
        saved["stop"] = saved["stop"] and _load_stop(**saved["stop"])
        return MoveState(**saved)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SeriesError(
            f"{WAITING_MOVE} is damaged, or from a newer version",
            hint="delete it and run `series apply --force`; no patch or pin has been changed",
        ) from None


def save_state(repo: Repository, state: MoveState) -> None:
    fields = {"format": _FORMAT, **state._asdict(), "targets": _dump_pins(state.targets)}
    if merge := state.merge:
        fields["merge"] = merge._asdict() | {
            "patches": _dump_patches(merge.patches),
            "origins": _dump_pins(merge.origins),
            "unsaved": dump_files(merge.unsaved),
        }
    if stop := state.stop:
        draft = stop.draft._asdict() | {"files": dump_files(stop.draft.files), "stubs": dump_files(stop.draft.stubs)}
        fields["stop"] = stop._asdict() | {
            "pins": _dump_pins(stop.pins),
            "series": _dump_patches(stop.series),
            "draft": draft,
        }
    repo.write(WAITING_MOVE, json.dumps(fields, default=astuple).encode())  # records are stored by position


def _load_merge(patches: Any, origins: Any, unsaved: Any, **rest: Any) -> Merge:
    return Merge(_load_patches(patches), _load_pins(origins), unsaved=load_files(unsaved), **rest)


def _load_stop(pins: Any, series: Any, labels: Any, draft: Any, blocks: Any, unmarked: Any, **rest: Any) -> Stop:
    return Stop(
        pins=_load_pins(pins),
        series=_load_patches(series),
        labels=Labels(*labels),
        draft=Draft(**draft | {"files": load_files(draft["files"]), "stubs": load_files(draft["stubs"])}),
        blocks={key: OpenConflict(*row) for key, row in blocks.items()},
        unmarked=[OpenConflict(*row) for row in unmarked],
        **rest,
    )


def _dump_pins(pins: dict[str, Pin]) -> dict[str, Any]:
    return {name: pin_fields(pin) for name, pin in pins.items()}


def _load_pins(saved: dict[str, Any]) -> dict[str, Pin]:
    return {name: pin_from(name, fields) for name, fields in saved.items()}


def _dump_patches(patches: list[Patch]) -> dict[str, str]:
    return {patch.name: to_text(render_patch(patch)) for patch in patches}


def _load_patches(saved: dict[str, str]) -> list[Patch]:
    return [parse_patch(name, to_bytes(text)) for name, text in saved.items()]


def dump_files(files: Changes) -> dict[str, Any]:
    return {path: file and [to_text(file.data), file.executable] for path, file in files.items()}


def load_files(saved: dict[str, Any]) -> Changes:
    return {path: File(to_bytes(row[0]), row[1]) if row else None for path, row in saved.items()}
