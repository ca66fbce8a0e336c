"""Where an editable install (`pip install -e`) keeps its code. Its hooks are read as text, and never run."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from patchseries.model.packages.metadata import record_paths
from patchseries.model.patch.values import to_text

_FINDER = re.compile(r"[^/]*_finder\.py|_+editable[^/]*\.py")
_SETUPTOOLS_MAPPING = re.compile(r"^MAPPING\b[^=\n]*= *(\{.*?\})\s*$", re.MULTILINE | re.DOTALL)
_EDITABLES_MAPPING = re.compile(r"\.map_module(\(.*\))\s*$", re.MULTILINE)


class EditableInstall(NamedTuple):
    """A path here is absolute, or else relative to the site folder."""

    modules: dict[str, str]
    """From an import finder: each top-level import name, and its folder (or its file, less the `.py`)."""
    search_path: list[str]
    """From .pth files: the folders that are added to `sys.path`."""
    project: str | None
    """From direct_url.json: the folder that was given to `pip install -e`."""

    @property
    def roots(self) -> list[str]:
        """The folders that may stand in for site-packages, the surest first."""
        mapped = [posixpath.dirname(path) for name, path in self.modules.items() if posixpath.basename(path) == name]
        return list(dict.fromkeys([*mapped, *self.search_path, *filter(None, [self.project])]))

    def hides(self, path: str) -> bool:
        """Whether Python would never load this file from the checkout, though it would from site-packages."""
        top = path.partition("/")[0]
        is_unmapped = bool(self.modules) and not self.search_path and top.removesuffix(".py") not in self.modules
        return top.endswith(".pth") or (path.endswith(".py") and is_unmapped)


def is_import_hook(name: str) -> bool:
    """Whether a file of this name, directly in a site folder, may point Python at code elsewhere."""
    return "/" not in name and (name.endswith(".pth") or bool(_FINDER.fullmatch(name)))


def read_editable(info_name: str, read: Callable[[str], bytes | None]) -> EditableInstall | None:
    """Where a distribution's hooks point, or None if it has none.

    `info_name` is the name of its .dist-info folder. `read` gives the content of a path that is relative to the site
    folder, or None if there is no such file. An ordinary install may ship a .pth file too; it has no `project`.
    """
    record = read(f"{info_name}/RECORD") or b""
    modules: dict[str, str] = {}
    search_path: list[str] = []
    if b".pth" in record or b"_finder.py" in record:  # most RECORDs are long, and need not be parsed
        for name in filter(is_import_hook, record_paths(record)):
            text = to_text(read(name) or b"").removeprefix("\ufeff")
            if name.endswith(".pth"):
                lines = (line.strip() for line in text.splitlines())
                search_path += [line for line in lines if line and not line.startswith(("#", "import ", "import\t"))]
            else:
                modules |= _mapped_modules(text)
    project = _project(read(f"{info_name}/direct_url.json"))
    return EditableInstall(modules, search_path, project) if modules or search_path or project else None


def _mapped_modules(finder: str) -> dict[str, str]:
    """Reads the finders of setuptools, and of the `editables` library that hatch and PDM use."""
    from ast import literal_eval

    try:
        mapping = dict(map(literal_eval, _EDITABLES_MAPPING.findall(finder)))
        for literal in _SETUPTOOLS_MAPPING.findall(finder):
            mapping.update(literal_eval(literal))
        paths = {name: path.removesuffix("/__init__.py").removesuffix(".py") for name, path in mapping.items()}
        return {name: path.rstrip("/") for name, path in paths.items() if name.isidentifier()}
    except (ValueError, SyntaxError, TypeError, AttributeError):
        return {}


def _project(direct_url: bytes | None) -> str | None:
    if not direct_url or b"editable" not in direct_url:
        return None
    from urllib.parse import unquote, urlsplit

    try:
        origin = json.loads(direct_url)
        folder = posixpath.join(unquote(urlsplit(origin["url"]).path), origin.get("subdirectory", ""))
        return posixpath.normpath(folder) if origin["dir_info"]["editable"] else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
