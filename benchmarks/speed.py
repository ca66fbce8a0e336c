"""Each job beside its peer, on a repository that holds only glm53-sm90. Needs quilt, git and unzip.

Usage: python benchmarks/speed.py [--only ROW...] [--earlier SERIES-EXE] [--runs N] [--no-slow-link]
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
OUTLOOK = ["outlook", "--newest", "5"]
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

Command = tuple[object, ...]


def shell(script: str) -> Command:
    return "bash", "-c", SHELL_FUNCTIONS + script


QUILT_ROUTE = shell(f"mkdir site; cd site; fetch {OLD}; {PUSH}")
# git stops at the two patches whose code moved; skipping them only flatters its time.
GIT_ROUTE = shell(f"""
mkdir site; cd site; git init -q; fetch {OLD}; commit old; git tag old
for name in $(grep '^[a-z]' "$QUILT_SERIES"); do git apply --index "$QUILT_PATCHES/$name"; git commit -qm "$name"; done
git tag patched; git checkout -q old; rm -r -- *; fetch {NEW}; commit new
for change in $(git rev-list --reverse old..patched); do git cherry-pick "$change" || git cherry-pick --abort; done
""")


class ColdJob(NamedTuple):
    """A command that starts with an empty cache, the one that it is compared with, and the ratio to stay under."""

    name: str
    command: Command
    peer: Command
    target: float


COLD_JOBS = {
    "apply": ColdJob("cold `apply`", (SERIES, "apply"), QUILT_ROUTE, 0.25),
    "check": ColdJob("cold `check`", (SERIES, "check", IMAGE), QUILT_ROUTE, 0.5),
    "quick-check": ColdJob("cold `check --quick`", (SERIES, "check", IMAGE, "--quick"), QUILT_ROUTE, 0.25),
    "move": ColdJob("cold `refresh --to`", (SERIES, *MOVE), GIT_ROUTE, 0.2),
    "quick-move": ColdJob("cold `refresh --to --quick`", (SERIES, *MOVE, "--quick"), GIT_ROUTE, 0.2),
}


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

    def cold(self, command: Command, link: Link | None = None) -> Measured:
        root, env = self.fresh()
        return measure([*command], root, env | (link.env if link else {}))


def medians(runs: int, *jobs: Callable[[], Measured]) -> list[Measured]:
    """The jobs take turns, so that a change in the machine's speed hits them alike."""
    rounds = [[job() for job in jobs] for _ in range(runs)]
    return [Measured(*map(statistics.median, zip(*results, strict=True))) for results in zip(*rounds, strict=True)]


def row(work: str, target: float | None, ours: Measured, peer: Measured) -> list[str]:
    ratio = ours.seconds / peer.seconds
    verdict = f"{target}x, {'met' if ratio <= target else 'missed'}" if target else ""
    return [
        work,
        f"{ours.seconds:.3g} s",
        f"{peer.seconds:.3g} s",
        f"{ratio:.2f}x",
        verdict,
        f"{ours.megabytes:.0f} MB",
    ]


def in_place(bench: Bench, runs: int) -> list[Measured]:
    root, env = bench.fresh()
    measure([*shell(f"mkdir site; cd site; fetch {OLD}")], root, env)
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


def warm_rows(bench: Bench, runs: int) -> list[list[str]]:
    site, pyz, push = in_place(bench, 10 * runs)
    return [row("`apply --site`", 0.9, site, push), row("the exported pyz", 0.5, pyz, push)]


def cold_rows(bench: Bench, jobs: list[ColdJob], commands: list[Command], runs: int) -> list[list[str]]:
    times = dict(zip(commands, medians(runs, *(partial(bench.cold, x) for x in commands)), strict=True))
    rows = [row(job.name, job.target, times[job.command], times[job.peer]) for job in jobs]
    if COLD_JOBS["apply"] in jobs:
        root, env = bench.fresh()
        measure([SERIES, "apply"], root, env)
        (again,) = medians(10 * runs, lambda: measure([SERIES, "apply"], root, env))
        rows.append(row("`apply` again", 0.05, again, times[QUILT_ROUTE]))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=[*COLD_JOBS, "outlook", "site"], help="default: all")
    parser.add_argument("--earlier", type=Path, help="the `series` of another build, which is outlook's peer")
    parser.add_argument("--runs", type=int, default=3, help="of each cold job; warm ones run ten times as often")
    parser.add_argument("--no-slow-link", action="store_true", help="which also leaves the bytes uncounted")
    options = parser.parse_args()
    known = dict(COLD_JOBS)
    if options.earlier:
        peer = (options.earlier.absolute(), *OUTLOOK)
        known["outlook"] = ColdJob("cold `outlook --newest 5`", (SERIES, *OUTLOOK), peer, 0.6)
    elif "outlook" in (options.only or ()):
        parser.error("outlook needs --earlier")
    chosen = options.only or [*known, "site"]
    jobs = [job for name, job in known.items() if name in chosen]
    commands = list(dict.fromkeys(command for job in jobs for command in (job.command, job.peer)))
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        rows = warm_rows(bench, options.runs) if "site" in chosen else []
        rows += cold_rows(bench, jobs, commands, options.runs)
        print_table(["work", "series", "peer", "ratio", "target", "peak memory"], rows)
        if jobs and not options.no_slow_link:
            links = {command: Link(100e6, 0.040) for command in commands}
            times = {command: bench.cold(command, link) for command, link in links.items()}
            rows = [
                [
                    *row(name, None, times[command], times[peer])[:4],
                    f"{links[command].received / 1e6:.1f} MB ({links[peer].received / 1e6:.1f} MB)",
                ]
                for name, command, peer, _ in jobs
            ]
            print_table(["at 100 Mbit/s and 40 ms", "series", "peer", "ratio", "transferred (peer)"], rows)


if __name__ == "__main__":
    main()
