"""Add upstream's reasons to the report of a move that has conflicts. They never change an outcome."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from patchseries.errors import SeriesError
from patchseries.model.finding import Finding, note
from patchseries.model.packages.metadata import normalized
from patchseries.model.patch.header import header_fields
from patchseries.model.patch.values import split_lines
from patchseries.rebase.conflict import Conflict
from patchseries.repo.workspace import Workspace
from patchseries.restack.jobs.plan import Plan
from patchseries.restack.report import MoveReport
from patchseries.restack.step import Step
from patchseries.upstream.access import Access
from patchseries.upstream.history.fetch import history_between, history_url
from patchseries.upstream.history.log import Log

_NOT_ABOUT_UPSTREAMS_LINES = ("broken-reference", "broken-code", "shared-patch", "platform-differs", "test-failed")
_PULL_REQUEST = re.compile(r"(?:([\w.-]+)(?:/pull/|#)|(?<!\S)#|\bPR +)(\d{1,9})\b")


def explained_report(workspace: Workspace, plan: Plan) -> MoveReport:
    """The plan's report, with upstream's commits on each conflict of a pin whose history is known."""
    report = plan.report()
    conflicts, notes = upstreams_reasons(workspace.access, plan.rebase.conflicts)
    results = [
        replace(
            result,
            conflicts=conflicts.get(result.patch, result.conflicts),
            findings=(*(x for x in notes if x.place.patch == result.patch), *result.findings),
        )
        for result in report.patches
    ]
    return replace(report, patches=results, findings=(*report.findings, *(x for x in notes if x.place.pin)))


def upstreams_reasons(access: Access, steps: Sequence[Step]) -> tuple[dict[str, tuple[Conflict, ...]], list[Finding]]:
    """By patch, its conflicts with their commits; and notes on merged pull requests and on history out of reach."""
    conflicts, notes = {}, list[Finding]()
    for pin in dict.fromkeys(step.patch.pin for step in steps):
        own = [step for step in steps if step.patch.pin == pin]
        old, new = own[0].series.old.pins[pin], own[0].base.pins[pin]
        if old.content == new.content or not (url := history_url(old, new)):
            continue
        try:
            with history_between(access, url, old, new) as git:
                log, names = Log(git), {normalized(x) for x in (new.package, *re.split(r"[/:+]|\.git\b", url))}
                for step in own:
                    notes += _merged(step, log, names)
                    conflicts[step.patch.name] = tuple(_with_commits(x, step, log) for x in step.carried.conflicts)
        except (SeriesError, OSError) as error:
            why = [error.message, *error.details[:1]] if isinstance(error, SeriesError) else [str(error)]
            notes.append(note("no-history", f"the history of {pin} is left out: {': '.join(why)}", pin=pin))
    return conflicts, notes


def _merged(step: Step, log: Log, repository_names: set[str]) -> Iterator[Finding]:
    """A note for each pull request of upstream's that the patch's header names and that the new release gained."""
    for field in ("Origin", "Forwarded"):
        for repository, number in _PULL_REQUEST.findall(" ".join(header_fields(step.patch.header, field))):
            is_upstreams = not repository or normalized(repository) in {"pr", *repository_names}
            if is_upstreams and (commits := list(log.merging(int(number)))):
                said = f"upstream merged #{number}, which its {field} field names: {commits[0]}"
                said += "".join(f"; but see {revert}" for revert in commits[1:])
                yield note("pull-request-merged", said, patch=step.patch.name)


def _with_commits(conflict: Conflict, step: Step, log: Log) -> Conflict:
    if conflict.code in _NOT_ABOUT_UPSTREAMS_LINES:
        return conflict
    released, ours = step.old.pristine.get(conflict.path), step.old.get(conflict.path)
    if not (path := log.path_of(conflict.path, released.data if released else None)):
        return conflict
    edits = [
        x.edit for x in step.carried.decisions if (x.origin.code.path, x.origin.line) == (conflict.path, conflict.line)
    ]
    rows = range(min(x.start for x in edits), max(x.end for x in edits)) if edits else None
    return replace(conflict, commits=log.changing(path, tuple(split_lines(ours.data if ours else b"")), rows))
