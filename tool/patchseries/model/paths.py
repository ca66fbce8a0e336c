"""Which paths may be in a tree, and which of them count as source."""

from __future__ import annotations

import re

from patchseries.errors import SeriesError

_COMPILED = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|exe|a|o|lib|cubin|fatbin|hsaco|co|py[co])$")
_LITTER = re.compile(r"(\.(orig|rej|bak|sw[a-p])|~)$|^(\.#.*|#.*#|\.DS_Store|4913)$")
_SIDE_FILE = re.compile(r"(^|/)(\._[^/]*$|\.series-new-|(\.ipynb_checkpoints|__MACOSX|\.AppleDouble)/)")
_NOT_PLAIN = re.compile(r"\x00|/(|\.|\.\.|\.[gG][iI][tT])/")
_LARGEST_SCRIPT = 1 << 20
_LITTER_FOLDERS = frozenset(
    ("__pycache__", ".git", ".pc", ".idea", ".vscode", ".mypy_cache", ".pytest_cache", ".ruff_cache")
)


def checked_path(path: str, where: str) -> str:
    """Return `path` if it is relative, normal and stays inside its tree."""
    if _NOT_PLAIN.search(f"/{path}/"):
        raise SeriesError(
            f"{where}: the path {path} leaves the tree or is not plain",
            hint="a path must be relative, with no `..`, `.`, `.git` or empty part",
        )
    return path


def is_source(path: str, size: int) -> bool:
    """Judged by name and size, so that a binary need not be downloaded to be left out."""
    name = path.rpartition("/")[2]
    return not _COMPILED.search(name) and ("." in name or size < _LARGEST_SCRIPT)


def is_litter(path: str) -> bool:
    """Whether editors, patch tools or a build leave such a file behind.

    This and `is_source` decide what a pin's `tree` digest covers, so neither may change.
    """
    *folders, name = path.split("/")
    return bool(_LITTER.search(name) or _COMPILED.search(name)) or not _LITTER_FOLDERS.isdisjoint(folders)


def is_stray(path: str) -> bool:
    """Whether a new file of this name stays out of patches: litter, a macOS side file or a notebook checkpoint."""
    return is_litter(path) or bool(_SIDE_FILE.search(path))


def is_compiled_library(path: str) -> bool:
    """Whether a stray file is one that its maker may have meant to ship, such as a `.so` or a `.cubin`."""
    return bool(_COMPILED.search(path)) and not path.endswith((".pyc", ".pyo")) and not _SIDE_FILE.search(path)


def is_backup(path: str) -> bool:
    """As `is_stray`, for series/ and patches/, where nothing is built: `sm90.a` is a name like any other."""
    return is_stray(path) and not _COMPILED.search(path)


def is_metadata(path: str) -> bool:
    return path.partition("/")[0].endswith((".dist-info", ".egg-info"))


def parents(path: str) -> list[str]:
    """The folders above `path`, innermost first."""
    folders = []
    while path := path.rpartition("/")[0]:
        folders.append(path)
    return folders
