"""Find the statements where we and upstream have each made one fix in its own way, so that a merge makes it twice."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from patchseries.languages.names import inputs_of
from patchseries.model.patch.values import Edit, to_text
from patchseries.rebase.code import Code
from patchseries.rebase.decision import Decision, Stop
from patchseries.rebase.edits import smallest_edits

SAME_CHANGE = "upstream seems to have made the same change in its own way"
_DECLARES_NAMES = re.compile(rb"\s*(?:async def|def|from|import) ")


def same_fix_twice(decisions: Sequence[Decision]) -> Iterator[tuple[int, Stop]]:
    """An edit must not bring a name into a statement into which upstream has brought the same name."""
    for index, decision in enumerate(decisions):
        for name in _brought_by_both(decision, decisions):
            yield index, Stop(f"{SAME_CHANGE}: it too brings in `{to_text(name)}`", "upstream-fixed")


def _brought_by_both(decision: Decision, decisions: Sequence[Decision]) -> Iterator[bytes]:
    """It compares the old, patched, new and merged statement. What both sides added alike is merged once."""
    old = decision.origin.code
    for new in dict.fromkeys(landing.place.code for landing in decision.landings if landing.place.code is not old):
        own = [landing.edit for landing in decision.landings if landing.place.code is new]
        old_rows, new_rows = _statements_changed_by(old, [decision.edit]), _statements_changed_by(new, own)
        if not (old_rows and new_rows):
            continue
        patch = [each.edit for each in decisions if each.origin.code is old]
        landed = [landing.edit for each in decisions for landing in each.landings if landing.place.code is new]
        base, ours = _inputs(old, old_rows, []), _inputs(old, old_rows, patch)
        theirs, merged = _inputs(new, new_rows, []), _inputs(new, new_rows, landed)
        brought = _inputs(new, new_rows, own) - theirs
        # A name that the statement repeated already is the pattern of a table, which each new entry follows.
        yield from sorted(x for x in brought if base[x] < min(theirs[x], 2) and merged[x] > max(ours[x], theirs[x]))


def _statements_changed_by(code: Code, edits: Iterable[Edit]) -> list[int]:
    """The rows of the statements that the edits rewrite or insert into. A signature or an import computes nothing."""
    rows: set[int] = set()
    for start, end, _ in smallest_edits(code.lines, edits):
        while code.continues_statement(start):
            start -= 1
        while code.continues_statement(end):
            end += 1
        if start < end and not _DECLARES_NAMES.match(code.lines[start]):
            rows.update(range(start, end))
    return sorted(rows)


def _inputs(code: Code, rows: Sequence[int], edits: Iterable[Edit]) -> Counter[bytes]:
    """The names that these rows use once the edits to them are made."""
    lines = {row: code.lines[row] for row in rows}
    for start, end, added in smallest_edits(code.lines, edits):
        if start in lines and start < end:
            lines |= dict.fromkeys(lines.keys() & range(start, end), b"") | {start: b"".join(added)}
        elif start in lines and code.continues_statement(start):
            lines[start] = b"".join(added) + lines[start]
    return inputs_of(code.language.code_of(b"".join(lines.values())), code.import_words)
