"""How often series, GNU patch and git carry an edit to the right place, and how often to a wrong one.

Usage: python benchmarks/rebase.py [--seed N] [--cases N] [--verbose]
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.render import render_patch
from patchseries.model.patch.values import File, Patch
from patchseries.model.tree import MemoryTree, Patched
from patchseries.rebase.carry import carry
from patchseries.repo.workspace import Workspace
from patchseries.reporter import Reporter
from patchseries.setup.init import init
from patchseries.setup.pin import add_pin
from rebase_cases import KINDS, MARK, SUFFIXES, Case, Files, Release, sample

PAIRS = [
    ("vllm", "0.29.0", "0.30.0"),
    ("vllm", "0.30.0", "0.33.0"),
    ("flashinfer-python", "0.6.18.post1", "0.7.0.post1"),
    ("sglang", "0.5.21", "0.5.23"),
]
TOOLS = ("series", "patch -F0", "patch -F2", "git merge-tree")
COLUMNS = ("carried", "misplaced", "gone, yet applied", "twin guessed")


def source_files(scratch: Path, package: str, version: str) -> Files:
    workspace = Workspace(init(scratch / f"{package}-{version}", Reporter()))
    tree = workspace.tree(add_pin(workspace, f"{package}=={version}"))
    paths = [path for path in tree.entries if path.endswith(SUFFIXES)]
    tree.load(paths)
    return {path: tree.get(path).data for path in paths}


class Git:
    """The old release, the new one on top of it, and each case as a branch off the old."""

    def __init__(self, folder: Path, old: Files, new: Files) -> None:
        self._folder = folder
        self._run("init", "-q")
        self._commit("old", old)
        self._commit("new", new, b"from refs/heads/old\ndeleteall\n")

    def merge(self, case: Case) -> Files | None:
        self._commit("case", {case.path: case.edited}, b"from refs/heads/old\n")
        merged = self._run("merge-tree", "--write-tree", "new", "case", check=False)
        if merged.returncode:
            return None
        tree = merged.stdout.decode().strip()
        paths = self._run("diff-tree", "-r", "--name-only", "new", tree).stdout.decode().splitlines()
        return {path: self._run("cat-file", "blob", f"{tree}:{path}", check=False).stdout for path in paths}

    def _commit(self, branch: str, files: Files, parent: bytes = b"") -> None:
        head = b"commit refs/heads/%s\ncommitter b <b> 0 +0000\ndata 0\n%s" % (branch.encode(), parent)
        body = (b"M 644 inline %s\ndata %d\n%s\n" % (path.encode(), len(x), x) for path, x in files.items())
        self._run("fast-import", "--quiet", "--force", stdin=head + b"".join(body))

    def _run(self, *words: str, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
        env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        return subprocess.run(["git", *words], cwd=self._folder, env=env, input=stdin, capture_output=True, check=check)


def gnu_patch(scratch: Path, patch: Patch, new: Files, fuzz: int) -> Files | None:
    (path,) = patch.paths
    if path not in new:
        return None
    (scratch / "file").write_bytes(new[path])
    command = ["patch", "--force", f"-F{fuzz}", "--reject-file=-", "--no-backup-if-mismatch", scratch / "file"]
    done = subprocess.run(command, input=render_patch(patch), capture_output=True)
    return None if done.returncode else {path: (scratch / "file").read_bytes()}


def verdict(case: Case, changed: Files | None) -> str:
    if changed is None:
        return "stopped"
    if case.truth == "carry":
        return "carried" if case.is_made_in(changed) else "misplaced"
    is_one_twin = case.truth == "twin" and any(MARK in data for data in changed.values())
    return "twin guessed" if is_one_twin else "gone, yet applied"


def score_pair(pair: tuple[str, str, str], options: argparse.Namespace, scores: Counter[tuple[str, ...]]) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        old, new = (Release(source_files(scratch, pair[0], version)) for version in pair[1:])
        before, after = (Patched(MemoryTree({p: File(x) for p, x in each.files.items()})) for each in (old, new))
        git = None if options.no_peers else Git(scratch, old.files, new.files)
        quota = {"carry": options.cases, "gone": options.cases // 2, "twin": options.cases // 4}
        for case in (case for kind in KINDS for case in sample(old, new, kind, quota, options.seed)):
            patch = Patch("case/edit.patch", b"", diff_changes(before.get, {case.path: File(case.edited)}))
            carried = carry(patch, before, after)
            results = [None if carried.conflicts else {path: x.data for path, x in carried.changes.items()}]
            if git:
                results += [*(gnu_patch(scratch, patch, new.files, fuzz) for fuzz in (0, 2)), git.merge(case)]
            scores[case.kind, case.truth] += 1
            for tool, changed in zip(TOOLS, results, strict=False):
                scores[case.kind, tool, verdict(case, changed)] += 1
            if options.verbose and (ours := verdict(case, results[0])) != ("carried" if case.belongs_in else "stopped"):
                print(pair, case.kind, ours, case.path, case.keys, case.belongs_in, carried.conflicts, carried.notes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=50, help="edits that should carry, for each pair and kind")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--verbose", action="store_true", help="print each case that series gets wrong or stops at")
    options = parser.parse_args()
    scores: Counter[tuple[str, ...]] = Counter()
    for pair in PAIRS:
        score_pair(pair, options, scores)
    print(f"| edit | tool | {' | '.join(COLUMNS)} |\n{'| --- ' * 6}|")
    for label, kinds in [*((kind, [kind]) for kind in KINDS), ("all", list(KINDS))]:
        totals = [sum(scores[kind, truth] for kind in kinds) for truth in ("carry", "carry", "gone", "twin")]
        for tool in TOOLS[: 1 if options.no_peers else None]:
            counts = [sum(scores[kind, tool, column] for kind in kinds) for column in COLUMNS]
            print(f"| {label} | {tool} | {' | '.join(f'{n} of {of}' for n, of in zip(counts, totals, strict=True))} |")


if __name__ == "__main__":
    main()
