"""Ten times the input should take about ten times the time; and a 2 GB layer should take little memory.

Usage: python benchmarks/scaling.py
"""

from __future__ import annotations

import difflib
import hashlib
import io
import json
import random
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import SERIES, Measured, measure, print_table


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir()
        self.run("init")

    def run(self, *arguments: object) -> Measured:
        return measure([SERIES, *arguments], self.root, {"SERIES_CACHE_DIR": str(self.root / "cache")})

    def write(self, files: dict[str, list[str]], under: str = "") -> None:
        for path, lines in files.items():
            (self.root / under / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / under / path).write_text("".join(lines))


def write_many_patches(project: Project, count: int) -> None:
    """Five patches to each file; upstream then changes a line beside each."""
    lines = [f"def step_{n}(x):\n    y = x + {n}\n    return y * {n}\n\n\n" for n in range(100)]
    files = {f"demo/m{number}.py": "".join(lines).splitlines(True) for number in range(count // 5)}
    project.write({"demo/__init__.py": [], **files}, "old")
    project.write({"demo/__init__.py": [], **{x: [y.replace("y * ", "y ** ") for y in files[x]] for x in files}}, "new")
    project.run("pin", "add", "demo @ file:old")
    for number in range(count):
        path, at = f"demo/m{number // 5}.py", 100 * (number % 5) + 1
        before, files[path] = files[path], [*files[path][:at], "    y = abs(x)\n", *files[path][at + 1 :]]
        project.write(
            {f"patches/demo/{number}.patch": [*difflib.unified_diff(before, files[path], f"a/{path}", f"b/{path}")]}
        )
    project.write({"series/img": [f"demo/{number}.patch\n" for number in range(count)]})
    project.run("pin", "sync")


def many_patches(project: Project, count: int) -> Iterator[tuple[str, Measured]]:
    write_many_patches(project, count)
    yield from ((f"`{command}`", project.run(command)) for command in ("apply", "check"))
    yield "`refresh --to`", project.run("refresh", "--to", "demo @ file:new")


def repeated_lines(project: Project, count: int) -> Iterator[tuple[str, Measured]]:
    """A file drawn from 20 different lines, with an edit every 2,000; upstream then changes a line near each."""
    lines = [f"table[{n}] += {n};\n" for n in random.Random(1).choices(range(20), k=count)]
    spots = range(1000, count, 2000)
    project.write({"demo/__init__.py": [], "demo/big.h": lines}, "old")
    moved = ["upstream();\n" if n - 3 in spots else line for n, line in enumerate(lines)]
    project.write({"demo/__init__.py": [], "demo/big.h": moved}, "new")
    project.run("pin", "add", "demo @ file:old")
    project.run("new", "-s", "img", "edit")
    project.write({"demo/big.h": ["ours();\n" if n in spots else line for n, line in enumerate(lines)]}, "vendor/img")
    yield from ((f"`{command}`", project.run(command)) for command in ("refresh", "check"))
    yield "`refresh --to`", project.run("refresh", "--to", "demo @ file:new")


def large_layer(project: Project) -> Measured:
    """2 GB in one file and 100,000 small ones, around the package."""

    def add(tar: tarfile.TarFile, name: str, data: bytes | int) -> None:
        member = tarfile.TarInfo(name)
        member.size = data if isinstance(data, int) else len(data)
        with open("/dev/zero", "rb") as zeros:
            tar.addfile(member, zeros if isinstance(data, int) else io.BytesIO(data))
        tar.members.clear()

    layer, site = project.root / "layer.tar", "usr/lib/python3/dist-packages"
    with tarfile.open(layer, "w") as tar:
        add(tar, f"{site}/demo/_C.so", 2 << 30)
        for number in range(100_000):
            add(tar, f"{site}/other/{number // 100}/{number}.py", b"x = 1\n")
        add(tar, f"{site}/demo/__init__.py", b"")
    digest = hashlib.sha256()
    with layer.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    with tarfile.open(project.root / "image.tar", "w") as tar:
        tar.add(layer, "layer.tar")
        add(tar, "config.json", json.dumps({"rootfs": {"diff_ids": [f"sha256:{digest.hexdigest()}"]}}).encode())
        add(tar, "manifest.json", json.dumps([{"Config": "config.json", "Layers": ["layer.tar"]}]).encode())
    return project.run("pin", "add", "demo @ docker-archive:image.tar")


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        for case, unit, size in ((many_patches, "patches", 50), (repeated_lines, "lines", 10_000)):
            small, large = (dict(case(Project(Path(name, f"{unit}{n}")), n)) for n in (size, 10 * size))
            for work in small:
                a, b = small[work].seconds, large[work].seconds
                rows.append([f"{size:,} to {10 * size:,} {unit}", work, f"{a:.2f} s", f"{b:.2f} s", f"{b / a:.1f}x"])
        print_table(["input", "work", "small", "ten times", "ratio"], rows)
        seconds, megabytes = large_layer(Project(Path(name, "layer")))
        print(f"a 2 GB layer of 100,000 files: {seconds:.1f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
