"""What the guards of vLLM and FlashInfer add to the start of a Python that imports neither.

Usage: python benchmarks/guard_start.py [--runs N]
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import venv
from pathlib import Path

from measure import measure, print_table
from patchseries.install.guard import guard_files, guard_of

PATCHED = {"vllm": "vllm/compilation/backends.py", "flashinfer-python": "flashinfer/jit/core.py"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        stock, guarded = Path(scratch, "stock"), Path(scratch, "guarded")
        seconds: dict[Path, list[float]] = {stock: [], guarded: []}
        for folder in seconds:
            venv.create(folder, symlinks=True)
        (site,) = guarded.glob("lib/*/site-packages")
        for package, path in PATCHED.items():
            for name, file in guard_files(guard_of(package, {path: "0"})).items():
                (site / name).write_bytes(file.data)
        for _ in range(runs):
            for folder, times in seconds.items():  # in turns, so that other load falls on both
                times.append(measure([folder / "bin/python", "-c", "import json"], folder, {}).seconds)
    before, after = (1000 * statistics.median(times) for times in seconds.values())
    row = [f"{before:.1f} ms", f"{after:.1f} ms", f"{after - before:.1f} ms", f"{after / before:.2f}x"]
    print_table(["stock", "with two guards", "added (target: under 3 ms)", "ratio"], [row])


if __name__ == "__main__":
    main()
