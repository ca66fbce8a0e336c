"""Finish each real rebase as one whole series, in one command, with a resolver that writes the maintainer's result.

Usage: python benchmarks/whole_moves.py [--scratch DIR] [--clones DIR] [NAME-PREFIX...]

The resolver is as good as the maintainer was, so a move that still waits is either a fault that they shipped or a
false alarm. Its findings are printed, and its repository stays in the scratch folder.
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from maintainer_patches import Material, Rebase, rebases
from measure import SERIES, print_table
from real_rebases import Files, diff_text, series_repository

IMAGE = "whole"
FUZZ = 3
"""The projects apply their patches with a three-way merge, and some were made on a commit beside the release."""


def whole_series(material: Material, rebase: Rebase) -> tuple[dict[str, bytes], dict[str, Files], set[str]]:
    """The old patches, exact; the maintainer's files after each; and the files left out, since a hunk fits nowhere."""
    package = rebase.old.release.partition("==")[0]
    old, new = (material.after_each_patch(rebase.repository, side, FUZZ) for side in (rebase.old, rebase.new))
    left_out = {path for files in (*old.values(), *new.values()) for path, text in files.items() if text is None}
    patches, results, below = {}, {}, {}
    for (name, ours), theirs in zip(old.items(), new.values(), strict=True):
        before = {path: below.get(path, material.pristine(rebase.old.release, path)) for path in ours.keys() - left_out}
        diffs = (diff_text(path, text, ours[path]) for path, text in sorted(before.items()) if text != ours[path])
        patches[f"{package}/{name}"] = b"".join(diffs)
        results[f"{package}/{name}"] = {path: text for path, text in theirs.items() if path not in left_out}
        below = ours
    return patches, results, left_out


def write_result(release: Path, results: Path) -> None:
    """The resolver. It makes the current folder the new release with the maintainer's patches up to the waiting one."""
    patch = json.loads(Path(os.environ["SERIES_BRIEF_JSON"]).read_text())["patch"]
    package = patch.partition("/")[0]

    def files_in(folder: Path) -> dict[Path, Path]:
        return {file.relative_to(folder): file for file in (folder / package).rglob("*") if file.is_file()}

    wanted, present = files_in(release) | files_in(results / patch), files_in(Path())
    for path in present.keys() - wanted.keys():
        path.unlink()
    for path, source in wanted.items():
        # The vendor folder leaves out the release's binaries.
        if path.read_bytes() != source.read_bytes() if path in present else source.is_relative_to(results):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, path)


def move_whole(material: Material, rebase: Rebase, folder: Path) -> list[str]:
    """Run the move, and give its row of the table."""
    package = rebase.old.release.partition("==")[0]
    old, new = (material.release(side.release) for side in (rebase.old, rebase.new))
    patches, results, left_out = whole_series(material, rebase)
    shutil.rmtree(folder, ignore_errors=True)
    series_repository(folder / "repo", f"{package} @ file://{old}", {IMAGE: patches})
    for name, files in results.items():
        for path, text in files.items():
            (file := folder / "results" / name / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)
    resolver = shlex.join([sys.executable, __file__, "--write-result", str(new), str(folder / "results")])
    # A second try would write the same again.
    move = ["refresh", "--to", f"{package} @ file://{new}", "--resolver", resolver, "--tries", "1"]
    done = subprocess.run([SERIES, "-C", folder / "repo", *move], capture_output=True, text=True)
    (folder / "output.txt").write_text(done.stdout + done.stderr)
    if done.returncode:
        print(f"{rebase.name} is not finished; see {folder / 'output.txt'}", file=sys.stderr, flush=True)
    outcome = {0: "finished", 3: "waits"}.get(done.returncode, "failed")
    return [rebase.name, str(len(patches)), str(len(left_out)), outcome]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME-PREFIX")
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "series-real-rebases"))
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; default: in the scratch folder")
    parser.add_argument("--write-result", type=Path, nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.write_result:
        write_result(*options.write_result)
        return
    (scratch := options.scratch.resolve()).mkdir(parents=True, exist_ok=True)
    material = Material(scratch, (options.clones or scratch).resolve())
    chosen = [rebase for rebase in rebases() if rebase.name.startswith(tuple(options.names) or "")]
    rows = [move_whole(material, rebase, scratch / "whole" / rebase.name) for rebase in chosen]
    print_table(["rebase", "patches", "files left out", "outcome"], rows)


if __name__ == "__main__":
    main()
