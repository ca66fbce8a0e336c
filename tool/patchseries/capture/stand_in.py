"""Copied beside a captured script as `sitecustomize`, so that every Python it starts runs this first.

The pinned packages import as empty modules that know where their files are, the usual ways to ask
for site-packages answer with the scratch site, and writing to any other copy of them fails.
"""

import os
import site
import sys
import sysconfig
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_WRITES = {"os.rename": (0, 1), "os.remove": (0,), "os.chmod": (0,), "os.truncate": (0,), "os.link": (0, 1)}


class StandIns:
    def __init__(self, folder: str, versions: "dict[str, str]") -> None:
        self._folder, self._versions = folder, versions

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> "ModuleSpec | None":
        if name.partition(".")[0] not in self._versions:
            return None
        spec = PathFinder.find_spec(name, path or [self._folder])
        if spec and spec.loader:
            spec.loader = self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        module.__dict__["__version__"] = self._versions[module.__name__.partition(".")[0]]

    def refuse_real_writes(self, event: str, arguments: "tuple[Any, ...]") -> None:
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        for index in (0,) if is_write else _WRITES.get(event, ()):
            if isinstance(arguments[index], int):
                continue
            path = folder = os.path.realpath(os.fsdecode(arguments[index]))
            while not path.startswith(os.path.dirname(os.path.dirname(self._folder))) and folder != "/":
                folder = os.path.dirname(folder)
                if os.path.basename(folder) in self._versions and os.path.isfile(f"{folder}/__init__.py"):
                    # Not an exception: the script might catch it, and go on with half its edits.
                    os.write(2, os.fsencode(f"series: stopped before it changed the real install at {path}\n"))
                    os._exit(1)


def install(folder: str, versions: "dict[str, str]") -> None:
    stand_ins = StandIns(folder, versions)
    sys.meta_path.insert(0, stand_ins)
    sys.addaudithook(stand_ins.refuse_real_writes)
    real_paths = sysconfig.get_paths

    def get_paths(*arguments: Any, **options: Any) -> "dict[str, str]":
        return {**real_paths(*arguments, **options), "purelib": folder, "platlib": folder}

    vars(sysconfig).update(get_paths=get_paths)
    vars(site).update(getsitepackages=lambda prefixes=None: [folder], getusersitepackages=lambda: folder)
