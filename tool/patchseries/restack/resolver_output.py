"""The part of a move's report that tells of a resolver's work. What most needs a reviewer's eye comes first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from patchseries.errors import abridged, counted
from patchseries.terminal import markdown as md

if TYPE_CHECKING:
    from patchseries.restack.report import ChangedEdit, FailedTry, MoveReport, ResolverWork

_REMARKS = {"code": "", "comments": ": only comments", "upstream": ": upstream has added the same lines to that file"}
_LINES_OF_AN_EDIT = 6
_LINES_OF_DIFFS = 400
"""For all patches together, since the body of a pull request has a limit. The JSON has them whole."""


def resolver_text(report: MoveReport) -> Iterator[str]:
    for work in report.resolver:
        if work.dropped:
            yield f"the resolver dropped {counted(len(work.dropped), 'edit')} of {work.patch}, in whole or in part:"
        for edit in work.dropped:
            yield f"  {_place(edit)}{_REMARKS[edit.kind]}"
            yield from (f"    {line}" for line in _lines_to_read(edit))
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
        yield from ("", f"{md.code(_place(edit))}, of {md.code(work.patch)}{_REMARKS[edit.kind]}")
        yield from md.block(lines, "diff") if (lines := _lines_to_read(edit)) else ()
    if beyond := [(work, path) for work in report.resolver for path in work.beyond_conflict]:
        yield from ("", "#### Files that the resolver touched beyond the conflict", "")
    yield from (f"- {md.code(path)}, in {md.code(work.patch)}" for work, path in beyond)
    for work in report.resolver:
        yield from ("", f"#### The resolver {_verb(work)} {md.code(work.patch)}")
        if work.rewritten:
            yield from ("", "It rewrote these edits:", "", *(f"- {md.code(_place(x))}" for x in work.rewritten))
        if work.diff:
            lines = work.diff.removesuffix("\n").split("\n")
            yield from ("", f"<details><summary>What it changed: {counted(len(lines), 'line')} of diff</summary>")
            shown = abridged(lines, _LINES_OF_DIFFS // len(report.resolver))
            yield from (*md.block(shown, "diff"), "", "</details>")
    for failed in report.failed_tries:
        yield from ("", f"Try {failed.number} at {md.code(failed.patch)} failed: {md.message(failed.reason)}")
        yield from md.block([*failed.details, _fate(failed)])


def _place(edit: ChangedEdit) -> str:
    return edit.path + f":{edit.line}" * bool(edit.line) + f" in {edit.scope}" * bool(edit.scope)


def _lines_to_read(edit: ChangedEdit) -> list[str]:
    return abridged(edit.lines, _LINES_OF_AN_EDIT) if edit.kind == "code" else []


def _verb(work: ResolverWork) -> str:
    return "settled" if work.is_settled else "has worked on"


def _rewriting(work: ResolverWork) -> str:
    return f", and rewrote {counted(len(work.rewritten), 'edit')}:" if work.rewritten else ""


def _fate(failed: FailedTry) -> str:
    return f"it was undone, and is kept in {failed.kept_in}" if failed.kept_in else "its edits were kept"
