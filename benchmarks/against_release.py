"""Time large moves and checks beside an earlier release of the tool, in one run.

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

REBASE = "slime-0.5.10.post1"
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


def many_series(tool: Path, root: Path) -> Iterator[tuple[str, float]]:
    project = Project(root, tool)
    write_many_patches(project, MANY_PATCHES)
    for number in range(1, MANY_SERIES):
        shutil.copy(root / "series/img", root / f"series/img{number}")
    label = f"{MANY_SERIES} series of the same {MANY_PATCHES} patches"
    yield f"{label}: `check`", project.run("check").seconds
    yield f"{label}: `refresh --to`", project.run("refresh", "--to", "demo @ file:new").seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="of the real move; the many series run once")
    parser.add_argument("--no-many-series", action="store_true")
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir(), "series-real-rebases"))
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; default: in the scratch folder")
    options = parser.parse_args()
    options.scratch.mkdir(parents=True, exist_ok=True)
    material = Material(options.scratch.resolve(), (options.clones or options.scratch).resolve())
    seconds: dict[str, tuple[list[float], list[float]]] = {}
    with tempfile.TemporaryDirectory() as name:
        for run in range(options.runs):
            for side, tool in enumerate((SERIES, options.earlier.resolve())):
                results = [*real_move(tool, Path(name, f"move-{run}-{side}"), material, Path(name, f"cache-{side}"))]
                results += [] if run or options.no_many_series else many_series(tool, Path(name, f"many-{side}"))
                for work, taken in results:
                    seconds.setdefault(work, ([], []))[side].append(taken)
    medians = {work: [*map(statistics.median, sides)] for work, sides in seconds.items()}
    rows = [[work, f"{now:.3g} s", f"{then:.3g} s", f"{now / then:.2f}x"] for work, (now, then) in medians.items()]
    print_table(["work", "now", "earlier release", "ratio"], rows)


if __name__ == "__main__":
    main()
