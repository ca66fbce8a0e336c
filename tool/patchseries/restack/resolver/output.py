"""The part of a move's report that tells of a resolver's work. What most needs a reviewer's eye comes first."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from patchseries.errors import abridged, counted, file_line
from patchseries.languages.lines import is_comment
from patchseries.model.patch.values import to_bytes
from patchseries.terminal import markdown as md

if TYPE_CHECKING:
    from patchseries.restack.report import ChangedEdit, FailedTry, MoveReport, ResolverWork

_REMARKS = {"code": "", "comments": ": only comments", "upstream": ": upstream has added the same lines to that file"}
_LINES_OF_AN_EDIT = 6
_LINES_OF_DIFFS = 150
"""For all patches together. A longer diff is no list of decisions, and the JSON has it."""
_IN_NO_PATCH = "changed while the resolver ran, and in no patch"


def resolver_text(report: MoveReport) -> Iterator[str]:
    for work in report.resolver:
        if work.dropped:
            yield f"the resolver dropped {counted(len(work.dropped), 'edit')} of {work.patch}, in whole or in part:"
        yield from _edits_as_text(work.dropped)
        if work.undone_upstream:
            yield f"the resolver took out lines that are new upstream, for {work.patch}:"
        yield from _edits_as_text(work.undone_upstream)
        if paths := work.beyond_conflict:
            yield f"the resolver touched {counted(len(paths), 'file')} beyond the conflict of {work.patch}:"
        yield from (f"  {path}" for path in paths)
    if report.in_no_patch:
        yield from (f"{_IN_NO_PATCH}:", *(f"  {path}" for path in abridged(report.in_no_patch)))
    for work in report.resolver:
        yield f"the resolver {_verb(work)} {work.patch}{_rewriting(work)}"
        yield from (f"  {_place(edit)}" for edit in work.rewritten)
    for failed in report.failed_tries:
        yield f"try {failed.number} at {failed.patch} failed: {failed.reason}"
        yield from (f"  {line}" for line in (*failed.details, _fate(failed)))


def resolver_markdown(report: MoveReport) -> Iterator[str]:
    for work in (work for work in report.resolver if work.dropped):
        count = counted(len(work.dropped), "edit")
        yield from ("", f"#### The resolver dropped {count} of {md.code(work.patch)}, in whole or in part")
        yield from _edits_as_markdown(work.dropped)
    for work in (work for work in report.resolver if work.undone_upstream):
        yield from ("", f"#### The resolver took out lines that are new upstream, for {md.code(work.patch)}")
        yield from _edits_as_markdown(work.undone_upstream)
    beyond = [f"- {md.code(path)}, in {md.code(x.patch)}" for x in report.resolver for path in x.beyond_conflict]
    if beyond := [*beyond, *(f"- {md.code(path)}, {_IN_NO_PATCH}" for path in abridged(report.in_no_patch))]:
        yield from ("", "#### Files that the resolver touched beyond the conflict", "", *beyond)
    for work in report.resolver:
        yield from ("", f"#### The resolver {_verb(work)} {md.code(work.patch)}")
        if work.rewritten:
            yield from ("", "It rewrote these edits:", "", *(f"- {md.code(_place(x))}" for x in work.rewritten))
        lines = work.diff.split("\n")[:-1]
        size = f"What it changed: {counted(len(lines), 'line')} of diff"
        if len(lines) > _LINES_OF_DIFFS // len(report.resolver):
            yield from ("", f"{size}, which only `--json` prints. `series review` shows the result.")
        elif lines:
            yield from ("", f"<details><summary>{size}</summary>", *md.block(lines, "diff"), "", "</details>")
    for failed in report.failed_tries:
        yield from ("", f"Try {failed.number} at {md.code(failed.patch)} failed: {md.message(failed.reason)}")
        yield from md.block([*failed.details, _fate(failed)])


def _edits_as_text(edits: Sequence[ChangedEdit]) -> Iterator[str]:
    for edit in edits:
        yield f"  {_heading(edit)}"
        yield from (f"    {line}" for line in _lines_to_read(edit))


def _edits_as_markdown(edits: Sequence[ChangedEdit]) -> Iterable[str]:
    return md.block([line for edit in edits for line in (f"@@ {_heading(edit)}", *_lines_to_read(edit))], "diff")


def _place(edit: ChangedEdit) -> str:
    return file_line(edit.path, edit.line) + f" in {edit.scope}" * bool(edit.scope)


def _heading(edit: ChangedEdit) -> str:
    below = f", undoing the lower patch {edit.lower_patch}" if edit.lower_patch else ""
    return _place(edit) + below + _REMARKS[edit.kind]


def _lines_to_read(edit: ChangedEdit) -> list[str]:
    """Comments are passed over, or they could fill the room before any code is shown."""
    code = [line for line in edit.lines if not is_comment(to_bytes(line[1:].strip()))]
    return abridged(code, _LINES_OF_AN_EDIT) if edit.kind == "code" else []


def _verb(work: ResolverWork) -> str:
    return "settled" if work.is_settled else "has worked on"


def _rewriting(work: ResolverWork) -> str:
    return f", and rewrote {counted(len(work.rewritten), 'edit')}:" if work.rewritten else ""


def _fate(failed: FailedTry) -> str:
    return f"it was undone, and is kept in {failed.kept_in}" if failed.kept_in else "its edits were kept"
