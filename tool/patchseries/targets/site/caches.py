"""The caches of compiled code that outlive a container, and that can hide a patch."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from patchseries.core.formats.metadata import import_names


class CompileCache(NamedTuple):
    folder: str
    """Where it is by default."""
    variable: str
    """The environment variable that moves it."""
    package: str
    """The top folder of the package that fills it."""
    overlooked_folders: tuple[str, ...] = ()
    """The folders of that package where a change may go unnoticed by the cache."""
    overlooked_endings: tuple[str, ...] = ()

    def overlooks(self, path: str) -> bool:
        """Whether the cache may go on serving old code after this file has changed."""
        top, _, inside = path.partition("/")
        is_overlooked = inside.startswith(self.overlooked_folders) or inside.endswith(self.overlooked_endings)
        return top == self.package and is_overlooked

    def warning(self, fingerprint: str) -> str:
        return (
            f"a mounted {self.folder} may hold code compiled from other files, which would run instead; "
            f"set {self.variable} to a folder named for the fingerprint {fingerprint}, or start with the pyz's `run`"
        )


_KERNEL_SOURCES = (".cu", ".cuh", ".h", ".hpp", ".cc", ".cpp", ".inl", ".jinja")
_CACHES = (
    # ninja compares file times, and a patched file's time is that of the container image's build.
    CompileCache("~/.cache/flashinfer", "FLASHINFER_WORKSPACE_BASE", "flashinfer", ("jit/", "data/"), _KERNEL_SOURCES),
    CompileCache("~/.cache/tvm-ffi", "TVM_FFI_CACHE_DIR", "sglang", (), _KERNEL_SOURCES),
    # The keys of torch.compile's results cover the traced model code, but not the compiler's passes.
    CompileCache("~/.cache/vllm", "VLLM_CACHE_ROOT", "vllm", ("compilation/", "ir/")),
    CompileCache("~/.cache/sglang", "SGLANG_CACHE_DIR", "sglang", ("srt/compilation/",)),
)


def as_in_wheel(package: str, path: str) -> str:
    """The path by which the caches know a file. A pin of FlashInfer's checkout has its kernels at the top."""
    is_kernel = import_names(package)[-1] == "flashinfer" and path.startswith(("include/", "csrc/", "3rdparty/"))
    return f"flashinfer/data/{path}" if is_kernel else path


def caches_at_risk(paths: Collection[str]) -> list[CompileCache]:
    """The caches that may go on serving code compiled from other versions of these files."""
    return [cache for cache in _CACHES if any(map(cache.overlooks, paths))]


def caches_filled_by(paths: Collection[str]) -> list[CompileCache]:
    """Every cache of the packages that hold these files."""
    return [cache for cache in _CACHES if any(path.startswith(f"{cache.package}/") for path in paths)]


def keyed_environment(
    caches: Iterable[CompileCache], fingerprint: str, environment: Mapping[str, str], installed: Collection[str]
) -> dict[str, str]:
    """The variables that give each cache a folder of this fingerprint's, inside the one that it would have used."""
    keyed = {}
    for cache in caches:
        usual = os.path.expanduser(environment.get(cache.variable) or cache.folder)
        if cache.package == "flashinfer":
            # Its variable stands for the home folder, and would move the downloaded kernels, which no patch changes.
            usual = os.path.join(usual, ".cache/flashinfer") if environment.get(cache.variable) else usual
            if "flashinfer-cubin" not in installed:
                keyed["FLASHINFER_CUBIN_DIR"] = environment.get("FLASHINFER_CUBIN_DIR") or f"{usual}/cubins"
        keyed[cache.variable] = os.path.join(usual, f"series-{fingerprint}")
    return keyed
