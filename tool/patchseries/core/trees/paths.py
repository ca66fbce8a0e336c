"""Which paths may be in a tree, and which of them count as source."""

from __future__ import annotations

import re

from patchseries.errors import SeriesError

_COMPILED = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib|exe|a|o|lib|cubin|fatbin|hsaco|co|py[co])$")
_BACKUP = re.compile(r"(\.(orig|rej|bak|sw[a-p])|~)$|^(\.#.*|#.*#|\._.*|\.DS_Store|4913|\.series-new-.*)$")
_NOT_PLAIN = re.compile(r"\x00|/(|\.|\.\.|\.[gG][iI][tT])/")
_LARGEST_SCRIPT = 1 << 20
_LITTER_FOLDERS = frozenset(
    (
        *("__pycache__", ".git", ".pc", ".idea", ".vscode", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
        *(".ipynb_checkpoints", "__MACOSX", ".AppleDouble"),
    )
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


def is_backup(path: str) -> bool:
    """Whether editors, patch tools or a desktop leave such a file beside the user's own."""
    *folders, name = path.split("/")
    return bool(_BACKUP.search(name)) or not _LITTER_FOLDERS.isdisjoint(folders)


def is_litter(path: str) -> bool:
    """Whether a file of this name in a source tree is a backup or the output of a build."""
    return is_backup(path) or bool(_COMPILED.search(path.rpartition("/")[2]))


def is_metadata(path: str) -> bool:
    return path.partition("/")[0].endswith((".dist-info", ".egg-info"))


def parents(path: str) -> list[str]:
    """The folders above `path`, innermost first."""
    folders = []
    while path := path.rpartition("/")[0]:
        folders.append(path)
    return folders
