"""An edit's own lines may stand unchanged while upstream gave them another meaning through the lines around them."""

from __future__ import annotations

from collections.abc import Iterable

from patchseries.core.patch.model import Edit
from patchseries.core.rebase.code import Code, Place
from patchseries.core.rebase.fit import Misfit
from patchseries.core.rebase.thresholds import Thresholds
from patchseries.core.syntax.lines import continues_statement, indent_of, is_comment, key_of, without_comment


def require_same_meaning(edit: Edit, origin: Place, result: Place, place: Place) -> None:
    """Raises `Misfit` if the edit would do something else at `place` than at `origin`, where it gave `result`."""
    removed, added = _code_in(origin), _code_in(result)
    if changes_only_comments(edit, origin.code):
        if place.code.python and place.code.python.string_around(place.line - 1):
            require_same_holder(origin, place)
        return
    require_same_holder(origin, place)
    if set(map(key_of, added)).intersection(place.openers).difference(origin.openers):
        raise Misfit("upstream has put these lines in the same kind of block as it does")
    if len(added) > len(removed) > 0 and _has_new_neighbour(origin, place):
        raise Misfit("upstream added lines beside those that it rewrites")
    _require_same_nesting(removed, added, origin, place)


def changes_only_comments(edit: Edit, old: Code) -> bool:
    before, after = (_code_lines(lines) for lines in (old.lines[edit.start : edit.end], edit.lines))
    return list(map(without_comment, before)) == list(map(without_comment, after))


def require_same_holder(origin: Place, place: Place) -> None:
    """Lines that stood in a call to one function, in a string or in a block must not land in something else."""
    if origin.code.python and place.code.python:
        before = origin.code.python.describe_holder(origin.line - 1)
        if before != (after := place.code.python.describe_holder(place.line - 1)):
            raise Misfit(f"its place was in {before}, and is now in {after}")


def _code_in(place: Place) -> list[bytes]:
    """Its lines, without comments and without those that go on with a string."""
    code, python = place.code, place.code.python
    rows = code.rows[place.start : place.end]
    return _code_lines(code.lines[row] for row in rows if not (python and python.string_around(row)))


def _code_lines(lines: Iterable[bytes]) -> list[bytes]:
    return [line for line in lines if not line.isspace() and not is_comment(line.strip())]


def _has_new_neighbour(origin: Place, place: Place) -> bool:
    """Whether upstream put lines between the place and one of its old neighbours, or the end of the file."""
    reach = Thresholds.longest_run
    for old, new in ((origin.above(reach), place.above(reach)), (origin.below(reach), place.below(reach))):
        old, new = _code_lines(old), _code_lines(new)
        if old[:1] != new[:1] and (not old or old[0] in new):
            return True
    return False


def _require_same_nesting(removed: list[bytes], added: list[bytes], origin: Place, place: Place) -> None:
    """Our lines must not leave the block that upstream shifted, and must not adopt upstream's next line."""
    anchor = -1 if origin.is_gap and origin.start else 0
    own = len(origin.code.indent(origin.start + anchor))
    shift = len(place.code.indent(place.start + anchor)) - own
    (old_next, old_depth), (new_next, new_depth) = _next_code(origin), _next_code(place)
    shallowest = min([own, *(len(indent_of(line)) for line in removed)])
    if (old_next, old_depth + shift) == (new_next, new_depth):
        shallowest = min(shallowest, old_depth)
    else:
        is_clause = continues_statement(new_next)
        reach = new_depth - shift + is_clause
        is_inside = is_clause or new_depth - shift > old_depth
        if is_inside and _heads(removed, reach) != _heads(added, reach):
            raise Misfit("upstream added lines below, which would belong to another block")
    is_reindented = not origin.is_gap and shift
    if is_reindented and any(len(indent_of(line)) < shallowest for line in added):
        raise Misfit("upstream changed how these lines are nested")


def _next_code(place: Place) -> tuple[bytes, int]:
    """The first line of code below a place, and its indentation."""
    code = place.code
    at = next((at for at in range(place.end, len(code.keys)) if not is_comment(code.keys[at])), len(code.keys))
    return code.key(at), len(code.indent(at))


def _heads(lines: list[bytes], depth: int) -> list[tuple[bytes, bytes]]:
    """The indentation and first word of each line that is shallower than `depth`, and so may hold a line there."""
    return [(indent_of(line), line.split()[0]) for line in lines if len(indent_of(line)) < depth]
