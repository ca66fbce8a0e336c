"""The guard that `series` leaves beside a patched package. It acts just before that package is imported.

It moves the compile caches that could hide a patch, and stops the import where the patched code would not be what
runs. A copy of this file runs without the tool, so it imports the standard library alone.
"""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    from importlib.metadata import Distribution

PREFIX = "00-series-guard-"
"""Python reads .pth files in the order of their names, and another of them may import the package."""
CALL_MARK = "  # added by series"


class Guard(NamedTuple):
    """What to do for one package. Only an overlay or a diff, which cannot look at the install, has an `image`."""

    package: str
    modules: list[str]
    """The top-level modules whose import sets it off."""
    caches: list[str]
    """The variable of each compile cache at risk."""
    key: str
    """A digest of the patched files."""
    bypassed_by: tuple[tuple[str, list[str]], ...] = ()
    """Each patch that prebuilt modules may bypass, with the globs of their names."""
    sources: tuple[str, ...] = ()
    """The patched Python files."""
    checkout: str = ""
    """The folder that holds the package, if it is not the guard's."""
    image: str = ""
    version: str = ""
    """The pinned release, less its local label; empty for a pin of a commit."""
    overwritten: tuple[tuple[str, str | None, str | None], ...] = ()
    """Each file of an overlay, with its pinned digest and its own."""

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
        root, stem = self.checkout or os.path.dirname(os.path.abspath(__file__)), __file__.removesuffix(".py")
        if self.checkout and self._other_copy(root):  # pip leaves this guard when it replaces an editable install
            return None
        if self.image and not os.environ.get("SERIES_ALLOW_DRIFT") and (cause := self._other_install(root)):
            return (
                f"the series {self.image} does not fit this {self.package}: {cause}\n"
                f"hint: export it for this install; or reinstall {self.package} and delete {stem}.*; "
                "or set SERIES_ALLOW_DRIFT=1 to run it unchecked"
            )
        if not os.environ.get("SERIES_ALLOW_PREBUILT") and (cause := next(self._bypasses(root), None)):
            return (
                f"the patches to {self.package} would not take effect: {cause}\n"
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
        return self._other_copy(root) or (next(self._overlay_faults(root, install), None) if self.overwritten else None)

    def _other_copy(self, root: str) -> str | None:
        own = [top for top in self.modules if top in self.package.replace("-", "_")]  # not a checkout's `tests`
        for spec in filter(None, map(PathFinder.find_spec, own)):
            folder = os.path.dirname((spec.origin or "").removesuffix("/__init__.py"))
            if folder and os.path.realpath(folder) != os.path.realpath(root):
                return f"Python imports {spec.name} from {folder}, and the patched files are in {root}"
        return None

    def _overlay_faults(self, root: str, install: Distribution) -> Iterator[str]:
        """What went wrong where the overlay was laid on other files than the pinned ones."""
        import json
        from base64 import urlsafe_b64decode
        from pathlib import Path

        digests = {path: (pinned, own) for path, pinned, own in self.overwritten}
        receipt = install.read_text("series-receipt.json")
        record = "" if receipt else install.read_text("RECORD") or ""  # `apply` rewrites it
        for path, encoded in re.findall(r"(?m)^(.+),sha256=([\w-]{43}),", record):
            if path in digests and urlsafe_b64decode(f"{encoded}=").hex() != digests[path][0]:
                yield f"its {path} was not the pinned file, and the overlay took back the difference"
        listings = (json.loads(x.read_bytes()) for x in sorted(Path(root).glob(f"{PREFIX}*.json")))
        others = [x for x in listings if x["package"] == self.package] + ([json.loads(receipt)] if receipt else [])
        for other in others:
            is_revision = other["image"] == self.image and "above" not in other
            for path, row in other["files"].items():
                if is_revision and path not in digests and _digest_at(root, path) == row["after"]:
                    yield f"{path} is still as another revision of the series left it"
                is_clash = not is_revision and path in digests and row["after"] not in digests[path]
                if is_clash and _digest_at(root, path) == digests[path][1]:
                    yield f"the overlay took back what the series {other['image']} did to {path}"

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


def less_call(source: bytes) -> bytes:
    """An `__init__.py` less the line that calls its guards, which is neither an edit nor drift."""
    mark = CALL_MARK.encode()
    return re.sub(rb'\[__import__\("runpy"\).*%s\n' % mark, b"", source) if mark in source else source


def _digest_at(root: str, path: str) -> str | None:
    from hashlib import sha256

    if not os.path.isfile(full := os.path.join(root, path)):
        return None
    with open(full, "rb") as stream:
        return sha256(less_call(stream.read())).hexdigest()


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
