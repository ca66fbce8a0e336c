"""Cut a patch's changes to one file into the edits that are placed one by one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, takewhile

from patchseries.languages.lines import code_lines, indent_of, key_of
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Code, is_telling


def edits_to_place(old: Code, edits: Iterable[Edit]) -> list[Edit]:
    """The smallest edits that make sense alone.

    A diff cuts a re-indented block into pieces at each blank line, and wherever a line happens to equal one at another
    depth. Placed apart, those pieces would nest or order upstream's lines wrongly, so they are joined again.
    """
    touching: list[Edit] = []
    for edit in sorted(edits):
        touching.append(joined(old, [touching.pop(), edit]) if touching and touching[-1].end == edit.start else edit)
    pieces = smallest_edits(old.lines, touching)
    whole: list[Edit] = []
    for run in _runs(old, pieces):
        whole += [_with_closing_lines(old, joined(old, run))] if _reindents(old, run) else run
    return whole


def smallest_edits(lines: Sequence[bytes], edits: Iterable[Edit]) -> list[Edit]:
    """The same change, without the lines that an edit removes only to add them back."""
    return [
        Edit(edit.start + part.start, edit.start + part.end, part.lines)
        for edit in edits
        for part in edits_between(lines[edit.start : edit.end], edit.lines)
    ]


def joined(old: Code, edits: Sequence[Edit]) -> Edit:
    """One edit that does all of these, and keeps the lines between them."""
    lines = list(edits[0].lines)
    for above, edit in pairwise(edits):
        lines += [*old.lines[above.end : edit.start], *edit.lines]
    return Edit(edits[0].start, edits[-1].end, tuple(lines))


def _with_closing_lines(old: Code, edit: Edit) -> Edit:
    """Take in the closing brackets below a re-indented block, which a diff pairs with those of another depth."""
    own = code_lines([*old.lines[edit.start : edit.end], *edit.lines])
    depth = min(len(indent_of(line)) for line in own)

    def is_closing(line: bytes) -> bool:
        return line.strip().rstrip(b";,") in (b")", b"]", b"}") and len(indent_of(line)) >= depth

    closing = tuple(takewhile(is_closing, old.lines[edit.end :]))
    return Edit(edit.start, edit.end + len(closing), edit.lines + closing)


def _runs(old: Code, edits: list[Edit]) -> list[list[Edit]]:
    """Group the edits that are parted only by lines which say little, or which stand in a re-indented block."""
    shifted, patched = _reindented_keys(old, edits), old.edited(edits)
    growths = accumulate(len(edit.lines) - (edit.end - edit.start) for edit in edits)
    runs = [[edit] for edit in edits[:1]]
    for (above, edit), growth in zip(pairwise(edits), growths, strict=False):
        kept = old.place(above.end, edit.start)
        offset = patched.place(above.end + growth, above.end + growth).start - kept.start
        is_parted = any(
            code_lines([old.keys[at]])
            and is_telling(old.keys[at])
            and not (shifted and shifted & {*old.enclosure(at).openers, *patched.enclosure(at + offset).openers})
            for at in range(kept.start, kept.end)
        )
        runs += [[]] * is_parted
        runs[-1].append(edit)
    return runs


def _reindented_keys(old: Code, edits: Sequence[Edit]) -> set[bytes]:
    """The lines that these edits remove, and add again at another depth."""
    removed = {line for edit in edits for line in code_lines(old.lines[edit.start : edit.end])}
    added = {line for edit in edits for line in code_lines(edit.lines)}
    return set(map(key_of, removed - added)) & set(map(key_of, added - removed))


def _reindents(old: Code, edits: Sequence[Edit]) -> bool:
    """Whether the edits shift a line sideways, or replace one by a line of another depth."""
    firsts = ((code_lines(old.lines[edit.start : edit.end])[:1], code_lines(edit.lines)[:1]) for edit in edits)
    return any(len({*map(indent_of, a + b)}) > 1 for a, b in firsts) or bool(_reindented_keys(old, edits))
