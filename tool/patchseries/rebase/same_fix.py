"""Find the statements where we and upstream have each made one fix in its own way, so that a merge makes it twice."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from patchseries.languages.lines import is_import, is_python, words_of
from patchseries.languages.python.statements import inputs_of
from patchseries.model.patch.values import Edit, to_text
from patchseries.rebase.code import Code
from patchseries.rebase.edit_result import EditResult
from patchseries.rebase.edits import smallest_edits

_DECLARES_NAMES = re.compile(rb"\s*(?:async def|def|from|import) ")


def same_fix_twice(result: EditResult, results: Sequence[EditResult]) -> str | None:
    """Why an edit must stop if it brings a name into a statement, and upstream has brought the same name into it.

    It compares the old, patched, new and merged statement, so it holds however the edit was placed. `results` are
    those of the whole patch. What both sides added alike is merged once, and so does not count.
    """
    old = result.origin.code
    for new in dict.fromkeys(landing.place.code for landing in result.landings if landing.place.code is not old):
        own = [landing.edit for landing in result.landings if landing.place.code is new]
        old_rows, new_rows = _statements_changed_by(old, [result.edit]), _statements_changed_by(new, own)
        if not (old_rows and new_rows):
            continue
        patch = [each.edit for each in results if each.origin.code is old]
        landed = [landing.edit for each in results for landing in each.landings if landing.place.code is new]
        base, ours = _inputs(old, old_rows, []), _inputs(old, old_rows, patch)
        theirs, merged = _inputs(new, new_rows, []), _inputs(new, new_rows, landed)
        brought = _inputs(new, new_rows, own) - theirs
        # A name that the statement repeated already is the pattern of a table, which each new entry follows.
        if twice := [x for x in brought if base[x] < min(theirs[x], 2) and merged[x] > max(ours[x], theirs[x])]:
            return (
                f"upstream seems to have made the same change in its own way: it too brings in `{to_text(min(twice))}`"
            )
    return None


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
    modules = words_of(b"".join(key for key in code.keys if is_import(key)))
    return inputs_of(b"".join(lines.values()), modules, is_python=is_python(code.path))
