"""Remembered resolutions: how a person settled conflicts, kept by their content so as to settle the same ones again.

A resolution is remembered block by block, so that it still serves when other parts of the patch or the file differ.
But one block's answer may be half of a change: its other half is in another block, or outside the markers, as when
code is carried to its new place by hand. Such an answer settles a patch unattended only together with its other half.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from patchseries.conflicts.answer_lines import Record, content_of, note_use
from patchseries.conflicts.blocks import Block, PlacedBlock, find_blocks, replace_blocks
from patchseries.conflicts.markers import Draft
from patchseries.languages.known import language_of
from patchseries.languages.lines import names_in
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.diff import diff_file
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import (
    Changes,
    File,
    Patch,
    lines_in,
    sha256,
    split_lines,
    to_bytes,
    to_text,
    without_pin,
)
from patchseries.model.tree import Patched
from patchseries.rebase.thresholds import Thresholds


class _BlockAnswer(NamedTuple):
    key: str
    path: str
    scope: str
    """The dotted name of the class or function around the block; its path if there is none."""
    setting: str
    """A digest of the `if`, `for` and other lines that it stands under. It tells equal blocks in one scope apart.

    Where the clash is not in the block's own text, it is a digest of the lines around the block instead.
    """
    text: str
    partners: list[str]
    """The keys of the blocks without whose answers this one is not used."""


class _Resolution(NamedTuple):
    patches: list[str]
    """The patch that it was given for, then any other that it has served."""
    content: str
    """A digest of the patch's changed lines. It identifies a resolution that has no blocks."""
    blocks: list[_BlockAnswer]
    other_edits: dict[str, str]
    """By path, a diff of what was changed outside the blocks."""
    rank: int
    """One more than that of any earlier answer to one of its blocks. The file's order would not survive a merge."""
    by_resolver: bool = False


class Recalled(NamedTuple):
    """A draft after remembered resolutions were applied to it."""

    files: Changes
    settled: set[str]
    """The keys of the blocks that were filled in."""
    misfits: list[str]
    """Files where a resolution that was used had also edited outside the blocks, and could not be repeated whole."""


class Resolutions:
    """`records` are as `Resolutions.records` gave them."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._resolutions = [
            _Resolution(**record)._replace(blocks=[_BlockAnswer(**fields) for fields in record["blocks"]])
            for record in records
        ]
        self.served_by_resolver: set[str] = set()
        """The patches for which an answer that a resolver once gave has been recalled."""

    def __bool__(self) -> bool:
        return bool(self._resolutions)

    def records(self) -> list[Record]:
        return [x._asdict() | {"blocks": [block._asdict() for block in x.blocks]} for x in self._resolutions]

    @property
    def disputed_patches(self) -> set[str]:
        undisputed = _undisputed(self._resolutions)
        return {each.patches[0] for each in self._resolutions if each not in undisputed}

    def forget_patch(self, name: str) -> None:
        self._resolutions = [each for each in self._resolutions if without_pin(name) not in each.patches]

    def learn(self, patch: Patch, draft: Draft, base: Patched, resolved: Changes, *, by_resolver: bool = False) -> None:
        """Remember how `draft` became `resolved`. Both are changes to `base`."""
        learned = _Resolution([without_pin(patch.name)], content_of(patch), [], {}, 0, by_resolver)
        for path in dict.fromkeys([*draft.files, *resolved]):
            filled, after = (changes.get(path, base.get(path)) for changes in (draft.files, resolved))
            if filled and (blocks := draft.blocks_in(path)):
                answers, partners = _answers_to_blocks(filled, blocks, after)
                for placed, lines, own in zip(blocks, answers, partners, strict=True):
                    where = _enclosure(path, filled, placed)
                    learned.blocks.append(_BlockAnswer(placed.block.key, path, *where, to_text(b"".join(lines)), own))
                filled = draft.unless_blank(path, replace_blocks(filled, zip(blocks, answers, strict=True)))
            if filled != after:
                learned.other_edits[path] = to_text(render_diffs([diff_file(path, filled, path, after)]))
        for first, second in _halves_of_one_change(draft, learned.blocks):
            first.partners.append(second.key)
            second.partners.append(first.key)
        if learned.blocks or learned.other_edits:
            others = [each for each in self._resolutions if _identity(each) != _identity(learned)]
            keys = {answer.key for answer in learned.blocks}
            rank = max((x.rank + 1 for x in others if any(answer.key in keys for answer in x.blocks)), default=0)
            self._resolutions = [*others, learned._replace(rank=rank)]

    def forget(self, patch: Patch, draft: Draft) -> None:
        """Forget what would settle any part of this draft."""
        self._resolutions = [
            each
            for each in self._resolutions
            if not any(answer.key in draft.origins for answer in each.blocks) and _identity(each) != [content_of(patch)]
        ]

    def recall(self, patch: Patch, draft: Draft, base: Patched) -> Recalled:
        """Fill in the blocks of `draft` that were settled before. The newest answer to a block wins."""
        recalled = Recalled(dict(draft.files), set(), [])
        for resolution in _undisputed(self._resolutions):
            if any(answer.key in draft.origins.keys() - recalled.settled for answer in resolution.blocks):
                before = len(recalled.settled)
                _reuse(resolution, patch, draft, base, recalled)
                if resolution.by_resolver and len(recalled.settled) > before:
                    self.served_by_resolver.add(patch.name)
        return recalled

    def recall_repair(self, patch: Patch, changes: Changes, base: Patched) -> Changes | None:
        """`changes`, with the edits that once repaired this patch after it had merged cleanly into broken code."""
        for resolution in (each for each in _undisputed(self._resolutions) if _identity(each) == [content_of(patch)]):
            tree = base.with_changes(changes)
            attempts = [_repeat(text, tree) for text in resolution.other_edits.values()]
            if None not in attempts:
                note_use(resolution.patches, patch)
                if resolution.by_resolver:
                    self.served_by_resolver.add(patch.name)
                return changes | {path: file for each in attempts for path, file in (each or {}).items()}
        return None


def _undisputed(resolutions: Sequence[_Resolution]) -> list[_Resolution]:
    """Newest first, without those that contradict one which is neither older nor newer, as after a merge."""

    def claims(each: _Resolution) -> Iterator[tuple[object, object]]:
        yield tuple(_identity(each)), (*((x.key, x.text) for x in each.blocks), *sorted(each.other_edits.items()))
        for key, scope in {(answer.key, answer.scope) for answer in each.blocks}:
            yield (each.rank, key, scope), tuple(x.text for x in each.blocks if (x.key, x.scope) == (key, scope))

    replies = Counter(question for question, _ in {claim for each in resolutions for claim in claims(each)})
    agreed = (each for each in resolutions if all(replies[question] == 1 for question, _ in claims(each)))
    return sorted(agreed, key=lambda each: (-each.rank, each.content, each.blocks))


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
        is_due = all(x in used for x in own) if own else is_whole or resolution.patches[0] == without_pin(patch.name)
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
        note_use(resolution.patches, patch)
        recalled.files.update(changes)
        recalled.settled.update(settled)
        recalled.misfits.extend(misfits)


def _matching_blocks(resolution: _Resolution, draft: Draft) -> dict[str, list[tuple[PlacedBlock, _BlockAnswer]]]:
    """By path, the open blocks that the resolution answers.

    A block must be in the scope that it was in then. Equal blocks, and those whose own text shows no clash, must
    stand exactly where they stood then.
    """
    by_key: dict[str, list[tuple[str, PlacedBlock]]] = {}
    for path in sorted(draft.files):
        for placed in draft.blocks_in(path):
            by_key.setdefault(placed.block.key, []).append((path, placed))
    found: list[tuple[str, PlacedBlock, _BlockAnswer]] = []
    for key, blocks in by_key.items():
        answers = sorted((answer for answer in resolution.blocks if answer.key == key), key=lambda x: x.path)
        if len(answers) != len(blocks):
            continue
        now = [(path, *_enclosure(path, draft.files[path], placed)) for path, placed in blocks]
        then = [(answer.path, answer.scope, answer.setting) for answer in answers]
        if now == then or (len(blocks) == 1 and now[0][1] == answers[0].scope and _shows_clash(blocks[0][1].block)):
            found += [(*block, answer) for block, answer in zip(blocks, answers, strict=True)]
    while True:
        keys = {answer.key for _, _, answer in found}
        incomplete = {answer.key for _, _, answer in found if not keys.issuperset(answer.partners)}
        if not incomplete:
            break
        found = [each for each in found if each[2].key not in incomplete]
    matches: dict[str, list[tuple[PlacedBlock, _BlockAnswer]]] = {}
    for path, placed, answer in found:
        matches.setdefault(path, []).append((placed, answer))
    return matches


def _repeat(diff: str, tree: Patched) -> Changes | None:
    """What a remembered diff makes of the tree; None unless each hunk matches exactly once."""
    attempt = tree.attempt(parse_patch("remembered", to_bytes(diff)), only_once=True)
    return None if attempt.errors else attempt.changes


def _answers_to_blocks(
    marked: File, blocks: Sequence[PlacedBlock], resolved: File | None
) -> tuple[list[tuple[bytes, ...]], list[list[str]]]:
    """For each block: the lines that took its place, and the keys of the blocks that were rewritten as one with it."""
    placeholders = {b"\0%d\n" % index: placed.block.key for index, placed in enumerate(blocks)}
    outline = split_lines(replace_blocks(marked, zip(blocks, zip(placeholders), strict=True)).data)
    answers: dict[bytes, tuple[bytes, ...]] = dict.fromkeys(placeholders, ())
    partners: dict[bytes, list[str]] = {placeholder: [] for placeholder in placeholders}
    for edit in edits_between(outline, lines_in(resolved)):
        if edit.lines and (covered := [line for line in outline[edit.start : edit.end] if line in answers]):
            answers[covered[0]] = edit.lines
            for one, other in permutations(covered, 2):
                partners[one].append(placeholders[other])
    return list(answers.values()), list(partners.values())


def _halves_of_one_change(draft: Draft, answers: Sequence[_BlockAnswer]) -> Iterator[tuple[_BlockAnswer, _BlockAnswer]]:
    """Pairs of blocks that are two places for one edit, or where the second was given what the first dropped."""

    def lines_and_names(lines: Sequence[bytes]) -> set[bytes]:
        return {each for line in lines if (names := names_in(line)) for each in (line.strip(), *names)}

    blocks = {placed.block.key: placed.block for path in draft.files for placed in draft.blocks_in(path)}
    rows = []
    for answer in answers:
        upstream, base, patch = map(lines_and_names, blocks[answer.key])
        kept = lines_and_names(split_lines(to_bytes(answer.text)))
        edits = {(path, line) for path, line in draft.origins[answer.key] if line}
        rows.append((answer, edits, patch - base - kept, kept - upstream - base - patch))
    for (first, edits, dropped, _), (second, other_edits, _, gained) in permutations(rows, 2):
        if edits & other_edits or dropped & gained:
            yield first, second


def _enclosure(path: str, file: File | None, placed: PlacedBlock) -> tuple[str, str]:
    """A block's `scope` and `setting`, as `_BlockAnswer` has them."""
    lines, reach = lines_in(file), Thresholds.repeat_distance
    above, below = _as_upstream(lines[: placed.start]), _as_upstream(lines[placed.end :])[:reach]
    own = [line for side in placed.block for line in side if line.strip()]
    scope, setting = language_of(path).enclosures([*above, *own[:1]])[-1] if above else ((), ())
    if not _shows_clash(placed.block):
        around = [*above, *_as_upstream(placed.block.upstream), *below]
        scopes = (each[0] for each in language_of(path).enclosures(around))
        inside = [line * (other[: len(scope)] == scope) for line, other in zip(around, scopes, strict=True)]
        setting = (*inside[: len(above)][-reach:], b"\0", *inside[len(above) :])
    return to_text(b".".join(scope)) or path, sha256(b"".join(setting))


def _shows_clash(block: Block) -> bool:
    """False if upstream left the block's own lines alone, so that the edit stopped because of what is around them."""
    return b"".join(block.upstream).split() != b"".join(block.base).split()


def _as_upstream(lines: Sequence[bytes]) -> list[bytes]:
    """The lines that are not blank, with upstream's side in place of each block."""
    file = File(b"".join(lines))
    file = replace_blocks(file, ((each, each.block.upstream) for each in find_blocks(file)))
    return [line for line in split_lines(file.data) if line.strip()]


def _identity(resolution: _Resolution) -> list[str]:
    """Equal for two resolutions of the same conflicts, of which only the newer is kept."""
    return sorted(answer.key + answer.path + answer.scope for answer in resolution.blocks) or [resolution.content]
