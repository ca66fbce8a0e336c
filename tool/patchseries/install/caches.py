"""The caches of compiled code that outlive a container, and that can hide a patch."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from patchseries.model.packages.metadata import import_names


class CompileCache(NamedTuple):
    folder: str
    """Where it is by default."""
    variable: str
    """The environment variable that moves it. `guard_program` knows what each one means."""
    package: str
    """The top folder of the package that fills it."""
    overlooked_folders: tuple[str, ...] = ()
    """The folders of that package where a change may go unnoticed by the cache."""
    overlooked_endings: tuple[str, ...] = ()
    overlooked_words: tuple[str, ...] = ()
    """Such parts of a path, wherever they stand."""

    def overlooks(self, path: str) -> bool:
        """Whether the cache may go on serving old code after this file has changed."""
        top, _, inside = path.partition("/")
        is_overlooked = inside.startswith(self.overlooked_folders) or inside.endswith(self.overlooked_endings)
        return top == self.package and (is_overlooked or any(word in inside for word in self.overlooked_words))


KERNEL_SOURCES = (".cu", ".cuh", ".h", ".hpp", ".cc", ".cpp", ".inl", ".jinja")
CACHES = (
    # ninja compares file times, and a patched file's time is that of the container image's build.
    # A kernel in CuTe's Python is keyed by a list of files that need not have all that it imports.
    CompileCache(
        "~/.cache/flashinfer",
        "FLASHINFER_WORKSPACE_BASE",
        "flashinfer",
        ("jit/", "data/"),
        KERNEL_SOURCES,
        ("cute", "kernels/"),
    ),
    CompileCache("~/.cache/tvm-ffi", "TVM_FFI_CACHE_DIR", "sglang", (), KERNEL_SOURCES),
    # The keys of torch.compile's results cover the traced model code, but not the compiler's passes.
    CompileCache("~/.cache/vllm", "VLLM_CACHE_ROOT", "vllm", ("compilation/", "ir/")),
    CompileCache("~/.cache/sglang", "SGLANG_CACHE_DIR", "sglang", ("srt/compilation/",)),
)
PACKAGES_WITH_CACHES = frozenset(cache.package for cache in CACHES)


def as_in_wheel(package: str, path: str) -> str:
    """The path by which the caches know a file. A pin of FlashInfer's checkout has its kernels at the top."""
    is_kernel = import_names(package)[-1] == "flashinfer" and path.startswith(("include/", "csrc/", "3rdparty/"))
    return f"flashinfer/data/{path}" if is_kernel else path


def caches_at_risk(paths: Collection[str]) -> list[CompileCache]:
    """The caches that may go on serving code compiled from other versions of these files."""
    return [cache for cache in CACHES if any(map(cache.overlooks, paths))]
