"""One file that patches installed packages: the tool's own modules for that, and the series as data."""

from __future__ import annotations

import re
import zipfile
from pathlib import Path
from typing import IO

import patchseries
from patchseries.targets.export import plain_member
from patchseries.targets.site.bundle import Bundle, dump_bundle

_ENTRY = "patchseries.cli.standalone"
_MAIN = f"""\
import gc
import sys
import zipimport

if sys.version_info < (3, 10):
    sys.exit("error: this needs Python 3.10 or later")
gc.disable()
# zipimport compiles each module a second time, only to learn its file name.
zipimport.zipimporter.get_filename = lambda self, name: "%s/%s%s%s" % (
    self.archive, self.prefix, name.rpartition(".")[2], "/__init__.py" if self.is_package(name) else ".py"
)
from {_ENTRY} import main

main(__loader__.get_data("bundle.json").decode())
"""


def write_pyz(stream: IO[bytes], bundle: Bundle) -> None:
    stream.write(b"#!/usr/bin/env python3\n")
    members = {"__main__.py": _MAIN.encode(), "bundle.json": dump_bundle(bundle).encode(), **_modules()}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in sorted(members.items()):
            archive.writestr(plain_member(name), data)


def _modules() -> dict[str, bytes]:
    """The entry module and all that it imports at the top of a file."""
    root = Path(patchseries.__file__).parent.parent
    found: dict[str, bytes] = {}
    waiting = [_ENTRY]
    for module in waiting:
        stem = module.replace(".", "/")
        path = next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if (root / path).is_file()), None)
        if path and path not in found:
            found[path] = (root / path).read_bytes()
            waiting += [module.rpartition(".")[0]] if "." in module else []
            for package, name in re.findall(r"^from (patchseries[\w.]*) import (\w*)", found[path].decode(), re.M):
                waiting += [package, f"{package}.{name}"] if name.islower() else [package]
    return found
