"""Ask git which commits between two releases changed some lines, and which merged a pull request."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from patchseries.model.patch.align import align
from patchseries.model.patch.values import split_lines, to_text
from patchseries.rebase.conflict import Commit
from patchseries.upstream.history.fetch import FETCH, NEW, OLD

if TYPE_CHECKING:
    from git import Git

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
        self._fetched_paths: set[str] = set()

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

    def changing(self, path: str, lines: Sequence[bytes], rows: range | None) -> tuple[Commit, ...]:
        """The commits that changed these `rows` of `lines`, our form of the repository's file; None is all of it."""
        found = list(self._removals(path)) if path in self._blobs[OLD] else []
        new_path = found[-1][1] if found else path
        commits = [*self._changes(OLD, NEW, new_path, lines, rows), *(commit for commit, _ in found if commit)]
        commits += self._changes(NEW, OLD, path, lines, rows)
        order = list(self._commits_by_name)
        return tuple(sorted({x.commit: x for x in reversed(commits)}.values(), key=lambda x: -order.index(x.commit)))

    def _changes(self, base: str, tip: str, path: str, lines: Sequence[bytes], rows: range | None) -> Iterator[Commit]:
        if path not in self._blobs[tip] or not any(
            x.only_in_old == (tip == OLD) for x in self._commits_by_name.values()
        ):
            return
        self._fetch_versions(path)
        blob = self._git.cat_file("blob", self._blobs[tip][path], stdout_as_string=False, strip_newline_in_stdout=False)
        theirs = split_lines(blob)
        # The nearest lines that stayed are taken in, since git sees a deletion only between two lines that it follows.
        pairs = align(lines, theirs) if rows is not None else []
        first = max((j for i, j in pairs if rows is not None and i < rows.start), default=0)
        last = min((j for i, j in pairs if rows is not None and i >= rows.stop), default=len(theirs) - 1)
        if theirs:
            log = self._text(
                "log", "--no-color", "--format=%x00%H", f"-L{first + 1},{last + 1}:{path}", f"{base}..{tip}"
            )
            for name, *diff in (entry.strip("\n").split("\n") for entry in f"\n{log}".split("\n\0")[1:]):
                if name in self._commits_by_name and (
                    body := [x for x in diff if x and not x.startswith("diff --git")]
                ):
                    yield replace(self._commits_by_name[name], diff=_abridged(body))

    def _removals(self, path: str) -> Iterator[tuple[Commit | None, str]]:
        """Each commit that renamed the file, with its new path; or that deleted it, with an empty one."""
        since = OLD
        while path and path not in self._blobs[NEW]:
            removing = ("--no-renames", "--diff-filter=D", "--format=%H", "--reverse", f"{since}..{NEW}", "--", path)
            if not (since := self._git.log(*removing).partition("\n")[0]):
                return
            renames = self._text("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status", f"{since}^", since)
            fields = renames.split("\0")
            new_path = dict(zip(fields[1::3], fields[2::3], strict=True)).get(path, "")
            said = (f"rename from {path}", f"rename to {new_path}") if new_path else (f"deleted file {path}",)
            commit, path = self._commits_by_name.get(since), new_path
            yield commit and replace(commit, diff=said), path

    def _fetch_versions(self, path: str) -> None:
        """Fetch together the versions of a file that git would otherwise ask for one by one."""
        if path in self._fetched_paths:
            return
        self._fetched_paths.add(path)
        changes = self._text("log", "--raw", "--no-abbrev", "--no-renames", "--format=", f"{OLD}...{NEW}", "--", path)
        wanted = {name for row in changes.splitlines() for name in row.split()[2:4] if name.strip("0")}
        present = self._git.cat_file("--batch-all-objects", "--batch-check=%(objectname)", "--unordered").split()
        missing = sorted(wanted.difference(present))
        for start in range(0, len(missing), _BLOBS_PER_FETCH):
            self._git.fetch(*FETCH, "--filter=blob:none", "origin", *missing[start : start + _BLOBS_PER_FETCH])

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


def _abridged(diff: Sequence[str]) -> tuple[str, ...]:
    return (*diff[:_DIFF_LINES], *[f"... and {len(diff) - _DIFF_LINES} more lines"] * (len(diff) > _DIFF_LINES))
