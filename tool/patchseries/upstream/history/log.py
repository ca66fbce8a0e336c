"""Ask git which commits between two releases changed some lines, and which merged a pull request."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from patchseries.errors import abridged
from patchseries.model.patch.align import align
from patchseries.model.patch.values import split_lines, to_text
from patchseries.rebase.conflict import Commit
from patchseries.rebase.marked_lines import whole_change
from patchseries.upstream.history.fetch import FETCH, NEW, OLD

if TYPE_CHECKING:
    from git import Git

Lines = tuple[bytes, ...]

_NO_FILE = "0" * 40
_DIFF_LINES = 80
_BLOBS_PER_FETCH = 2000
_PULL_REQUESTS = re.compile(r"^Merge pull request #\d+|(?: *\(#\d+\))+$")
"""A commit that was picked onto a release's branch may end in two numbers."""


class Log:
    """The commits of a repository that `history_between` gives."""

    def __init__(self, git: Git) -> None:
        self._git = git
        gained, lost = self._commits(f"{OLD}..{NEW}"), self._commits(f"{NEW}..{OLD}")
        # What was picked onto one release's branch is in both releases, under two names.
        self._commits_by_name = {x.commit: x for x in _without_picks(gained, lost)}
        self._commits_by_name |= {x.commit: replace(x, only_in_old=True) for x in _without_picks(lost, gained)}
        self._blobs = {ref: self._listing(ref) for ref in (OLD, NEW)}
        self._revisions, self._lines, self._align = cache(self._fetch_revisions), cache(self._read), cache(align)

    def merging(self, pull_request: int) -> Iterator[Commit]:
        """The commit by which the new release gained a pull request, then any that says that it reverts it."""
        gained = [x for x in reversed(self._commits_by_name.values()) if not x.only_in_old]
        if merge := next((x for x in gained if pull_request in _numbers(x.subject)), None):
            yield merge
            title = _title(merge)
            reverts = (x for x in gained if x != merge and re.match(r"(?i)\W*revert", x.subject))
            yield from (x for x in reverts if title in x.subject or re.search(rf"#{pull_request}\b", x.subject))

    def path_of(self, path: str, released: bytes | None) -> str | None:
        """The repository's path for a package's file, given what the old release has in it, if anything.

        A wheel drops folders from a path, as python/, or adds some, as flashinfer/data/.
        """
        blobs = self._blobs[NEW if released is None else OLD]
        blob = released and hashlib.sha1(b"blob %d\0%s" % (len(released), released), usedforsecurity=False).hexdigest()
        ranks = {}
        for other in (x for x in blobs if x.rpartition("/")[2] == path.rpartition("/")[2]):
            is_tail = f"/{other}".endswith(f"/{path}") or ("/" in other and path.endswith(f"/{other}"))
            if is_tail or blobs[other] == blob:
                ranks[other] = (blobs[other] == blob, is_tail, -abs(other.count("/") - path.count("/")))
        best = [other for other, rank in ranks.items() if rank == max(ranks.values())]
        return best[0] if len(best) == 1 else None

    def changing(self, path: str, lines: Lines, rows: range | None) -> tuple[Commit, ...]:
        """The commits that changed these `rows` of `lines`, our form of the repository's file; None is all of it."""
        removals = list(self._removals(path)) if path in self._blobs[OLD] else []
        paths = [path, *(new_path for _, new_path in removals if new_path)]
        revisions = [revision for each in paths for revision in self._revisions(each)]
        if rows is not None and (newest := self._blobs[NEW].get(paths[-1])):
            rows, _ = self._between_shared_lines(lines, rows, self._lines(newest))
        diffs: dict[str, list[str]] = {}
        for commit, *parents, blob in revisions:
            # A merge counts only where it made something that none of its parents has.
            changes = [self._change(lines, rows, self._lines(parent), self._lines(blob)) for parent in parents]
            if all(changes):
                diffs[commit] = changes[0]
        for old_path, (commit, new_path) in zip(paths, removals, strict=False):
            diffs[commit] = [f"rename from {old_path}", f"rename to {new_path}"] if new_path else [f"delete {old_path}"]
        oldest_first = (x for x in reversed(self._commits_by_name.values()) if x.commit in diffs)
        return tuple(replace(x, diff=tuple(abridged(diffs[x.commit], _DIFF_LINES))) for x in oldest_first)

    def _change(self, lines: Lines, rows: range | None, before: Lines, after: Lines) -> list[str]:
        """The diff from `before` to `after`, as far as it is about these `rows` of `lines`."""
        if rows is not None:
            _, there = self._between_shared_lines(lines, rows, before)
            was, now = self._between_shared_lines(before, there, after)
            if before[was.start : was.stop] == after[now.start : now.stop]:
                return []
            before, after = before[max(was.start - 1, 0) : was.stop + 1], after[max(now.start - 1, 0) : now.stop + 1]
        old, new = ([to_text(line).rstrip("\r\n") for line in side] for side in (before, after))
        return whole_change(old, new)

    def _between_shared_lines(self, lines: Lines, rows: range, other: Lines) -> tuple[range, range]:
        """In `lines` and in `other`, what lies between the nearest lines around `rows` that both have."""
        shared = [(i, j) for i, j in self._align(lines, other) if lines[i].strip()]
        above = max((pair for pair in shared if pair[0] < rows.start), default=(-1, -1))
        below = min((pair for pair in shared if pair[0] >= rows.stop), default=(len(lines), len(other)))
        return range(above[0] + 1, below[0]), range(above[1] + 1, below[1])

    def _removals(self, path: str) -> Iterator[tuple[str, str]]:
        """Each commit that renamed the file, with its new path; or that deleted it, with an empty one."""
        since = OLD
        while path and path not in self._blobs[NEW]:
            removing = ("--no-renames", "--diff-filter=D", "--format=%H", "--reverse", f"{since}..{NEW}", "--", path)
            if not (since := self._git.log(*removing).partition("\n")[0]):
                return
            renames = self._text("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", f"{since}^", since)
            fields = renames.split("\0")
            path = dict(zip(fields[1::3], fields[2::3], strict=True)).get(path, "")
            yield since, path

    def _fetch_revisions(self, path: str) -> list[list[str]]:
        """Each commit that changed the file, with the file's blob in each parent and then in the commit.

        Git's own line log would hide a commit whose work a later merge replaced, though it may be where a change began.
        The blobs are fetched together, since git would ask for them one by one.
        """
        options = ("--full-history", "-c", "--raw", "--no-abbrev", "--no-renames", "--format=%x00%H")
        entries = self._git.log(*options, f"{OLD}...{NEW}", "--", path).split("\0")
        found = (re.findall(r"\b[0-9a-f]{40}\b", entry.partition("\t")[0]) for entry in entries)
        revisions = [names for names in found if len(names) > 2 and names[0] in self._commits_by_name]
        present = self._git.cat_file("--batch-all-objects", "--batch-check=%(objectname)", "--unordered").split()
        missing = sorted({blob for _, *blobs in revisions for blob in blobs}.difference(present, [_NO_FILE]))
        for start in range(0, len(missing), _BLOBS_PER_FETCH):
            self._git.fetch(*FETCH, "--filter=blob:none", "origin", *missing[start : start + _BLOBS_PER_FETCH])
        return revisions

    def _read(self, blob: str) -> Lines:
        if blob == _NO_FILE:
            return ()
        return tuple(
            split_lines(self._git.cat_file("blob", blob, stdout_as_string=False, strip_newline_in_stdout=False))
        )

    def _commits(self, revisions: str) -> list[Commit]:
        """The newest comes first."""
        rows = (
            row.partition(" ") for row in self._text("log", "--topo-order", "--format=%H %s", revisions).split("\n")
        )
        return [Commit(name, subject, next(iter(_numbers(subject)), None)) for name, _, subject in rows if name]

    def _listing(self, ref: str) -> dict[str, str]:
        rows = (row.partition("\t") for row in self._text("ls-tree", "-r", "-z", ref).split("\0"))
        return {path: about.split()[2] for about, _, path in rows if " blob " in about}

    def _text(self, command: str, *arguments: str) -> str:
        return to_text(getattr(self._git, command)(*arguments, stdout_as_string=False))


def _numbers(subject: str) -> list[int]:
    return [int(number) for part in _PULL_REQUESTS.findall(subject) for number in re.findall(r"\d+", part)]


def _title(commit: Commit) -> str:
    return _PULL_REQUESTS.sub("", commit.subject)


def _without_picks(commits: Sequence[Commit], others: Sequence[Commit]) -> list[Commit]:
    subjects, numbers = {x.subject for x in others}, {number for x in others for number in _numbers(x.subject)}
    return [x for x in commits if x.subject not in subjects and numbers.isdisjoint(_numbers(x.subject))]
