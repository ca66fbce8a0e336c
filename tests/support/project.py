"""A user's repository, driven through the command line."""

import difflib
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from support import process
from support.wheels import as_bytes

CHECKOUT = Path(__file__).parents[2]
CORE = "".join(f"def step_{n}(x):\n    y = x + {n}\n    return y * {n}\n\n\n" for n in range(1, 9))
DEMO = {"demo/__init__.py": "", "demo/core.py": CORE, "demo/util.py": "LIMIT = 1\nNAME = 'util'\n"}


def unified(path, old, new, context=3):
    lines = difflib.unified_diff(old.splitlines(True), new.splitlines(True), f"a/{path}", f"b/{path}", n=context)
    return "".join(lines)


def replacing(old, new, path="demo/core.py", text=None):
    text = DEMO[path] if text is None else text
    assert old in text
    return unified(path, text, text.replace(old, new, 1))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(content))


def snapshot(folder, *, without=()):
    """Each file's bytes, and whether it is executable."""
    return {
        str(path.relative_to(folder)): (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and not any(part in str(path.relative_to(folder)) for part in without)
    }


def tool(*command, cwd=None, env=None, stdin=None):
    """Run a real outside program, which must succeed."""
    command = [str(word) for word in command]
    if not shutil.which(command[0]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{command[0]} is not installed")
    identity = {f"GIT_{who}_{key}": "t@example.invalid" for who in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}
    env = os.environ | identity | {"GIT_CONFIG_GLOBAL": os.devnull} | (env or {})
    done = subprocess.run(command, cwd=cwd, env=env, input=stdin or b"", capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    return done.stdout.decode()


class Project:
    def __init__(self, root, env, index=None):
        self.root, self.env, self.index = root, env, index
        root.mkdir(parents=True, exist_ok=True)

    def start(self, command, *more, cwd=None, **options):
        return process.start([*shlex.split(command), *map(str, more)], cwd or self.root, self.env, **options)

    def run(self, command, *more, status=0, **options):
        result = self.start(command, *more, **options)()
        # A captured script may print a traceback of its own; the tool's would lead through its main module.
        assert ("patchseries/main.py" if "capture" in command else "Traceback") not in result.err, result.err
        assert status is None or result.status == status, f"{command}: {result.status}\n{result.out}{result.err}"
        return result

    def json(self, command, *more, **options):
        return json.loads(self.run(command, *more, "--json", **options).out)

    def refused(self, command, *more, status=1, **options):
        """Gives the message, after checking that nothing changed, and that there is a hint and no traceback."""
        before = snapshot(self.root.parent, without=("cache",))
        result = self.run(command, *more, status=status, **options)
        assert snapshot(self.root.parent, without=("cache",)) == before
        assert re.search(r"^error: .*^hint: \S", result.err, re.MULTILINE | re.DOTALL), result.err
        return result.err

    def pin(self, files=DEMO, package="demo", version="1.0", **options):
        filename = self.index.publish(package, version, files, **options)
        self.run(f"pin add {package}=={version}")
        return filename

    def add(self, name, text, image="img", sync=True):
        write(self.root / "patches" / name, text)
        with (self.root / "series" / image).open("a") as series:
            series.write(f"{name}\n")
        if sync:
            self.run("pin sync")

    def install(self, *filenames, name="site"):
        """Unpack wheels, which is all that an installer does to them that matters here."""
        site = self.root.parent / name
        for filename in filenames or self.index.files:
            zipfile.ZipFile(io.BytesIO(self.index.files[filename])).extractall(site)
        return site

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def vendored(self, path="demo/core.py", image="img"):
        return self.read(f"vendor/{image}/{path}")

    def edit(self, old, new, path="demo/core.py", image="img"):
        assert old in self.vendored(path, image)
        write(self.root / "vendor" / image / path, self.vendored(path, image).replace(old, new, 1))

    def quilt(self, folder, *arguments, image="img"):
        env = {"QUILT_PATCHES": str(self.root / "patches"), "QUILT_SERIES": str(self.root / "series" / image)}
        return tool("quilt", "--quiltrc", "-", *arguments, cwd=folder, env=env)

    def clear_cache(self):
        shutil.rmtree(self.env["SERIES_CACHE_DIR"], ignore_errors=True)

    def copy_shipped(self, *images):
        """Copy these series of this repository, with their patches and the pins."""
        shutil.copy(CHECKOUT / "vendor-pins.toml", self.root)
        for image in images:
            text = (CHECKOUT / "series" / image).read_text()
            write(self.root / "series" / image, text)
            for name in (line for line in text.splitlines() if line and not line.startswith("#")):
                write(self.root / "patches" / name, (CHECKOUT / "patches" / name).read_bytes())
        self.run("pin sync")
