"""Time a large move beside an earlier release of the tool, and a move of many series beside that of one.

Usage: python benchmarks/against_release.py EARLIER-SERIES-EXE [--runs N] [--scratch DIR] [--clones DIR]
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from maintainer_patches import Material, rebases
from measure import SERIES, measure, print_table
from real_rebases import diff_text
from scaling import Project, write_many_patches

REBASE, EDITED_FILE = "slime-0.5.10.post1", "sglang/srt/managers/tokenizer_manager.py"
MANY_SERIES, MANY_PATCHES = 50, 500


def real_move(tool: Path, root: Path, material: Material, downloads: Path) -> Iterator[tuple[str, float]]:
    """slime's one large patch. The cache holds both releases, and no result of an earlier move."""
    rebase = next(each for each in rebases() if each.name == REBASE)
    old, new = rebase.old.release, rebase.new.release
    files = material.patched(rebase.repository, rebase.old)
    patch = b"".join(diff_text(x, material.pristine(old, x), text) for x, text in files.items() if text)

    def run(*arguments: object, cache: Path = root / "cache", status: int = 0) -> float:
        return measure([tool, *arguments], root, {"SERIES_CACHE_DIR": str(cache)}, status).seconds

    root.mkdir()
    for command in (["init"], ["pin", "add", old], ["pin", "add", new, "--as", "next"], ["vendor"]):
        run(*command, cache=downloads)
    shutil.copytree(downloads, root / "cache")
    run("pin", "remove", "next")
    (root / "patches/sglang").mkdir()
    (root / "patches/sglang/slime.patch").write_bytes(patch)
    (root / "series/slime").write_text("sglang/slime.patch\n")
    run("pin", "sync")
    run("apply")
    yield "slime's move", run("refresh", "--to", new, "--dry-run", status=3)
    yield "the same again", run("refresh", "--to", new, "--dry-run", status=3)
    run("refresh", "--to", new, status=3)
    # Upstream's side of each block leaves undefined names, so every check runs and the move still waits.
    run("resolve", "--take", "upstream")
    run("refresh", "--continue", status=3)
    with (root / "vendor/slime" / EDITED_FILE).open("a") as file:
        file.write("EDITED = True\n")
    yield "`--continue` after an edit to one file", run("refresh", "--continue", status=1)


def move_of_series(count: int, root: Path) -> float:
    """Generated series, which all list the same patches."""
    project = Project(root)
    write_many_patches(project, MANY_PATCHES)
    for number in range(1, count):
        shutil.copy(root / "series/img", root / f"series/img{number}")
    return project.run("refresh", "--to", "demo @ file:new").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "series-real-rebases"))
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; default: in the scratch folder")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    material = Material(options.scratch.resolve(), (options.clones or options.scratch).resolve())
    seconds: dict[str, tuple[list[float], list[float]]] = {}
    with tempfile.TemporaryDirectory() as name:
        for run in range(options.runs):
            for side, tool in enumerate((SERIES, options.earlier.resolve())):
                root, downloads = Path(name, f"move-{run}-{side}"), Path(name, f"cache-{side}")
                for work, taken in real_move(tool, root, material, downloads):
                    seconds.setdefault(f"{work}, beside the earlier release", ([], []))[side].append(taken)
            for side, count in enumerate((MANY_SERIES, 1)):
                work = f"a move of {MANY_SERIES} series that share {MANY_PATCHES} patches, beside one of them"
                taken = move_of_series(count, Path(name, f"many-{run}-{side}"))
                seconds.setdefault(work, ([], []))[side].append(taken)
    medians = {work: [*map(statistics.median, sides)] for work, sides in seconds.items()}
    rows = [[work, f"{now:.3g} s", f"{then:.3g} s", f"{now / then:.2f}x"] for work, (now, then) in medians.items()]
    print_table(["work", "time", "peer", "ratio"], rows)


if __name__ == "__main__":
    main()
