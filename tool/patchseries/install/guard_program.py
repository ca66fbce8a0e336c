"""The guard that `series` leaves beside a patched package. It acts just before that package is imported.

It moves the compile caches that could hide a patch, and stops the import where an export lies on an install that it
was not made for. A copy of this file runs without the tool, so it imports the standard library alone.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from importlib.machinery import ModuleSpec, SourceFileLoader
from typing import NamedTuple, NoReturn


class Guard(NamedTuple):
    """What to do for one package. Only an export, which cannot look at the install, has the fields after `key`."""

    package: str
    modules: list[str]
    """The top-level modules whose import sets it off."""
    caches: list[str]
    """The variable of each compile cache at risk."""
    key: str
    """A digest of the patched files."""
    image: str = ""
    version: str = ""
    """The pinned release, less its local label; empty for a pin of a commit."""
    overwritten: tuple[tuple[str, str], ...] = ()
    """Each file that an overlay replaces, with the hash that RECORD has for it in the pinned release."""
    bypassed_by: tuple[tuple[str, list[str]], ...] = ()
    """Each patch that prebuilt modules may bypass, with the globs of their names."""
    sources: tuple[str, ...] = ()
    """The patched Python files."""

    def enter(self) -> None:
        """Called from the first lines of the package, where no .pth file is read."""
        os.environ.update(moved_caches(self.caches, self.key, os.environ))
        if refusal := self._refusal():
            raise RuntimeError(refusal)

    def find_spec(self, name: str) -> ModuleSpec | None:
        """Called by the .pth file's finder. None lets the import go on; only asking for the package never fails."""
        os.environ.update(moved_caches(self.caches, self.key, os.environ))
        if not (refusal := self._refusal()):
            return None
        others = (finder for finder in sys.meta_path if getattr(finder, "__name__", "") != "SeriesGuard")
        spec = next(filter(None, (finder.find_spec(name, None) for finder in others)), None)
        if spec:
            spec.loader = _RefusingLoader(spec.origin or name, refusal)
        return spec

    def _refusal(self) -> str | None:
        if not self.image:
            return None
        root, stem = os.path.dirname(os.path.abspath(__file__)), os.path.abspath(__file__).removesuffix(".py")
        if not os.environ.get("SERIES_ALLOW_DRIFT") and (cause := self._other_install(root)):
            return (
                f"the series {self.image} does not fit this {self.package}: {cause}\n"
                f"hint: export it for this install; or reinstall {self.package} and delete {stem}.*; "
                "or set SERIES_ALLOW_DRIFT=1 to run it unchecked"
            )
        if not os.environ.get("SERIES_ALLOW_PREBUILT") and (cause := next(self._bypasses(root), None)):
            return (
                f"the series {self.image} would not take effect: {cause}\n"
                "hint: delete or uninstall those modules; or name the ones that matter in the patch's "
                "Prebuilt-Modules field; or set SERIES_ALLOW_PREBUILT=1 if you use none of them"
            )
        return None

    def _other_install(self, root: str) -> str | None:
        from importlib.metadata import distributions

        # conda leaves a dist-info without metadata when it removes a package that has a receipt.
        installs = (x for x in distributions(name=self.package) if x.read_text("METADATA") or x.read_text("PKG-INFO"))
        if not (install := next(installs, None)):
            return "it has no metadata that tells its release" if self.version else None
        if self.version and install.version.partition("+")[0] != self.version:
            return f"{install.version} is installed, and the series was made for {self.version}"
        is_editable = '"editable":true' in (install.read_text("direct_url.json") or "").replace(" ", "")
        if is_editable and os.path.samefile(str(install.locate_file("")), root):
            return f"it is an editable install, so the files belong in its checkout and not in {root}"
        if self.overwritten and not install.read_text("series-receipt.json"):  # else `apply` has rewritten RECORD
            record = "\n" + (install.read_text("RECORD") or "")
            for path, pinned in self.overwritten:
                if f"\n{path},sha256=" in record and f"\n{path},{pinned}" not in record:
                    return f"its {path} was not the pinned file, and the overlay took back the difference"
        return None

    def _bypasses(self, root: str) -> Iterator[str]:
        for path in self.sources:
            for compiled in extensions_beside(os.path.join(root, path)):
                yield f"Python imports the prebuilt {compiled} in place of {path}"
        for top in self.modules if self.bypassed_by else ():
            for folder in [os.path.join(root, top, "data", "aot"), *_jit_cache_folders(top)]:
                modules = modules_in(folder)
                for patch, globs in self.bypassed_by:
                    if found := [name for name in modules if any(fnmatchcase(name, glob) for glob in globs)]:
                        yield f"{folder} holds prebuilt modules that bypass {patch}, such as {found[0]}"


class _RefusingLoader(SourceFileLoader):
    def __init__(self, path: str, refusal: str) -> None:
        super().__init__("", path)
        self._refusal = refusal

    def create_module(self, spec: ModuleSpec | None) -> NoReturn:
        # Not an ImportError, which servers take for a missing option and answer with another backend.
        raise RuntimeError(self._refusal)


def moved_caches(variables: Iterable[str], key: str, environment: Mapping[str, str]) -> dict[str, str]:
    """The settings that give each cache a folder of this key's, inside the one that it would have used."""
    moved, own = {}, f"series-{key}"
    for variable in variables:
        usual = _cache_folder(variable, environment)
        if own in usual.split("/"):  # as in a child process
            continue
        moved[variable] = os.path.join(usual, own)
        # FlashInfer's variable would also move the kernels that it downloads, which no patch changes.
        if variable == "FLASHINFER_WORKSPACE_BASE" and not importlib.util.find_spec("flashinfer_cubin"):
            moved["FLASHINFER_CUBIN_DIR"] = environment.get("FLASHINFER_CUBIN_DIR") or f"{usual}/cubins"
    return moved


def _cache_folder(variable: str, environment: Mapping[str, str]) -> str:
    """Where the package that reads this variable would keep its cache."""
    given = environment.get(variable)
    folder = {
        "FLASHINFER_WORKSPACE_BASE": os.path.join(given or "~", ".cache/flashinfer"),  # it stands for the home folder
        "VLLM_CACHE_ROOT": given or os.path.join(environment.get("XDG_CACHE_HOME") or "~/.cache", "vllm"),
        "TVM_FFI_CACHE_DIR": given or "~/.cache/tvm-ffi",
        "SGLANG_CACHE_DIR": given or "~/.cache/sglang",
    }[variable]
    return os.path.expanduser(folder)


def _jit_cache_folders(top: str) -> list[str]:
    """The folders of `top`-jit-cache, and of its parts for single architectures."""
    folders = (folder for folder in sys.path if os.path.isdir(folder) and os.access(folder, os.R_OK))
    names = {name for folder in folders for name in os.listdir(folder) if name.startswith(f"{top}_jit_cache")}
    specs = (importlib.util.find_spec(name) for name in sorted({f"{top}_jit_cache", *names}) if name.isidentifier())
    return [folder for spec in specs if spec for folder in spec.submodule_search_locations or ()]


def extensions_beside(path: str) -> list[str]:
    """The extension modules with the name of this Python file, as Cython and mypyc leave them."""
    folder, name = os.path.split(path)
    names = os.listdir(folder) if name.endswith(".py") and os.path.isdir(folder) else []
    return sorted(x for x in names if x.endswith(".so") and x.startswith(name.removesuffix("py")))


def modules_in(folder: str) -> list[str]:
    walk = os.walk(folder, followlinks=True)
    return sorted(name.removesuffix(".so") for _, _, names in walk for name in names if name.endswith(".so"))
