"""Tell a reviewer what a resolver decided: how its answer differs from what the rebase had carried by itself.

Lines are compared without their indentation, and in whichever file they now stand. In doubt, an edit counts as dropped.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from patchseries.conflicts.markers import Draft, draft_of
from patchseries.languages.lines import code_lines, words_of
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import Edit, File, Hunk, digest_of, lines_in, to_text
from patchseries.model.tree import Patched
from patchseries.rebase.carry import Carried, carry_each_edit
from patchseries.rebase.decision import Decision
from patchseries.restack.driver import Rebase
from patchseries.restack.report import ChangedEdit, ResolverWork
from patchseries.restack.step import Step
from patchseries.restack.waiting.state import Stop
from patchseries.restack.waiting.stop import without_blocks


class _Change(NamedTuple):
    """One run of lines that is replaced, with the lines that both sides have left out."""

    path: str
    start: int
    end: int
    removed: list[bytes]
    added: list[bytes]

    @classmethod
    def of(cls, path: str, lines: Sequence[bytes], edit: Edit) -> _Change:
        old, new = lines[edit.start : edit.end], edit.lines
        return cls(path, edit.start, edit.end, _less(old, Counter(_keys(new))), _less(new, Counter(_keys(old))))


def work_of_resolver(rebase: Rebase, asked_about: Mapping[str, Collection[str]]) -> tuple[ResolverWork, ...]:
    """`asked_about` has the patches that a resolver answered, each with the files of its conflicts."""
    names = {*asked_about, *rebase.answers.resolutions.served_by_resolver}
    steps = (step for name, step in rebase.steps.items() if name in names and step.is_answered)
    return tuple(_work(step, rebase.carrier.merged(step), asked_about.get(step.patch.name, ())) for step in steps)


def files_asked_about(stop: Stop, earlier: list[str] | None) -> list[str]:
    """The files of a patch's conflicts. One that a resolver has itself broken in an `earlier` try is not among them."""
    found = {each.path for each in stop.unmarked}
    if earlier is not None:
        found = {path for path in found if stop.shown.get(path) == digest_of(stop.draft.files.get(path))}
    marked = (path for path in stop.draft.files if stop.draft.blocks_in(path))
    return sorted({*found, *marked, *(earlier or ())})


def _work(step: Step, engine: Carried, conflict_files: Collection[str]) -> ResolverWork:
    """`engine` is what the rebase alone makes of the step's patch."""
    if not engine.decisions and not engine.file_results:
        engine = carry_each_edit(step.patch, step.old, step.new)
    draft = draft_of(step.patch, engine, step.old, step.new, step.labels)
    # A remembered answer may have left some blocks open.
    given = without_blocks(draft._replace(files=step.carried.changes), step.new)
    carried, answer = step.new.with_changes(without_blocks(draft, step.new)), step.new.with_changes(given)
    paths = sorted(path for path in {*draft.files, *given} if carried.get(path) != answer.get(path))
    comparison = _Comparison(engine, draft, carried, answer, paths)
    dropped, rewritten = [*_undone_below(step, answer, paths), *comparison.dropped_files(step)], list[ChangedEdit]()
    still_open = {(conflict.path, conflict.line) for conflict in step.carried.conflicts}
    for decision in engine.decisions:
        origin = decision.origin
        removed, added, has_stand_in = comparison.lost(decision)
        if (lines := _as_diff(removed, added)) and not (
            decision.stop and (origin.code.path, origin.line) in still_open
        ):
            kind = _kind(step, origin.code.path, removed, added)
            edit = ChangedEdit(origin.code.path, origin.line, origin.scope_name, lines, kind)
            (rewritten if has_stand_in else dropped).append(edit)
    diff = to_text(render_diffs(diff_changes(carried.get, {path: answer.get(path) for path in paths})))
    beyond = [path for path in paths if path not in conflict_files and not draft.blocks_in(path)]
    dropped.sort(key=lambda edit: edit.kind)
    undone = list(comparison.undone_upstream(step))
    return ResolverWork(step.patch.name, not step.carried.conflicts, dropped, undone, beyond, rewritten, diff)


def _undone_below(step: Step, answer: Patched, paths: Sequence[str]) -> Iterator[ChangedEdit]:
    """What lower patches do to these files and the answer takes back, unless its own patch always did."""

    def count(read: Callable[[str], File | None]) -> Counter[bytes]:
        return Counter(_keys(line for path in paths for line in lines_in(read(path))))

    released, below, now = count(step.new.pristine.get), count(step.new.get), count(answer.get)
    own = [hunk for diff in step.patch.diffs for hunk in diff.hunks]
    gone = ((below - released) & (below - now)) - Counter(_keys(_signed(own, b"-")))
    edits = (x for path in paths for x in edits_between(lines_in(step.new.get(path)), lines_in(answer.get(path))))
    written = _without_layout(b"".join(line for edit in edits for line in code_lines(edit.lines)))
    gone = Counter({line: n for line, n in gone.items() if _without_layout(line) not in written})
    back = ((released - below) & (now - below)) - Counter(_keys(_signed(own, b"+")))
    for lower in (patch for patch in reversed(step.base.applied) if patch.pin == step.patch.pin):
        for diff in (diff for diff in lower.diffs if diff.paths[-1] in paths):
            removed, added = (
                [line for line in _signed(diff.hunks, sign) if _words([line]) and not _less([line], undone)]
                for sign, undone in ((b"-", back), (b"+", gone))
            )
            if removed or added:
                kind = _kind(step, diff.paths[-1], removed, added)
                yield ChangedEdit(diff.paths[-1], None, "", _as_diff(removed, added), kind, lower.name)


def _without_layout(text: bytes) -> bytes:
    """Less what a formatter may add or take away."""
    return re.sub(rb"[\s(),]", b"", text)


def _signed(hunks: Iterable[Hunk], sign: bytes) -> list[bytes]:
    return [line[1:] for hunk in hunks for line in hunk.lines if line[:1] == sign]


def _kind(
    step: Step, path: str, removed: Sequence[bytes], added: Sequence[bytes]
) -> Literal["code", "comments", "upstream"]:
    if not (code := code_lines([*removed, *added])):
        return "comments"
    gained = Counter(_keys(lines_in(step.new.get(path)))) - Counter(_keys(lines_in(step.old.get(path))))
    wanted = [line for line in added if line in code and _words([line])]
    return "upstream" if wanted and not _less(wanted, gained) else "code"


class _Comparison:
    """The resolver's changes to what was carried, in which each block counts as upstream's side."""

    def __init__(self, engine: Carried, draft: Draft, carried: Patched, answer: Patched, paths: Sequence[str]) -> None:
        self._engine, self._draft, self._carried, self._answer = engine, draft, carried, answer
        self._changes = [
            _Change.of(path, lines, edit)
            for path, lines in ((path, lines_in(carried.get(path))) for path in paths)
            for edit in edits_between(lines, lines_in(answer.get(path)))
        ]
        self._written = Counter(_keys(line for change in self._changes for line in change.added))
        self._added = self._written.copy()
        self._removed = Counter(_keys(line for change in self._changes for line in change.removed))
        """What is not yet put down to one of our edits. Two edits that add the same line need it twice."""
        self._ours = set(_keys(line for each in engine.decisions for line in _own_change(each).added))

    def lost(self, decision: Decision) -> tuple[list[bytes], list[bytes], bool]:
        """The lines that an edit no longer removes, those that it no longer adds, and whether others stand in."""
        return self._lost_at_conflict(decision) if decision.stop else self._lost_after_landing(decision)

    def dropped_files(self, step: Step) -> Iterator[ChangedEdit]:
        """What the patch did to whole files, and the answer does not."""
        patched = step.old.apply(step.patch)
        for result in self._engine.file_results:
            wanted = {result.path: patched.get(result.path)} if result.trouble else result.changes
            for path, file in wanted.items():
                now = self._answer.get(path)
                if now == file or not (result.trouble or now != self._carried.get(path)):
                    continue
                if not file:
                    yield ChangedEdit(path, None, "", ["(it deleted this file)"])
                elif now and now.executable != file.executable:
                    yield ChangedEdit(path, None, "", ["(it set this file's mode)"])
                else:
                    there = Counter(_keys([*lines_in(now), *lines_in(step.old.get(path))]))
                    if absent := _less(_less(lines_in(file), there), self._added):
                        yield ChangedEdit(path, None, "", _as_diff([], absent))

    def undone_upstream(self, step: Step) -> Iterator[ChangedEdit]:
        """A line whose words are all in what took its place was only extended, or laid out anew."""
        for path, changes in groupby(self._changes, lambda change: change.path):
            before, after = (Counter(_keys(lines_in(tree.pristine.get(path)))) for tree in (step.old, step.new))
            gained = after - before
            for change in changes:
                words = _words(code_lines(change.added))
                gone = [x for x in code_lines(change.removed) if gained[x.strip()] and not _words([x]) <= words]
                if gone := _less(gone, self._written.copy()):
                    yield ChangedEdit(path, None, "", _as_diff(gone, []))

    def _lost_at_conflict(self, decision: Decision) -> tuple[list[bytes], list[bytes], bool]:
        own, blocks = _own_change(decision), list(self._blocks_of(decision))
        absent = _less(own.added, self._added)
        if len(absent) < len(own.added):  # the rest may be what upstream added too, or mere brackets
            theirs = Counter(_keys(line for block, _ in blocks for line in block.removed))
            absent = [line for line in _less(absent, theirs) if _words([line])]
        staying = _less(own.removed, self._removed)
        if not (absent if own.added else staying):
            return [], [], False
        in_place = [x for block, is_alone in blocks if is_alone for x in self._changes if _touch(x, block)]
        is_reworded = any(self._fresh(x) or (x.removed and not own.added) for x in in_place)
        return staying, absent, is_reworded or self._has_words_of(absent, own)

    def _lost_after_landing(self, decision: Decision) -> tuple[list[bytes], list[bytes], bool]:
        back: list[bytes] = []
        absent: list[bytes] = []
        is_reworded = True
        for place, edit, _ in decision.landings:
            own, upstream = _Change.of(place.code.path, place.code.lines, edit), set(_keys(place.code.lines))
            at = _shifted(own, self._landed_in(own.path))
            for change in (x for x in self._changes if _touch(x, at)):
                gone = _less([x for x in own.added if x.strip() in _keys(change.removed)], self._added)
                kept = [x for x in own.removed if x.strip() in _keys(change.added)]
                if _words([*gone, *kept]):
                    back, absent = [*back, *kept], [*absent, *gone]
                    is_reworded &= not upstream.issuperset(_keys(self._fresh(change)))
        return back, absent, is_reworded or self._has_words_of(absent, _own_change(decision))

    def _has_words_of(self, absent: Sequence[bytes], own: _Change) -> bool:
        """Whether one of the resolver's changes has most of the words that these lines of ours brought in."""
        words = _words(absent) - _words(own.removed)
        return any(2 * len(words & _words(self._fresh(change))) > len(words) for change in self._changes)

    def _fresh(self, change: _Change) -> list[bytes]:
        """The code that the resolver wrote itself. A comment on why an edit is gone does not stand in for it."""
        return [line for line in code_lines(change.added) if line.strip() not in self._ours]

    def _landed_in(self, path: str) -> set[Edit]:
        return {x.edit for each in self._engine.decisions for x in each.landings if x.place.code.path == path}

    def _blocks_of(self, decision: Decision) -> Iterator[tuple[_Change, bool]]:
        """Upstream's side of each block that shows the edit, and whether the block shows no other."""
        origin = decision.origin.code.path, decision.origin.line
        for path in self._draft.files:
            shift = 0
            for block, start, end in self._draft.blocks_in(path):
                if origin in (origins := self._draft.origins[block.key]):
                    at = start - shift
                    yield _Change(path, at, at + len(block.upstream), list(block.upstream), []), len({*origins}) == 1
                shift += end - start - len(block.upstream)


def _own_change(decision: Decision) -> _Change:
    return _Change.of(decision.origin.code.path, decision.origin.code.lines, decision.edit)


def _shifted(change: _Change, landed: Collection[Edit]) -> _Change:
    """Where a change to upstream's file stands once all the `landed` edits are made."""
    start = change.start + sum(len(x.lines) - (x.end - x.start) for x in landed if x[:2] < (change.start, change.end))
    size = max(len(x.lines) for x in landed if x[:2] == (change.start, change.end))
    return change._replace(start=start, end=start + size)


def _touch(first: _Change, second: _Change) -> bool:
    """With a line to spare, since a diff may slide a change past an equal line."""
    return first.path == second.path and first.start <= second.end + 1 and second.start <= first.end + 1


def _less(lines: Iterable[bytes], available: Counter[bytes]) -> list[bytes]:
    """The lines that are neither blank nor `available`. Those that are available are used up."""
    left = []
    for line in lines:
        if available[line.strip()] > 0:
            available[line.strip()] -= 1
        elif line.strip():
            left.append(line)
    return left


def _as_diff(removed: Sequence[bytes], added: Sequence[bytes]) -> list[str]:
    return [sign + to_text(line).rstrip() for sign, lines in (("-", removed), ("+", added)) for line in lines]


def _keys(lines: Iterable[bytes]) -> list[bytes]:
    return [line.strip() for line in lines]


def _words(lines: Sequence[bytes]) -> set[bytes]:
    return words_of(b" ".join(lines))
