"""Remember how a person settled conflicts, by their content, and settle the same conflicts again.

There are three kinds of answer: a resolution, a redirect, and a finding of the checks that was accepted as false.

A resolution is remembered block by block, so that it still serves when other parts of the patch or the file differ.
People also edit outside the blocks, as when they carry code to its new place, and the blocks' answers may make no
sense without those edits. So a resolution that has such edits settles a patch unattended only if all of it fits.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from patchseries.core.patch.align import edits_between
from patchseries.core.patch.diff import diff_file
from patchseries.core.patch.model import Changes, File, Patch, sha256, split_lines, to_bytes, to_text
from patchseries.core.patch.parse import parse_patch
from patchseries.core.patch.render import render_diffs
from patchseries.core.rebase.blocks import PlacedBlock, replace_blocks
from patchseries.core.rebase.carry import Carried
from patchseries.core.rebase.edit_result import EditResult
from patchseries.core.rebase.markers import Draft
from patchseries.core.rebase.redirects import Redirect
from patchseries.core.trees.tree import Patched

_FORMAT = 1
_SURROUNDINGS = 3
"""How many lines on each side tell one place in a file from its twin."""


class _BlockAnswer(NamedTuple):
    key: str
    path: str
    enclosing: str
    """A digest of the lines that open the code around the block. It tells equal blocks in one file apart."""
    text: str


class _Resolution(NamedTuple):
    patch: str
    content: str
    """A digest of the patch's changed lines. It identifies a resolution that has no blocks."""
    blocks: list[_BlockAnswer]
    other_edits: dict[str, str]
    """By path, a diff of what was changed outside the blocks; empty if only their answers belong together."""


class _RedirectAnswer(NamedTuple):
    patch: str
    edit: str
    new_path: str
    place: str
    """A digest of the chosen place's scope and surroundings; empty if the whole file was chosen."""


class Recalled(NamedTuple):
    """A draft after remembered resolutions were applied to it."""

    files: Changes
    settled: set[str]
    """The keys of the blocks that were filled in."""
    misfits: list[str]
    """Files where a resolution that was used had also edited outside the blocks, and could not be repeated whole."""


class Answers:
    """Everything that is remembered. Patches are named without their pin, which a fork or a join changes."""

    def __init__(self, saved: bytes | None = None) -> None:
        """Raises ValueError if `saved` is not what `dump` gave."""
        self._resolutions: list[_Resolution] = []
        self._redirects: list[_RedirectAnswer] = []
        self._accepted: list[list[str]] = []
        if saved is None:
            return
        try:
            fields = json.loads(saved)
            if fields["format"] != _FORMAT:
                raise ValueError("unknown format")
            for patch, content, blocks, other_edits in fields["resolutions"]:
                self._resolutions.append(_Resolution(patch, content, [_BlockAnswer(*x) for x in blocks], other_edits))
            self._redirects = [_RedirectAnswer(*row) for row in fields["redirects"]]
            self._accepted = [[patch, finding] for patch, finding in fields["accepted"]]
        except (KeyError, TypeError) as error:
            raise ValueError(error) from None

    def dump(self) -> bytes | None:
        """None if nothing is remembered."""
        fields = {"resolutions": self._resolutions, "redirects": self._redirects, "accepted": self._accepted}
        return json.dumps({"format": _FORMAT, **fields}).encode() if any(fields.values()) else None

    @property
    def has_resolutions(self) -> bool:
        return bool(self._resolutions)

    def forget_patch(self, name: str) -> None:
        """Forget every answer that was given for a patch of this name."""
        self._resolutions = [each for each in self._resolutions if each.patch != _short(name)]
        self._redirects = [each for each in self._redirects if each.patch != _short(name)]
        self._accepted = [each for each in self._accepted if each[0] != _short(name)]

    @property
    def patches(self) -> set[str]:
        return (
            {x.patch for x in self._resolutions} | {x.patch for x in self._redirects} | {x[0] for x in self._accepted}
        )

    def accept(self, name: str, findings: Iterable[str]) -> None:
        self._accepted += [[_short(name), finding] for finding in findings if not self.is_accepted(name, finding)]

    def is_accepted(self, name: str, finding: str) -> bool:
        return [_short(name), finding] in self._accepted

    @property
    def _redirected_paths(self) -> set[str]:
        return {answer.edit.partition("\0")[0] for answer in self._redirects}

    def learn_redirects(self, patch: Patch, carried: Carried, given: Sequence[Redirect]) -> None:
        """Remember those of the `given` redirects that decided something in this patch."""
        learned = []
        for key, result, redirects in _redirectable(patch, carried, {redirect.old for redirect in given}):
            for redirect in (redirect for redirect in redirects if redirect in given):
                places = _places(result) if result and redirect.new_line else {}
                lines = [line for path, line in places if path == redirect.new]
                nearest = min(lines, key=lambda line: abs(line - (redirect.new_line or 0)), default=None)
                if nearest or not redirect.new_line:
                    place = places[redirect.new, nearest] if nearest else ""
                    learned.append(_RedirectAnswer(_short(patch.name), key, redirect.new, place))
        replaced = {answer.edit for answer in learned}
        self._redirects = [answer for answer in self._redirects if answer.edit not in replaced] + learned

    def recall_redirects(self, patch: Patch, carried: Carried, new: Patched) -> list[Redirect]:
        """The redirects that were once given for the edits and files of `carried` that conflict."""
        recalled = []
        for key, result, _ in _redirectable(patch, carried, self._redirected_paths, only_conflicts=True):
            old_path = key.partition("\0")[0]
            answers = [answer for answer in self._redirects if answer.edit == key]
            found = []
            for answer in (answer for answer in answers if new.get(answer.new_path) or not result):
                if not answer.place:
                    found.append(Redirect(old_path, answer.new_path))
                elif result:
                    lines = [at[1] for at, x in _places(result).items() if (at[0], x) == answer[2:]]
                    found += [
                        Redirect(old_path, answer.new_path, result.origin.line, x) for x in lines if not lines[1:]
                    ]
            if len(found) == len(answers):
                recalled += found
        return list(dict.fromkeys(recalled))

    def forget_redirects(self, patch: Patch, carried: Carried) -> None:
        keys = {key for key, _, _ in _redirectable(patch, carried, self._redirected_paths)}
        self._redirects = [answer for answer in self._redirects if answer.edit not in keys]

    def learn_resolution(self, patch: Patch, draft: Draft, base: Patched, resolved: Changes) -> None:
        """Remember how `draft` became `resolved`. Both are changes to `base`."""
        learned = _Resolution(_short(patch.name), _content(patch), [], {})
        for path in dict.fromkeys([*draft.files, *resolved]):
            filled, after = (changes.get(path, base.get(path)) for changes in (draft.files, resolved))
            if filled and (blocks := draft.blocks_in(path)):
                answers, are_apart = _answers_to_blocks(filled, blocks, after)
                for placed, lines in zip(blocks, answers, strict=True):
                    text = to_text(b"".join(lines))
                    learned.blocks.append(_BlockAnswer(placed.block.key, path, _enclosing(filled, placed), text))
                filled = draft.unless_blank(path, replace_blocks(filled, zip(blocks, answers, strict=True)))
                if not are_apart:
                    learned.other_edits[path] = ""
            if filled != after:
                learned.other_edits[path] = to_text(render_diffs([diff_file(path, filled, path, after)]))
        for path in _files_that_traded_lines(draft, learned.blocks):
            learned.other_edits.setdefault(path, "")
        if learned.blocks or learned.other_edits:
            self._resolutions = [learned, *(x for x in self._resolutions if _identity(x) != _identity(learned))]

    def forget_resolutions(self, patch: Patch, draft: Draft) -> None:
        """Forget what would settle any part of this draft, and the findings that were accepted for its patch."""
        self._resolutions = [
            each
            for each in self._resolutions
            if not any(answer.key in draft.origins for answer in each.blocks) and _identity(each) != [_content(patch)]
        ]
        self._accepted = [each for each in self._accepted if each[0] != _short(patch.name)]

    def recall_resolutions(self, patch: Patch, draft: Draft, base: Patched) -> Recalled:
        """Fill in the blocks of `draft` that were settled before. The newest answer to a block wins."""
        recalled = Recalled(dict(draft.files), set(), [])
        for resolution in self._resolutions:
            if any(answer.key in draft.origins.keys() - recalled.settled for answer in resolution.blocks):
                _reuse(resolution, patch, draft, base, recalled)
        return recalled

    def recall_repair(self, patch: Patch, changes: Changes, base: Patched) -> Changes | None:
        """`changes`, with the edits that once repaired this patch after it had merged cleanly into broken code."""
        for resolution in (each for each in self._resolutions if _identity(each) == [_content(patch)]):
            tree = base.with_changes(changes)
            attempts = [_repeat(text, tree) for text in resolution.other_edits.values()]
            if None not in attempts:
                return changes | {path: file for each in attempts for path, file in (each or {}).items()}
        return None


def _reuse(resolution: _Resolution, patch: Patch, draft: Draft, base: Patched, recalled: Recalled) -> None:
    """Apply to `recalled` as much of one resolution as fits."""
    now = draft._replace(files=recalled.files)
    matches = _matching_blocks(resolution, now)
    used = [answer for pairs in matches.values() for _, answer in pairs]
    changes: Changes = {}
    misfits = []
    for path, pairs in matches.items():
        lines = ((placed, split_lines(to_bytes(answer.text))) for placed, answer in pairs)
        changes[path] = draft.unless_blank(path, replace_blocks(recalled.files[path] or File(b""), lines))
    is_whole = len(used) == len(resolution.blocks)
    for path, text in resolution.other_edits.items():
        own = [answer for answer in resolution.blocks if answer.path == path]
        is_due = all(x in used for x in own) if own else is_whole or resolution.patch == _short(patch.name)
        repeated = _repeat(text, base.with_changes(recalled.files | changes)) if is_due else None
        if repeated is None:
            for other, pairs in matches.items():  # their answers may be half of an edit
                if any(answer in own for _, answer in pairs):
                    changes.pop(other, None)
        changes |= repeated or {}
        if repeated is None or not is_whole:
            misfits.append(path)
    settled = {answer.key for path, pairs in matches.items() if path in changes for _, answer in pairs}
    if settled:
        recalled.files.update(changes)
        recalled.settled.update(settled)
        recalled.misfits.extend(misfits)


def _matching_blocks(resolution: _Resolution, draft: Draft) -> dict[str, list[tuple[PlacedBlock, _BlockAnswer]]]:
    """By path, the open blocks that the resolution answers. Equal blocks must all stand where they stood then."""
    by_key: dict[str, list[tuple[str, PlacedBlock]]] = {}
    for path in draft.files:
        for placed in draft.blocks_in(path):
            by_key.setdefault(placed.block.key, []).append((path, placed))
    matches: dict[str, list[tuple[PlacedBlock, _BlockAnswer]]] = {}
    for key, blocks in by_key.items():
        blocks.sort(key=lambda block: block[0])
        answers = sorted((answer for answer in resolution.blocks if answer.key == key), key=lambda x: x.path)
        if len(answers) != len(blocks):
            continue
        places = [(path, _enclosing(draft.files[path], placed)) for path, placed in blocks]
        if len(blocks) == 1 or places == [answer[1:3] for answer in answers]:
            for (path, placed), answer in zip(blocks, answers, strict=True):
                matches.setdefault(path, []).append((placed, answer))
    return matches


def _repeat(diff: str, tree: Patched) -> Changes | None:
    """What a remembered diff makes of the tree; None unless each hunk matches exactly once."""
    attempt = tree.attempt(parse_patch("remembered", to_bytes(diff)), only_once=True)
    return None if attempt.errors else attempt.changes


def _answers_to_blocks(
    marked: File, blocks: Sequence[PlacedBlock], resolved: File | None
) -> tuple[list[tuple[bytes, ...]], bool]:
    """The lines that took each block's place, and whether each block's can be told from its neighbours'."""
    placeholders = [b"\0%d\n" % index for index in range(len(blocks))]
    outline = split_lines(replace_blocks(marked, zip(blocks, zip(placeholders), strict=True)).data)
    answers: dict[bytes, tuple[bytes, ...]] = dict.fromkeys(placeholders, ())
    are_apart = True
    for edit in edits_between(outline, split_lines(resolved.data) if resolved else []):
        if covered := [line for line in outline[edit.start : edit.end] if line in answers]:
            answers[covered[0]] = edit.lines
            are_apart &= len(covered) == 1 or not edit.lines
    return list(answers.values()), are_apart


def _files_that_traded_lines(draft: Draft, answers: Sequence[_BlockAnswer]) -> set[str]:
    """The files where a line that the patch adds was taken out of one block and put into another."""

    def keys(lines: Iterable[bytes]) -> set[bytes]:
        return {line.strip() for line in lines if any(map(str.isalpha, to_text(line)))}

    blocks = {placed.block.key: placed.block for path in draft.files for placed in draft.blocks_in(path)}
    lost, gained = [], []
    for answer in answers:
        (upstream, base, patch), kept = map(keys, blocks[answer.key]), keys(split_lines(to_bytes(answer.text)))
        lost.append((answer.path, patch - base - kept))
        gained.append((answer.path, kept - upstream - base - patch))
    return {path for source, left in lost for target, came in gained if left & came for path in (source, target)}


def _enclosing(file: File | None, placed: PlacedBlock) -> str:
    """A digest of each line above the block that is indented less than all between it and the block."""
    own = [line for side in placed.block for line in side if line.strip()]
    depth, openers = min((len(line) - len(line.lstrip()) for line in own), default=0), []
    for line in reversed(split_lines(file.data)[: placed.start] if file else []):
        is_opener = line.lstrip()[:1].isalpha()
        if is_opener and (indent := len(line) - len(line.lstrip())) < depth:
            depth = indent
            openers.append(line)
    return sha256(b"".join(openers))


def _redirectable(
    patch: Patch, carried: Carried, paths: set[str], *, only_conflicts: bool = False
) -> Iterator[tuple[str, EditResult | None, tuple[Redirect, ...]]]:
    """Each change to one of `paths`: a key for its content that begins with its path, and the redirects it took."""
    for result in carried.edit_results:
        if result.origin.code.path in paths and (result.trouble or not only_conflicts):
            code, edit = result.origin.code, result.edit
            lines = [*code.lines[max(edit.start - 1, 0) : edit.end + 1], b"\0", *edit.lines]
            yield f"{code.path}\0{sha256(b''.join(lines))}{result.origin.scope}", result, result.redirects
    for whole in carried.file_results:
        if whole.path in paths and (whole.trouble or not only_conflicts):
            own = patch._replace(diffs=tuple(diff for diff in patch.diffs if whole.path in diff.paths))
            yield f"{whole.path}\0{_content(own)}", None, whole.redirects


def _places(result: EditResult) -> dict[tuple[str, int], str]:
    """By path and line, a digest of the scope and surroundings of each place where the edit went or may go."""
    digests = {}
    for place in (*result.doubts, *(landing.place for landing in result.landings)):
        around = place.code.lines[max(place.line - 1 - _SURROUNDINGS, 0) : place.line + _SURROUNDINGS]
        digests[place.code.path, place.line] = sha256(b"".join([to_bytes(str(place.scope)), *around]))
    return digests


def _content(patch: Patch) -> str:
    lines = (line for diff in patch.diffs for hunk in diff.hunks for line in hunk.lines if line[:1] != b" ")
    return sha256(b"".join(lines))


def _identity(resolution: _Resolution) -> list[str]:
    return sorted(answer.key + answer.path for answer in resolution.blocks) or [resolution.content]


def _short(name: str) -> str:
    return name.partition("/")[2]
