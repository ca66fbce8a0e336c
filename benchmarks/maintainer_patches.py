"""The rebases of real_rebases.tsv: each project's patches before and after, read from clones of its repository."""

from __future__ import annotations

import csv
import fnmatch
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_suffix(".tsv").with_stem("real_rebases")
WHEEL_TAGS = ("1", "2014", "_2_28", "_2_31", "_2_34", "_2_35")
LARGEST_SOURCE = 2_000_000
FILE_START = re.compile(rb"^--- [^\n]*\n\+\+\+ (\S+)[^\n]*\n", re.MULTILINE)


class Side(NamedTuple):
    """A project's patches at one commit, and the release that they are for."""

    release: str
    commit: str
    patterns: list[str]


class Rebase(NamedTuple):
    name: str
    repository: str
    old: Side
    new: Side


def rebases() -> Iterator[Rebase]:
    for row in csv.DictReader(TABLE.read_text().splitlines(), delimiter="\t"):
        sides = (Side(row[f"{x}_release"], row[f"{x}_commit"], row[f"{x}_paths"].split()) for x in ("old", "new"))
        yield Rebase(row["name"], row["repo"], *sides)


def git(folder: Path, *words: object, stdin: bytes = b"", check: bool = True) -> subprocess.CompletedProcess[bytes]:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    command = ["git", "-C", str(folder), *identity, *map(str, words)]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.run(command, input=stdin, env=env, capture_output=True, check=check)


class Material:
    """Keeps unpacked releases in `scratch`, and clones as `clones/OWNER+NAME/repo`. What is missing is fetched."""

    def __init__(self, scratch: Path, clones: Path) -> None:
        self._scratch, self._clones = scratch, clones

    def release(self, requirement: str) -> Path:
        """The folder of a release's source files."""
        folder = self._scratch / requirement
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=self._scratch) as download:
                platforms = [f"--platform=manylinux{tag}_x86_64" for tag in WHEEL_TAGS]
                options = ["-q", "--no-deps", "--only-binary=:all:", "--python-version=3.12", *platforms]
                subprocess.run(
                    [sys.executable, "-m", "pip", "download", *options, "-d", download, requirement], check=True
                )
                with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
                    sources = [
                        x for x in wheel.infolist() if x.file_size < LARGEST_SOURCE and ".so" not in x.filename[-3:]
                    ]
                    wheel.extractall(Path(download, "files"), sources)
                Path(download, "files").rename(folder)
        return folder

    def pristine(self, requirement: str, path: str) -> bytes:
        file = self.release(requirement) / path
        return file.read_bytes() if file.is_file() else b""

    def patched(self, repository: str, side: Side) -> dict[str, bytes | None]:
        """Each file that the patches change, once they are applied; None where GNU patch would need fuzz."""
        return list(self.after_each_patch(repository, side).values())[-1]

    def after_each_patch(self, repository: str, side: Side, fuzz: int = 0) -> dict[str, dict[str, bytes | None]]:
        """By the name of a patch, each file that it or an earlier one changes; None where a hunk does not apply."""
        clone = self._clones / repository.replace("/", "+") / "repo"
        if not clone.exists():
            git(self._scratch, "clone", "--bare", "--filter=blob:none", f"https://github.com/{repository}", clone)
        listed = git(clone, "ls-tree", "-r", "--name-only", side.commit).stdout.decode().splitlines()
        in_package = re.compile(rf"\b{side.release.partition('==')[0]}/.*")
        files: dict[str, bytes | None] = {}
        states = {}
        for name in (name for pattern in side.patterns for name in sorted(fnmatch.filter(listed, pattern))):
            pieces = FILE_START.split(git(clone, "show", f"{side.commit}:{name}").stdout)
            for label, hunks in zip(pieces[1::2], pieces[2::2], strict=True):
                if found := in_package.search(label.decode()):
                    text = files.get(found[0], self.pristine(side.release, found[0]))
                    files[found[0]] = (
                        None if text is None else apply_hunks(text, hunks.partition(b"\ndiff ")[0] + b"\n", fuzz)
                    )
            states[Path(name).name] = dict(files)
        return states


def apply_hunks(text: bytes, hunks: bytes, fuzz: int = 0) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "file")).write_bytes(text)
        command = ["patch", "--force", f"--fuzz={fuzz}", "--reject-file=-", str(file)]
        failed = subprocess.run(command, input=b"--- file\n+++ file\n" + hunks, capture_output=True).returncode
        return None if failed else file.read_bytes()
