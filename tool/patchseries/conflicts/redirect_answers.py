"""Remembered values of --move: where a person said that an edit belongs, kept by its content and not its line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from patchseries.conflicts.answer_lines import Record, content_of, note_use
from patchseries.model.patch.values import (
    Patch,
    sha256,
    to_bytes,
    without_pin,
)
from patchseries.model.tree import Patched
from patchseries.rebase.carry import Carried
from patchseries.rebase.decision import Decision
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.whole_files import FileResult

_SURROUNDINGS = 3
"""How many lines on each side tell one place in a file from its twin."""


class _RedirectAnswer(NamedTuple):
    patches: list[str]
    edit: str
    """A key from `_keyed_results`."""
    places: list[list[str]]
    """Each chosen path, with a digest of the place's scope and surroundings; empty if the whole file was chosen."""
    candidates: list[str]
    """The places among which the person chose. The answer does not hold once there is another."""


class RedirectAnswers:
    """`records` are as `RedirectAnswers.records` gave them."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._redirects = [_RedirectAnswer(**record) for record in records]

    def records(self) -> list[Record]:
        return [answer._asdict() for answer in self._redirects]

    @property
    def disputed_patches(self) -> set[str]:
        edits = Counter(answer.edit for answer in self._redirects)
        return {answer.patches[0] for answer in self._redirects if edits[answer.edit] > 1}

    def forget_patch(self, name: str) -> None:
        self._redirects = [each for each in self._redirects if without_pin(name) not in each.patches]

    @property
    def _redirected_paths(self) -> set[str]:
        return {answer.edit.partition("\0")[0] for answer in self._redirects}

    def learn(self, patch: Patch, carried: Carried, unaided: Carried) -> None:
        """Remember the redirects that `carried` used. `unaided` is the same patch carried without any."""
        learned: dict[str, _RedirectAnswer] = {}
        paths = {redirect.old for redirect in carried.redirects}
        candidates = {key: _candidates(result) for key, result in _keyed_results(patch, unaided, paths)}
        for key, result in _keyed_results(patch, carried, paths):
            for redirect in result.redirects:
                places = _places(result) if redirect.new_line else {}
                lines = [line for path, line in places if path == redirect.new]
                nearest = min(lines, key=lambda line: abs(line - (redirect.new_line or 0)), default=None)
                if nearest or not redirect.new_line:
                    place = places[redirect.new, nearest] if nearest else ""
                    answer = _RedirectAnswer([without_pin(patch.name)], key, [], candidates.get(key, []))
                    learned.setdefault(key, answer).places.append([redirect.new, place])
        self._redirects = [*(answer for answer in self._redirects if answer.edit not in learned), *learned.values()]

    def recall(self, patch: Patch, carried: Carried, new: Patched) -> list[Redirect]:
        """The redirects that were once given for the edits and files of `carried` that conflict."""
        recalled, outdated = [], set()
        for key, result in _keyed_results(patch, carried, self._redirected_paths):
            old_path = key.partition("\0")[0]
            is_stopped = result.trouble if isinstance(result, FileResult) else result.stop
            answers = [answer for answer in self._redirects if answer.edit == key and is_stopped]
            if not answers:
                continue
            answer = answers[0]
            if len(answers) > 1 or not set(answer.candidates).issuperset(_candidates(result)):
                outdated.add(old_path)
            found = []
            for new_path, place in answer.places:
                if isinstance(result, FileResult) or (new.get(new_path) and not place):
                    found.append(Redirect(old_path, new_path))
                    continue
                lines = [
                    line for (path, line), digest in _places(result).items() if (path, digest) == (new_path, place)
                ]
                if len(lines) == 1:
                    found.append(Redirect(old_path, new_path, result.origin.line, lines[0]))
            if len(found) == len(answer.places):
                recalled += found
                note_use(answer.patches, patch)
        return [redirect for redirect in dict.fromkeys(recalled) if redirect.old not in outdated]

    def forget(self, patch: Patch, carried: Carried) -> None:
        keys = {key for key, _ in _keyed_results(patch, carried, self._redirected_paths)}
        self._redirects = [answer for answer in self._redirects if answer.edit not in keys]


def _keyed_results(patch: Patch, carried: Carried, paths: set[str]) -> Iterator[tuple[str, Decision | FileResult]]:
    """What became of each change to one of `paths`, with a key for the change's content that begins with its path."""
    for result in carried.decisions:
        if (code := result.origin.code).path in paths:
            edit = result.edit
            lines = [*code.lines[max(edit.start - 1, 0) : edit.end + 1], b"\0", *edit.lines]
            yield f"{code.path}\0{sha256(b''.join(lines))}{result.origin.scope}", result
    for whole in carried.file_results:
        if whole.path in paths:
            own = patch._replace(diffs=tuple(diff for diff in patch.diffs if whole.path in diff.paths))
            yield f"{whole.path}\0{content_of(own)}", whole


def _candidates(result: Decision | FileResult) -> list[str]:
    """The file and scope of each place where a change that stopped may belong."""
    if isinstance(result, FileResult):
        return list(result.choices)
    return [f"{place.code.path} {place.scope_name}" for place in result.doubts]


def _places(result: Decision | FileResult) -> dict[tuple[str, int], str]:
    """By path and line, a digest of the scope and surroundings of each place where the edit went or may go."""
    digests = {}
    for place in (*result.doubts, *(x.place for x in result.landings)) if isinstance(result, Decision) else ():
        around = place.code.lines[max(place.line - 1 - _SURROUNDINGS, 0) : place.line + _SURROUNDINGS]
        digests[place.code.path, place.line] = sha256(b"".join([to_bytes(str(place.scope)), *around]))
    return digests
