"""The time to make a view of a real install and to find it again, beside `cp -a` of the same install.

Usage: python benchmarks/view.py SITE [--image IMAGE] [--runs N]
SITE holds the image's pinned wheels, as after `pip install --no-deps --target SITE`.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from measure import measure, print_table
from patchseries.disk.pruning import size_of

CHECKOUT = Path(__file__).parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=lambda path: Path(path).absolute())
    parser.add_argument("--image", default="glm53-sm90")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    series = [sys.executable, "-m", "patchseries"]
    with tempfile.TemporaryDirectory() as scratch:
        pyz, views, copy = (Path(scratch, name) for name in ("fix.pyz", "views", "copy"))
        measure([*series, "export", options.image, "--format", "pyz", "-o", pyz], CHECKOUT, {})
        starts = {"series run": [*series, "run", options.image], "pyz": [sys.executable, pyz, "run", "--view"]}
        seconds = defaultdict(list)
        for _ in range(options.runs):  # in turns, so that other load falls on all
            seconds["cp"].append(measure(["cp", "-a", options.site, copy], CHECKOUT, {}).seconds)
            shutil.rmtree(copy)
            for name, start in starts.items():
                shutil.rmtree(views, ignore_errors=True)
                for case in ("make", "find"):
                    command = [*start, "--site", options.site, "--", "true"]
                    seconds[f"{name} {case}"].append(
                        measure(command, CHECKOUT, {"SERIES_VIEW_DIR": str(views)}).seconds
                    )
        sizes = f"The view takes {size_of(views) / 1e6:.0f} MB, and the install {size_of(options.site) / 1e6:.0f} MB."
    median = {key: statistics.median(times) for key, times in seconds.items()}
    cell = {key: f"{time:.2f} s ({time / median['cp']:.2f}x)" for key, time in median.items()}
    rows = [[name, cell[f"{name} make"], cell[f"{name} find"], f"{median['cp']:.2f} s"] for name in starts]
    print_table(["start", "make (target: under 1 s)", "find again (target: under 0.3 s)", "cp -a"], rows)
    print(sizes)


if __name__ == "__main__":
    main()
