"""Each job beside its peer, on a repository that holds only glm53-sm90. Needs quilt, git and unzip.

Usage: python benchmarks/speed.py [--runs N] [--no-slow-link]
Run it with the Python of an ordinary install of the tool.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from measure import SERIES, Measured, measure, print_table
from slow_link import Link

CHECKOUT = Path(__file__).parents[1]
IMAGE = "glm53-sm90"
OLD, NEW = "vllm==0.30.0 flashinfer-python==0.6.18.post1", "vllm==0.31.0 flashinfer-python==0.7.0.post1"
KPOOL = "vllm/model_executor/layers/sparse_attn_indexer_kpool.py=vllm/models/glm5next/nvidia/sparse_indexer.py"
MOVE = ["refresh", "--to", "vllm==0.31.0", "--to", "flashinfer==0.7.0.post1", "--move", KPOOL]
PUSH = "quilt --quiltrc - push -aq --fuzz=0"
SHELL_FUNCTIONS = f"""
set -e
fetch() {{
  {shlex.quote(sys.executable)} -m pip download -q --no-deps --no-cache-dir -d ../wheels "$@"
  for wheel in ../wheels/*.whl; do unzip -q "$wheel" -x '*.so' '*/vllm-rs' 2>/dev/null || [ $? = 11 ]; done
  rm -r ../wheels
}}
git() {{ command git -c user.name=b -c user.email=b@example.invalid -c gc.auto=0 "$@"; }}
commit() {{ git add -Af . ':!.pc'; git commit -qm "$1"; }}
"""
QUILT_ROUTE = f"mkdir site; cd site; fetch {OLD}; {PUSH}"
# git stops at the two patches whose code moved; skipping them only flatters its time.
GIT_ROUTE = f"""
mkdir site; cd site; git init -q; fetch {OLD}; commit old; git tag old
for name in $(grep '^[a-z]' "$QUILT_SERIES"); do git apply --index "$QUILT_PATCHES/$name"; git commit -qm "$name"; done
git tag patched; git checkout -q old; rm -r -- *; fetch {NEW}; commit new
for change in $(git rev-list --reverse old..patched); do git cherry-pick "$change" || git cherry-pick --abort; done
"""


class ColdJob(NamedTuple):
    """A command that starts with an empty cache, the script that it is compared with, and the ratio to stay under."""

    name: str
    command: list[object]
    peer: str
    target: float


COLD_JOBS = (
    ColdJob("cold `apply`", [SERIES, "apply"], QUILT_ROUTE, 0.5),
    ColdJob("cold `check`", [SERIES, "check", IMAGE], QUILT_ROUTE, 0.5),
    ColdJob("cold `check --quick`", [SERIES, "check", IMAGE, "--quick"], QUILT_ROUTE, 0.25),
    ColdJob("cold `refresh --to`", [SERIES, *MOVE], GIT_ROUTE, 0.3),
    ColdJob("cold `refresh --to --quick`", [SERIES, *MOVE, "--quick"], GIT_ROUTE, 0.2),
)


class Bench:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._count = scratch, 0

    def fresh(self) -> tuple[Path, dict[str, str]]:
        """A repository and an empty cache. Old ones stay: deleting 20,000 files disturbs the next run."""
        self._count += 1
        root = self._scratch / str(self._count)
        names = [line for line in (CHECKOUT / "series" / IMAGE).read_text().splitlines() if line[:1].isalpha()]
        for path in ("vendor-pins.toml", f"series/{IMAGE}", *(f"patches/{name}" for name in names)):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / path, root / path)
        measure([SERIES, "pin", "sync"], root, {"SERIES_CACHE_DIR": str(self._scratch / "warm")})
        os.sync()
        return root, {
            "SERIES_CACHE_DIR": str(root / "cache"),
            "QUILT_PATCHES": str(root / "patches"),
            "QUILT_SERIES": str(root / "series" / IMAGE),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        }

    def cold(self, command: list[object], link: Link | None = None) -> Measured:
        root, env = self.fresh()
        return measure(command, root, env | (link.env if link else {}))

    def megabytes(self, command: list[object]) -> float:
        self.cold(command, link := Link())
        return link.received / 1e6


def shell(script: str) -> list[object]:
    return ["bash", "-c", SHELL_FUNCTIONS + script]


def medians(runs: int, *jobs: Callable[[], Measured]) -> list[Measured]:
    """The jobs take turns, so that a change in the machine's speed hits them alike."""
    rounds = [[job() for job in jobs] for _ in range(runs)]
    return [Measured(*map(statistics.median, zip(*results, strict=True))) for results in zip(*rounds, strict=True)]


def row(work: str, target: float | None, ours: Measured, peer: Measured, transfer: str = "") -> list[str]:
    ratio = ours.seconds / peer.seconds
    verdict = f"{target}x, {'met' if ratio <= target else 'missed'}" if target else ""
    return [
        work,
        f"{ours.seconds:.3g} s",
        f"{peer.seconds:.3g} s",
        f"{ratio:.2f}x",
        verdict,
        transfer,
        f"{ours.megabytes:.0f} MB",
    ]


def in_place(bench: Bench, runs: int) -> list[Measured]:
    root, env = bench.fresh()
    measure(shell(f"mkdir site; cd site; fetch {OLD}"), root, env)
    measure([SERIES, "export", "--format", "pyz", "-o", "x.pyz"], root, env)

    def there_and_back(forward: list[object], back: list[object]) -> Callable[[], Measured]:
        def job() -> Measured:
            measured = measure(forward, root / "site", env)
            measure(back, root / "site", env)
            return measured

        return job

    revert = [SERIES, "revert", "--site", "."]
    return medians(
        runs,
        there_and_back([SERIES, "apply", "--site", "."], revert),
        there_and_back([sys.executable, "../x.pyz", "--site", "."], revert),
        there_and_back([*PUSH.split()], ["quilt", "--quiltrc", "-", "pop", "-aq"]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3, help="of each cold job; warm ones run ten times as often")
    parser.add_argument("--no-slow-link", action="store_true")
    options = parser.parse_args()
    head = ["work", "series", "peer", "ratio", "target", "transferred (peer)", "peak memory"]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        site, pyz, push = in_place(bench, 10 * options.runs)
        root, env = bench.fresh()
        measure([SERIES, "apply"], root, env)
        (again,) = medians(10 * options.runs, lambda: measure([SERIES, "apply"], root, env))
        commands = {job.name: job.command for job in COLD_JOBS} | {
            name: shell(name) for name in (QUILT_ROUTE, GIT_ROUTE)
        }
        jobs = (partial(bench.cold, command) for command in commands.values())
        times = dict(zip(commands, medians(options.runs, *jobs), strict=True))
        sizes = {name: f"{bench.megabytes(command):.1f} MB" for name, command in commands.items()}
        rows = [
            row(name, target, times[name], times[peer], f"{sizes[name]} ({sizes[peer]})")
            for name, _, peer, target in COLD_JOBS
        ]
        rows.append(row("`apply` again", 0.05, again, times[QUILT_ROUTE]))
        rows.append(row("`apply --site`", 0.9, site, push))
        rows.append(row("the exported pyz", 0.5, pyz, push))
        print_table(head, rows)
        if not options.no_slow_link:
            link = Link(100e6, 0.040)
            times = {name: bench.cold(command, link) for name, command in commands.items()}
            rows = [row(job.name, None, times[job.name], times[job.peer])[:4] for job in COLD_JOBS]
            print_table(["at 100 Mbit/s and 40 ms", *head[1:4]], rows)


if __name__ == "__main__":
    main()
