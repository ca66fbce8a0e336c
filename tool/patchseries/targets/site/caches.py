"""The caches of compiled code that outlive a container, and that can hide a patch."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple


class Cache(NamedTuple):
    folder: str
    """Where it is by default."""
    variable: str
    """The environment variable that moves it."""
    package: str
    """The top folder of the package that fills it."""
    overlooked: str
    """A pattern for the paths in that package whose change the cache may not notice."""

    def warning(self, fingerprint: str) -> str:
        return (
            f"a mounted {self.folder} may hold code compiled from other files, which would run instead; "
            f"set {self.variable} to a folder named for the fingerprint {fingerprint}, or start with the pyz's `run`"
        )


_CACHES = (
    # ninja compares file times, and a patched file's time is that of the container image's build.
    Cache("~/.cache/flashinfer", "FLASHINFER_WORKSPACE_BASE", "flashinfer", r"jit/|data/|.*\.(?!pyi?$)\w+$"),
    Cache("~/.cache/tvm-ffi", "TVM_FFI_CACHE_DIR", "sglang", r".*\.(cuh?|h|hpp|cc|cpp|inl)$"),
    # The keys of torch.compile's results cover the traced model code, but not the compiler's passes.
    Cache("~/.cache/vllm", "VLLM_CACHE_ROOT", "vllm", r"compilation/|ir/"),
    Cache("~/.cache/sglang", "SGLANG_CACHE_DIR", "sglang", r"srt/compilation/"),
)


def caches_at_risk(paths: Collection[str]) -> list[Cache]:
    """The caches that may go on serving code compiled from other versions of these files."""
    return [
        cache for cache in _CACHES if any(re.match(f"{cache.package}/(?:{cache.overlooked})", path) for path in paths)
    ]


def caches_filled_by(paths: Collection[str]) -> list[Cache]:
    """Every cache of the packages that hold these files."""
    return [cache for cache in _CACHES if any(path.startswith(f"{cache.package}/") for path in paths)]


def keyed_environment(
    caches: Iterable[Cache], fingerprint: str, environment: Mapping[str, str], installed: Collection[str]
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
