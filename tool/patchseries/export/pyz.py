"""One file that patches installed packages: the tool's own modules for that, and the series as data."""

from __future__ import annotations

import ast
import io
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import patchseries
from patchseries.export.zip_member import plain_member
from patchseries.install.bundle import Bundle, dump_bundles

_ENTRY = "patchseries.apply.pyz_program"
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

main(__loader__.get_data("bundles.json").decode())
"""


def pyz_of(bundles: list[Bundle]) -> bytes:
    stream = io.BytesIO()
    stream.write(b"#!/usr/bin/env python3\n")
    members = {"__main__.py": _MAIN.encode(), "bundles.json": dump_bundles(bundles).encode(), **_modules()}
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in sorted(members.items()):
            archive.writestr(plain_member(name), data)
    return stream.getvalue()


@cache
def _modules() -> dict[str, bytes]:
    """The source of the entry module and of every module of ours that it can come to import, by path."""
    root = Path(patchseries.__file__).parent.parent
    found: dict[str, bytes] = {}
    waiting = [_ENTRY]
    for module in waiting:
        stem = module.replace(".", "/")
        path = next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if (root / path).is_file()), None)
        if path and path not in found:
            found[path] = (root / path).read_bytes()
            imported = [module.rpartition(".")[0], *_imported_names(found[path])]
            waiting += [name for name in imported if name.partition(".")[0] == patchseries.__name__]
    return found


def _imported_names(source: bytes) -> Iterator[str]:
    """Each dotted name that an import statement may mean as a module, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names if alias.name.islower())
