"""The part of a move's report that tells of a resolver's work. What most needs a reviewer's eye comes first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.errors import abridged, counted
from patchseries.terminal import markdown as md

if TYPE_CHECKING:
    from patchseries.restack.report import ChangedEdit, FailedTry, MoveReport, ResolverWork

_LINES_OF_AN_EDIT = 8
_LINES_OF_A_DIFF = 400


def resolver_text(report: MoveReport) -> Iterator[str]:
    for work in report.resolver:
        if work.dropped:
            yield f"the resolver dropped {counted(len(work.dropped), 'edit')} of {work.patch}, in whole or in part:"
        for edit in work.dropped:
            yield f"  {_place(edit)}"
            yield from (f"    {line}" for line in abridged(edit.lines, _LINES_OF_AN_EDIT))
        if paths := work.beyond_conflict:
            yield f"the resolver touched {counted(len(paths), 'file')} beyond the conflict of {work.patch}:"
        yield from (f"  {path}" for path in paths)
    for work in report.resolver:
        yield f"the resolver {_verb(work)} {work.patch}{_rewriting(work)}"
        yield from (f"  {_place(edit)}" for edit in work.rewritten)
    for failed in report.failed_tries:
        yield f"try {failed.number} at {failed.patch} failed: {failed.reason}"
        yield from (f"  {line}" for line in (*failed.details, _fate(failed)))


def resolver_markdown(report: MoveReport) -> Iterator[str]:
    if dropped := [(work, edit) for work in report.resolver for edit in work.dropped]:
        yield from ("", "#### Edits that the resolver dropped, in whole or in part")
    for work, edit in dropped:
        yield from ("", f"{md.code(_place(edit))}, of {md.code(work.patch)}:")
        yield from md.block(abridged(edit.lines, _LINES_OF_AN_EDIT), "diff")
    if beyond := [(work, path) for work in report.resolver for path in work.beyond_conflict]:
        yield from ("", "#### Files that the resolver touched beyond the conflict", "")
    yield from (f"- {md.code(path)}, in {md.code(work.patch)}" for work, path in beyond)
    for work in report.resolver:
        yield from ("", f"#### The resolver {_verb(work)} {md.code(work.patch)}")
        if work.rewritten:
            yield from ("", "It rewrote these edits:", "", *(f"- {md.code(_place(x))}" for x in work.rewritten))
        if lines := work.diff.removesuffix("\n").split("\n") if work.diff else ():
            yield from ("", f"<details><summary>All that it changed: {counted(len(lines), 'line')}</summary>")
            yield from (*md.block(abridged(lines, _LINES_OF_A_DIFF), "diff"), "", "</details>")
    for failed in report.failed_tries:
        yield from ("", f"Try {failed.number} at {md.code(failed.patch)} failed: {md.message(failed.reason)}")
        yield from md.block([*failed.details, _fate(failed)])


def _place(edit: ChangedEdit) -> str:
    return edit.path + f":{edit.line}" * bool(edit.line) + f" in {edit.scope}" * bool(edit.scope)


def _verb(work: ResolverWork) -> str:
    return "settled" if work.is_settled else "has worked on"


def _rewriting(work: ResolverWork) -> str:
    return f", and rewrote {counted(len(work.rewritten), 'edit')}:" if work.rewritten else ""


def _fate(failed: FailedTry) -> str:
    return f"it was undone, and is kept in {failed.kept_in}" if failed.kept_in else "its edits were kept"
