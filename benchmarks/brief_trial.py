"""Try whether the brief helps: lay out real conflicts with it and with git's markers, and score the answers.

Usage: python benchmarks/brief_trial.py [--scratch DIR] [--clones DIR] draw --seed N --count N [--exclude DIR]... DIR
       python benchmarks/brief_trial.py [--scratch DIR] score DIR

A case is what a project of real_rebases.tsv does to one file, if `series` stops at it and the maintainer still
patches that file afterwards. Each is laid out twice, to be settled in place:

    DIR/brief/NN/     brief.md, and vendor/trial/ as the waiting move left it
    DIR/markers/NN/   the new release, with that file as `git merge-file --diff3` leaves it

What the maintainers wrote, and the repositories of the moves, stay in the scratch folder.

The verdicts are those of real_rebases.py, or `unsettled` for markers that are left and `empty` for no change at all.
An answer that drops edits is still `further`, so read `distance` too: the lines between it and the maintainer's
result. `at first` is that distance for the bare new release.
"""

from __future__ import annotations

import argparse
import ast
import filecmp
import json
import random
import re
import shutil
import subprocess
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from maintainer_patches import Material, Rebase, git, rebases
from measure import SERIES, print_table
from real_rebases import VERDICTS, Files, diff_text, distance, series_repository, units_of, verdict

IMAGE = "trial"
ARMS = {"brief": f"vendor/{IMAGE}", "markers": "."}
"""Where a case of each arm has the release."""
TRIAL_VERDICTS = (*VERDICTS[:-1], "empty", "unsettled")


class Unit(NamedTuple):
    rebase: Rebase
    path: str
    patched: bytes
    maintainers: dict[str, bytes | None]


class Case(NamedTuple):
    rebase: str
    path: str
    release: str
    codes: list[str]
    git_stops: bool


class Score(NamedTuple):
    verdict: str
    distance: int
    at_first: int
    other_files: int
    parses: bool
    accepted: bool


def key_of(trial: Path, scratch: Path) -> Path:
    """The folder of all that those who answer must not see."""
    return scratch / "trial-keys" / trial.resolve().relative_to("/")


def cases_in(key: Path) -> dict[str, Case]:
    return {file.parent.name: Case(**json.loads(file.read_text())) for file in sorted(key.glob("*/case.json"))}


def copy(source: Path, target: Path) -> None:
    """Shares blocks where the file system can. A hard link would let an edit in one case reach the others."""
    target.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", "--reflink=auto", f"{source}/.", target], check=True)


def still_patched(material: Material) -> Iterator[Unit]:
    for rebase in rebases():
        units, theirs = units_of(material, rebase)
        for path, text in units.items():
            if (new := material.pristine(rebase.new.release, path)) and theirs.get(path, new) != new:
                yield Unit(rebase, path, text, theirs)


def source_of(material: Material, release: str) -> str:
    return f"{release.partition('==')[0]} @ file://{material.release(release)}"


def start_move(material: Material, unit: Unit, pinned: Path, repository: Path) -> list[str]:
    """The reason codes of the conflicts at which the move waits, if it does. `pinned` is a repository to start from."""
    old, new = unit.rebase.old.release, unit.rebase.new.release
    copy(pinned, repository)
    name = f"{old.partition('==')[0]}/change.patch"
    (repository / "series" / IMAGE).write_text(f"{name}\n")
    (repository / "patches" / name).parent.mkdir(parents=True, exist_ok=True)
    (repository / "patches" / name).write_bytes(diff_text(unit.path, material.pristine(old, unit.path), unit.patched))
    command = [SERIES, "-C", repository, "refresh", "--to", source_of(material, new), "--json"]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode in (0, 3), done
    return sorted({x["code"] for report in json.loads(done.stdout)["patches"] for x in report["conflicts"]})


def moves_of(material: Material, units: list[Unit], work: Path) -> Iterator[tuple[Unit, Path, list[str]]]:
    """Each unit with its repository and its reason codes, in order. Two are worked out at a time."""
    pinned: dict[str, Path] = {}
    with ThreadPoolExecutor(2) as pool:
        started: deque[tuple[Unit, Path, Future[list[str]]]] = deque()
        for index, unit in enumerate(units):
            if (old := unit.rebase.old.release) not in pinned:
                pinned[old] = work / old
                series_repository(pinned[old], source_of(material, old), {})
            repository = work / str(index)
            started.append((unit, repository, pool.submit(start_move, material, unit, pinned[old], repository)))
            while len(started) > 2 * (index + 1 < len(units)):
                first, folder, codes = started.popleft()
                yield first, folder, codes.result()


def lay_out_brief(repository: Path, folder: Path) -> None:
    """The repository stays behind, since its pins name the scratch folder."""
    done = subprocess.run([SERIES, "-C", repository, "resolve", "--brief"], capture_output=True, check=True)
    (folder / "vendor/.series").mkdir(parents=True)
    for part in (ARMS["brief"], "vendor/.series/brief"):
        shutil.move(repository / part, folder / part)
    (folder / "brief.md").write_bytes(done.stdout)


def lay_out_markers(material: Material, unit: Unit, folder: Path) -> bool:
    """Whether git stops too."""
    old, new = unit.rebase.old.release, unit.rebase.new.release
    copy(material.release(new), folder)
    labels = (f"-L{label}" for label in (new, old, "patch"))
    with tempfile.NamedTemporaryFile() as patched:
        Path(patched.name).write_bytes(unit.patched)
        files = unit.path, material.release(old) / unit.path, patched.name
        merged = git(folder, "merge-file", "--diff3", *labels, *files, check=False)
    assert not merged.stderr, merged
    return merged.returncode > 0


def lay_out(material: Material, unit: Unit, repository: Path, codes: list[str], trial: Path, key: Path) -> None:
    lay_out_brief(repository, trial / "brief" / key.name)
    git_stops = lay_out_markers(material, unit, trial / "markers" / key.name)
    copy(repository, key / "repository")
    for path, text in unit.maintainers.items():
        if text:
            (file := key / "maintainers" / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)
    case = Case(unit.rebase.name, unit.path, unit.rebase.new.release, codes, git_stops)
    (key / "case.json").write_text(json.dumps(case._asdict()))
    print(key.name, case.rebase, case.path, *codes, *["(git merges it)"] * (not git_stops), flush=True)


def draw(material: Material, trial: Path, key: Path, seed: int, count: int, taken: set[tuple[str, str]]) -> None:
    trial.mkdir(parents=True)
    shutil.rmtree(key, ignore_errors=True)
    units = [unit for unit in still_patched(material) if (unit.rebase.name, unit.path) not in taken]
    random.Random(seed).shuffle(units)
    drawn = tried = 0
    with tempfile.TemporaryDirectory() as work, closing(moves_of(material, units, Path(work))) as moves:
        for unit, repository, codes in moves:
            tried, drawn = tried + 1, drawn + bool(codes)
            if codes:
                lay_out(material, unit, repository, codes, trial, key / f"{drawn:02}")
            if drawn == count:
                break
    print(f"{drawn} conflicts in {tried} of {len(units)} files; the key is in {key}")


def changed_files(answer: Path, release: Path) -> Files:
    """A deleted file is empty."""
    paths = {x.relative_to(root) for root in (answer, release) for x in root.rglob("*") if x.is_file()}
    paths = {x for x in paths if x.parts[1:] and not x.parts[0].endswith("-info") and "__pycache__" not in x.parts}
    same = filecmp.cmpfiles(answer, release, list(paths), shallow=False)[0]
    return {str(path): read(answer / path) for path in paths.difference(same)}


def read(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def parses(text: bytes) -> bool:
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True


def is_accepted(repository: Path, answer: Path, vendored: Path) -> bool:
    """Whether `refresh --continue` finishes a copy of the move with this answer, and the metadata of `vendored`."""
    with tempfile.TemporaryDirectory() as folder:
        copy(repository, Path(folder))
        copy(answer, Path(folder, ARMS["brief"]))
        for metadata in vendored.glob("*-info"):  # the bare release's differs, which no answer is to blame for
            shutil.rmtree(target := Path(folder, ARMS["brief"], metadata.name))
            copy(metadata, target)
        return not subprocess.run([SERIES, "-C", folder, "refresh", "--continue"], capture_output=True).returncode


def score_answer(release: Path, case: Case, key: Path, answer: Path, vendored: Path) -> Score:
    changed = changed_files(answer, release)
    versions = {
        path: (read(release / path), read(answer / path), read(key / "maintainers" / path) or read(release / path))
        for path in {case.path, *changed}
    }
    worst = max((verdict(*texts) for texts in versions.values()), key=VERDICTS.index) if changed else "empty"
    if any(re.search(rb"^(<{7}|>{7}) ", text, re.MULTILINE) for text in changed.values()):
        worst = "unsettled"
    # In another file only the answer's own edits count, not all else that the maintainer does there.
    gained = sum(distance(ours, theirs) - distance(bare, theirs) for bare, ours, theirs in versions.values())
    at_first = distance(versions[case.path][0], versions[case.path][2])
    all_parse = all(parses(text) for path, text in changed.items() if path.endswith(".py"))
    accepted = is_accepted(key / "repository", answer, vendored)
    return Score(worst, at_first + gained, at_first, len(versions) - 1, all_parse, accepted)


def score(material: Material, trial: Path, key: Path) -> None:
    cases, scores = cases_in(key), {}
    for number, case in cases.items():
        for arm, inside in ARMS.items():
            answer, vendored = trial / arm / number / inside, trial / "brief" / number / ARMS["brief"]
            scores[number, arm] = score_answer(material.release(case.release), case, key / number, answer, vendored)
    rows = [[n, arm, "stops" if cases[n].git_stops else "merges", *map(str, x)] for (n, arm), x in scores.items()]
    print_table(["case", "arm", "git", *(name.replace("_", " ") for name in Score._fields)], rows)
    rows = []
    for label, numbers in (("all", list(cases)), ("git stops too", [n for n in cases if cases[n].git_stops])):
        for arm in ARMS if numbers else ():
            own = [scores[number, arm] for number in numbers]
            counts = Counter(x.verdict for x in own)
            nearer = sum(scores[n, arm].distance < max(scores[n, x].distance for x in ARMS) for n in numbers)
            sums = nearer, median(x.distance for x in own), sum(x.parses for x in own), sum(x.accepted for x in own)
            rows.append([f"{label}: {len(own)}", arm, *map(str, [*(counts[x] for x in TRIAL_VERDICTS), *sums])])
    print_table(["cases", "arm", *TRIAL_VERDICTS, "nearer", "median distance", "parse", "accepted"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "series-real-rebases"))
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; default: in the scratch folder")
    commands = parser.add_subparsers(dest="command", required=True)
    drawing = commands.add_parser("draw", help="lay out conflicts, drawn at random")
    drawing.add_argument("--seed", type=int, required=True)
    drawing.add_argument("--count", type=int, default=30)
    drawing.add_argument("--exclude", type=Path, action="append", default=[], help="an earlier draw")
    for command in (drawing, commands.add_parser("score", help="compare the answers with the maintainers' results")):
        command.add_argument("trial", type=Path, metavar="DIR")
    options = parser.parse_args()
    (scratch := options.scratch.resolve()).mkdir(parents=True, exist_ok=True)
    material, key = Material(scratch, (options.clones or scratch).resolve()), key_of(options.trial, scratch)
    for earlier in options.exclude if options.command == "draw" else [options.trial]:
        if not cases_in(key_of(earlier, scratch)):
            parser.error(f"{earlier} was not drawn with --scratch {scratch}")
    if options.command == "score":
        score(material, options.trial, key)
    elif options.trial.exists():
        parser.error(f"{options.trial} exists; name a new folder")
    else:
        taken = {(x.rebase, x.path) for old in options.exclude for x in cases_in(key_of(old, scratch)).values()}
        draw(material, options.trial, key, options.seed, options.count, taken)


if __name__ == "__main__":
    main()
