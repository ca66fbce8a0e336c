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
from pathlib import Path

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
    commands = [[SERIES, "apply"], [SERIES, "check", IMAGE], [SERIES, *MOVE], shell(QUILT_ROUTE), shell(GIT_ROUTE)]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        site, pyz, push = in_place(bench, 10 * options.runs)
        root, env = bench.fresh()
        measure(commands[0], root, env)
        (again,) = medians(10 * options.runs, lambda: measure(commands[0], root, env))
        apply, check, move, quilt, git = medians(options.runs, *(lambda x=x: bench.cold(x) for x in commands))
        sizes = [f"{bench.megabytes(command):.1f} MB" for command in commands]
        rows = [
            row("cold `apply`", 0.5, apply, quilt, f"{sizes[0]} ({sizes[3]})"),
            row("cold `check`", 0.25, check, quilt, f"{sizes[1]} ({sizes[3]})"),
            row("`apply` again", 0.05, again, quilt),
            row("`apply --site`", 0.8, site, push),
            row("the exported pyz", 0.5, pyz, push),
            row("cold `refresh --to`", 0.2, move, git, f"{sizes[2]} ({sizes[4]})"),
        ]
        print_table(head, rows)
        if not options.no_slow_link:
            link = Link(100e6, 0.040)
            apply, check, move, quilt, git = (bench.cold(command, link) for command in commands)
            pairs = {"cold `apply`": (apply, quilt), "cold `check`": (check, quilt), "cold `refresh --to`": (move, git)}
            print_table(["at 100 Mbit/s and 40 ms", *head[1:4]], [row(x, None, *pairs[x])[:4] for x in pairs])


if __name__ == "__main__":
    main()
