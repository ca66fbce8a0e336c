"""One edit on its way through the pipeline: all that a strategy or a veto may ask about it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from patchseries.languages.lines import code_lines, without_comment
from patchseries.model.patch.diff import hunks_for
from patchseries.model.patch.match import Mismatch, place_hunk
from patchseries.model.patch.values import Edit
from patchseries.rebase.code import Code, Place
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.decision import Decision, Proposal, Stop
from patchseries.rebase.edits import joined
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.search.candidates import equal_runs
from patchseries.rebase.search.locate import is_among_imports
from patchseries.rebase.search.trees import Trees
from patchseries.rebase.syntax.merge import merge_by_syntax
from patchseries.rebase.syntax.steps import Merge
from patchseries.rebase.thresholds import Thresholds


@dataclass
class Task:
    parts: list[Edit]
    """The edit; several where those of one definition are tried as one."""
    origin: Place
    """Where it stands in the old file."""
    result: Place
    """Its added lines in that file once patched."""
    home: Code | None
    """The file of the new release where it is expected."""
    trees: Trees
    exact_shift: int | None = None
    """How far its hunk moved in `home`, if that matches exactly and once."""
    redirect: Redirect | None = None
    """The --move answer that named `home`."""
    siblings: Sequence[Task] = ()
    """All edits to its file."""
    trace: list[Proposal] = field(default_factory=list, init=False)
    _merges: dict[Code, Merge] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.edit = joined(self.origin.code, self.parts)
        self.verdict = Proposal(stop=self.doubt())

    @property
    def decision(self) -> Decision:
        return Decision(self.edit, self.origin, self.verdict, tuple(self.trace))

    @property
    def has_named_line(self) -> bool:
        return bool(self.redirect and self.redirect.new_line)

    @property
    def changes_only_comments(self) -> bool:
        sides = self.origin.code.lines[self.edit.start : self.edit.end], self.edit.lines
        before, after = (list(map(without_comment, code_lines(lines))) for lines in sides)
        return before == after

    @property
    def files_of_the_others(self) -> set[Code]:
        """Where the accepted edits to its file went. Imports say nothing of that."""
        leaders = (each.decision for each in self.siblings if not each.verdict.stop)
        return {x.place.code for each in leaders if not is_among_imports(each.origin) for x in each.landings}

    def doubt(self, *places: Place) -> Stop:
        """The stop of an edit that has no one place, but might belong to these."""
        subject = "the lines around its insertion" if self.origin.is_gap else "the lines that it changes"
        if not places:
            return Stop(f"{subject} are gone or were rewritten")
        if not any(place.intact for place in places):
            return Stop(f"upstream changed {subject}", places=places)
        if len(places) > 1:
            return Stop("the code now stands in several places", "several-places", places)
        return Stop("one place matches, but too little says that it is the same code", "uncertain-place", places)

    def merged_into(self, code: Code) -> Merge:
        """The merge by syntax into a file of the new release. It is made once, for strategies and vetoes alike."""
        if code not in self._merges:
            old, new = self.origin.code.python, code.python
            self._merges[code] = merge_by_syntax(old, self.parts, new) if old and new else Merge()
        return self._merges[code]

    def merge_at(self, proposal: Proposal) -> Merge:
        """The merge by syntax for a proposal's place; an empty one where the syntax has nothing to add.

        That is so where the neighbouring lines are the old ones, and where the code left its definition.
        """
        origin, place = self.origin, proposal.places[0]
        if proposal.is_by_syntax:
            return self.merged_into(place.code)
        # A common line such as `@dataclass` beside an insertion may be the start of something that upstream put there.
        reach = Thresholds.near_lines if origin.is_gap else 1
        if not proposal.landings or min(equal_runs(origin, place, reach)) == reach or self.changes_only_comments:
            return Merge()
        has_left = place.code.path == origin.code.path and place.scope != origin.scope
        return Merge() if has_left or self.has_named_line else self.merged_into(place.code)

    def stop_in(self, code: Code, offset: int, reason: str, kind: ReasonCode = "upstream-changed") -> Stop:
        """A stop for what the syntax shows at a byte of a new file. Places that the lines found before are kept."""
        row, known = code.data.count(b"\n", 0, offset), self.decision
        return Stop(reason, kind, known.doubts or (code.place(row, row + 1).changed(),), known.is_located)


def tasks_for(old: Code, edits: Sequence[Edit], home: Code | None, trees: Trees) -> list[Task]:
    tasks: list[Task] = []
    patched, growth, shifts = old.edited(edits), 0, dict(_exact_shifts(old, edits, home)) if home else {}
    for edit in edits:
        result = patched.place(edit.start + growth, edit.start + growth + len(edit.lines))
        tasks.append(Task([edit], old.place(edit.start, edit.end), result, home, trees, shifts.get(edit), None, tasks))
        growth += len(edit.lines) - (edit.end - edit.start)
    return tasks


def joint_task(tasks: Sequence[Task]) -> Task:
    """Edits that follow each other in one file, as one."""
    first, last = tasks[0], tasks[-1]
    origin, result = first.origin._replace(end=last.origin.end), first.result._replace(end=last.result.end)
    return Task([task.edit for task in tasks], origin, result, first.home, first.trees)


def _exact_shifts(old: Code, edits: Sequence[Edit], home: Code) -> Iterator[tuple[Edit, int]]:
    if old.data == home.data:
        yield from ((edit, 0) for edit in edits)
        return
    for hunk in hunks_for(old.lines, edits):
        try:
            shift = place_hunk(home.exact, hunk, only_once=True) - hunk.start
        except Mismatch:
            continue
        yield from ((edit, shift) for edit in hunk.edits(hunk.start))
