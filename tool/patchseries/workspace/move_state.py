"""What a move that waits at a conflict must remember. Going on replays the move with these answers."""

from __future__ import annotations

import json
from typing import NamedTuple

from patchseries.core.formats.pins import Pin, pin_fields, pin_from
from patchseries.core.patch.model import sha256, to_bytes
from patchseries.core.patch.parse import parse_patch
from patchseries.core.rebase.carry import Carried
from patchseries.errors import SeriesError
from patchseries.outside.repository import Repository
from patchseries.workspace.workspace import WAITING_MOVE

_FORMAT = 1


class MoveState(NamedTuple):
    targets: dict[str, Pin]
    image: str | None
    moves: list[str]
    resolutions: dict[str, str | None]
    """By patch: the text that it is to have, empty if nothing is left of it, or None if it was skipped."""
    borrowed: dict[str, int | None]
    """The images whose vendor folders showed a conflict, and how many patches each had applied, if it existed."""
    waits_at: tuple[str, str] = ("", "")
    """The image and the patch."""
    inputs: str = ""

    def decided(self) -> dict[str, Carried]:
        def carried(name: str, text: str | None) -> Carried:
            if text:
                return Carried("merged", parse_patch(name, to_bytes(text)), {}, ("resolved by hand",))
            return Carried("skipped", None, {}) if text is None else Carried("upstream", None, {}, ("nothing is left",))

        return {name: carried(name, text) for name, text in self.resolutions.items()}


def digest_of_inputs(repo: Repository, pins: list[str], images: list[str]) -> str:
    """Resolutions hold only for the patches and pins that they were made from."""
    patches = [(name, sha256(repo.patch_bytes(name))) for image in images for name in repo.series(image).patches]
    return sha256(json.dumps([patches, [repo.pin(name).content for name in pins]]).encode())


def load_state(repo: Repository) -> MoveState | None:
    data = repo.read(WAITING_MOVE)
    if data is None:
        return None
    try:
        saved = json.loads(data)
        if saved.pop("format") != _FORMAT:
            raise ValueError
        targets = {name: pin_from(name, fields) for name, fields in saved["targets"].items()}
        return MoveState(**saved | {"targets": targets, "waits_at": tuple(saved["waits_at"])})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SeriesError(
            f"{WAITING_MOVE} is damaged, or from a newer version",
            hint="delete it and run `series apply --force`; no patch or pin has been changed",
        ) from None


def save_state(repo: Repository, state: MoveState) -> None:
    targets = {name: pin_fields(pin) for name, pin in state.targets.items()}
    repo.write(WAITING_MOVE, json.dumps({"format": _FORMAT, **state._asdict(), "targets": targets}).encode())
