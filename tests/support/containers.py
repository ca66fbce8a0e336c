"""Build and run Dockerfiles with buildah, on small bases laid out as vLLM's and SGLang's container images are.

A base holds only its packages. This machine's programs and Python are mounted into it, read-only, which keeps each
layer at a few kilobytes.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pip
import pytest

from support.images import SITE
from support.project import tool, write

SGLANG_CHECKOUT = "sgl-workspace/sglang/python"
_PYTHON = f"python3.{sys.version_info.minor}"
_HOST = {
    **{x: os.path.realpath(x) for x in ("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib") if os.path.isdir(x)},
    "/opt/host/python": sys.base_prefix,
    "/opt/host/pip/pip": str(Path(pip.__file__).parent),
}


class Buildah:
    def __init__(self, folder):
        self._folder = folder
        self._command = ["buildah", "--root", folder / "root", "--runroot", folder / "run", "--storage-driver", "vfs"]
        self._options = ["--isolation=chroot", *(f"-v={host}:{inside}:ro" for inside, host in _HOST.items())]

    def build(self, dockerfile, context, *options):
        """Gives the container image's ID."""
        write(self._folder / "Dockerfile", dockerfile)
        options = [*self._options, "--pull-never", "--format=docker", "--iidfile", self._folder / "id", *options]
        tool(*self._command, "bud", *options, "-f", self._folder / "Dockerfile", context)
        return (self._folder / "id").read_text().removeprefix("sha256:")

    def entrypoint(self, image):
        return json.loads(tool(*self._command, "inspect", "--type=image", image))["Docker"]["config"]["Entrypoint"]

    def run(self, image, command, volumes=()):
        container = tool(*self._command, "from", "--pull-never", image).strip()
        return tool(*self._command, "run", *self._options, *(f"-v={x}" for x in volumes), container, "--", *command)

    def run_hardened(self, image, command, volumes, user):
        """As `user`, with nothing writable but `volumes`. Gives the finished process, which may have failed.

        buildah has no flag for a read-only root, so each top folder is mounted read-only over itself. It always lends
        this machine's /dev/shm, which is covered in a mount namespace of the run's own.
        """
        if os.geteuid():
            pytest.skip("only root can mount, and start a container as any user")
        container = tool(*self._command, "from", "--pull-never", image).strip()
        root = Path(tool(*self._command, "mount", container).strip())
        mounted = [*_HOST, *(volume.split(":")[1] for volume in volumes)]
        for inside in mounted:
            (root / inside[1:]).mkdir(parents=True, exist_ok=True)
        # buildah itself writes to /etc.
        tops = [f"{top}:/{top.name}:ro" for top in root.iterdir() if f"/{top.name}" not in (*mounted, "/etc")]
        options = [*(f"-v={x}" for x in (*tops, *volumes)), *self._options, f"--user={user}"]
        no_shm = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none /dev/shm && exec "$@"', "sh"]
        words = [*no_shm, *self._command, "run", *options, container, "--", *command]
        return subprocess.run(words, capture_output=True, text=True)

    def add_vllm_base(self, name, files):
        """`files` go into dist-packages. `vllm` runs the package's `__main__`."""
        root = self._root("opt/python")
        for path, content in files.items():
            write(root / SITE / path, content)
        (root / f"opt/python/lib/{_PYTHON}/site-packages").symlink_to(f"/{SITE}")
        _script(root / "opt/python/bin/vllm", 'exec python3 -m vllm "$@"')
        self._commit(name, root, "opt/python", "/vllm-workspace", ["vllm", "serve"])

    def add_sglang_base(self, name, files):
        """`files` are an editable install, whose venv is in /opt/sglang."""
        root = self._root("opt/sglang")
        site = root / f"opt/sglang/lib/{_PYTHON}/site-packages"
        for path, content in files.items():
            write((site if ".dist-info/" in path else root / SGLANG_CHECKOUT) / path, content)
        (info,) = site.glob("*.dist-info")
        write(site / "__editable__.sglang.pth", f"/{SGLANG_CHECKOUT}\n")
        write(info / "RECORD", "__editable__.sglang.pth,,\n")
        write(
            info / "direct_url.json", json.dumps({"url": f"file:///{SGLANG_CHECKOUT}", "dir_info": {"editable": True}})
        )
        self._commit(name, root, "opt/sglang", "/sgl-workspace/sglang", ["python3", "-m", "sglang.launch_server"])

    def _root(self, venv):
        root = self._folder / venv.replace("/", "-")
        for folder in ("tmp", "root", f"{venv}/bin", f"{venv}/lib/{_PYTHON}", *(name[1:] for name in _HOST)):
            (root / folder).mkdir(parents=True)
        write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\n")
        write(root / venv / "pyvenv.cfg", "home = /opt/host/python/bin\ninclude-system-site-packages = false\n")
        (root / venv / "bin/python3").symlink_to(f"/opt/host/python/bin/{_PYTHON}")
        _script(root / venv / "bin/pip", 'PYTHONPATH=/opt/host/pip exec python3 -m pip "$@"')
        return root

    def _commit(self, name, root, venv, workdir, entrypoint):
        variables = f"PATH=/{venv}/bin:/usr/bin:/bin LD_LIBRARY_PATH=/opt/host/python/lib HOME=/root"
        variables += " PIP_NO_INDEX=1 PIP_FIND_LINKS=/fixes/dist PIP_NO_CACHE_DIR=1"
        # The files get an old date, as in a real base: buildah overlooks a change that keeps both size and second.
        lines = ["FROM scratch", "COPY . /", f"ENV {variables}", f"WORKDIR {workdir}"]
        self.build("\n".join([*lines, f"ENTRYPOINT {json.dumps(entrypoint)}"]), root, "--tag", name, "--timestamp=1")


def _script(path, line):
    write(path, f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
