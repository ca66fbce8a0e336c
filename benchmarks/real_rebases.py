"""Score `series refresh --to` and git's merge against rebases that maintainers did by hand.

Usage: python benchmarks/real_rebases.py [--scratch DIR] [--clones DIR] [--verbose] [NAME-PREFIX...]

Each file that both the project and upstream changed is rebased by itself. Blank lines and comments aside, a result
is `equal` to the maintainer's file, or they went `further` than it, or they `dropped` their change to that file, or
it `differs`: most often because they changed more in the same commit.
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from maintainer_patches import FILE_START, Material, Rebase, apply_hunks, git, rebases
from measure import SERIES, print_table
from patchseries.model.patch.align import edits_between
from patchseries.model.patch.diff import diff_file
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import File

VERDICTS = ("equal", "further", "dropped", "differs", "conflict")
Files = dict[str, bytes]


def series_repository(folder: Path, source: str, patches: dict[str, dict[str, bytes]]) -> None:
    """A repository on one pin, with these patches in these images."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for command in (["init"], ["pin", "add", source]):
        subprocess.run([SERIES, "-C", folder, *command], check=True, capture_output=True)
    for image, own in patches.items():
        (folder / "series" / image).write_text("".join(f"{name}\n" for name in own))
        for name, text in own.items():
            (folder / "patches" / name).parent.mkdir(exist_ok=True)
            (folder / "patches" / name).write_bytes(text)
    subprocess.run([SERIES, "-C", folder, "pin", "sync"], check=True, capture_output=True)


def diff_text(path: str, before: bytes, after: bytes) -> bytes:
    return render_diffs([diff_file(path, File(before) if before else None, path, File(after))])


def by_series(material: Material, rebase: Rebase, units: Files, folder: Path) -> list[Files | None]:
    """One series a file, so that no result depends on another."""
    package = rebase.old.release.partition("==")[0]
    names = {path: f"{package}/u{number:02}.patch" for number, path in enumerate(units)}
    diffs = {path: diff_text(path, material.pristine(rebase.old.release, path), text) for path, text in units.items()}
    old, new = (f"{package} @ file://{material.release(side.release)}" for side in (rebase.old, rebase.new))
    series_repository(folder, old, {Path(name).stem: {name: diffs[path]} for path, name in names.items()})
    done = subprocess.run([SERIES, "-C", folder, "refresh", "--to", new, "--dry-run", "--json"], capture_output=True)
    reports = {report["patch"]: report for report in json.loads(done.stdout)["patches"]}

    def applied(diff: str) -> Files:
        pieces = FILE_START.split(diff.encode())
        paths = [label.decode().removeprefix("b/") for label in pieces[1::2]]
        hunks = [piece.partition(b"\ndiff ")[0] + b"\n" for piece in pieces[2::2]]
        texts = {x: apply_hunks(material.pristine(rebase.new.release, x), y) for x, y in zip(paths, hunks, strict=True)}
        assert None not in texts.values(), f"{rebase.name}: a rebased patch does not apply"
        return texts

    return [None if reports[name]["conflicts"] else applied(reports[name]["diff"] or "") for name in names.values()]


def by_git(material: Material, rebase: Rebase, units: Files, folder: Path) -> list[Files | None]:
    """What `git cherry-pick` computes, with its detection of renames."""
    shutil.rmtree(folder, ignore_errors=True)
    git(folder.parent, "init", "--bare", folder)

    def commit(*parent: str) -> str:
        tree = git(folder, "write-tree").stdout.decode().strip()
        return git(folder, "commit-tree", "-m", "step", *parent, tree).stdout.decode().strip()

    git(folder, "--work-tree", material.release(rebase.old.release), "add", "--all", "--force")
    old = commit()
    git(folder, "--work-tree", material.release(rebase.new.release), "add", "--all", "--force")
    new = commit("-p", old)
    results: list[Files | None] = []
    for path, text in units.items():
        blob = git(folder, "hash-object", "-w", "--stdin", stdin=text).stdout.decode().strip()
        git(folder, "read-tree", old)
        git(folder, "update-index", "--cacheinfo", f"100644,{blob},{path}")
        merged = git(folder, "merge-tree", "--write-tree", new, commit("-p", old), check=False)
        tree = merged.stdout.decode().split()[0]
        changed = git(folder, "diff-tree", "-r", "--name-only", new, tree).stdout.decode().splitlines()
        results.append(None if merged.returncode else {x: git(folder, "show", f"{tree}:{x}").stdout for x in changed})
    return results


def distance(a: bytes, b: bytes) -> int:
    old, new = ([line for line in text.splitlines() if line.strip()[:1] not in (b"", b"#")] for text in (a, b))
    return sum(edit.end - edit.start + len(edit.lines) for edit in edits_between(old, new))


def verdict(pristine: bytes, result: bytes, maintainers: bytes) -> str:
    if not (rest := distance(result, maintainers)):
        return "equal"
    if maintainers == pristine:
        return "dropped"
    return "further" if distance(pristine, result) + rest == distance(pristine, maintainers) else "differs"


def units_of(material: Material, rebase: Rebase) -> tuple[Files, dict[str, bytes | None]]:
    """The patched files that upstream changed too, and all that the maintainer made of the new release."""
    ours, theirs = (material.patched(rebase.repository, side) for side in (rebase.old, rebase.new))
    units = {
        path: text
        for path, text in ours.items()
        if text and theirs.get(path, b"") is not None
        if material.pristine(rebase.old.release, path) not in (b"", text, material.pristine(rebase.new.release, path))
    }
    return units, theirs


def score(material: Material, rebase: Rebase, scratch: Path, verbose: bool) -> Counter[tuple[str, str]]:
    units, theirs = units_of(material, rebase)
    counts: Counter[tuple[str, str]] = Counter()
    for tool, run in (("series", by_series), ("git", by_git)):
        for path, result in zip(units, run(material, rebase, units, scratch / f"{tool}-work"), strict=True):
            pristine = {each: material.pristine(rebase.new.release, each) for each in result or [path]}
            verdicts = [verdict(x, (result or {}).get(each, x), theirs.get(each) or x) for each, x in pristine.items()]
            worst = "conflict" if result is None else max(verdicts, key=VERDICTS.index)
            counts[tool, worst] += 1
            if verbose:
                print(rebase.name, path, tool, worst)
    return counts


def row(label: str, tool: str, counts: Counter[tuple[str, str]]) -> list[str]:
    numbers = [counts[tool, each] for each in VERDICTS]
    return [label, tool, f"{sum(numbers[:-1])} of {sum(numbers)}", *map(str, numbers)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME-PREFIX")
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "series-real-rebases"))
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; default: in the scratch folder")
    parser.add_argument("--verbose", action="store_true", help="print the verdict on each file")
    options = parser.parse_args()
    (scratch := options.scratch.resolve()).mkdir(parents=True, exist_ok=True)
    material = Material(scratch, (options.clones or scratch).resolve())
    chosen = [rebase for rebase in rebases() if rebase.name.startswith(tuple(options.names) or "")]
    scores = {rebase.name: score(material, rebase, scratch, options.verbose) for rebase in chosen}
    scores["all"] = sum(scores.values(), Counter())
    rows = [row(name, tool, counts) for name, counts in scores.items() for tool in ("series", "git")]
    print_table(["rebase", "tool", "carried", *VERDICTS], rows)


if __name__ == "__main__":
    main()
