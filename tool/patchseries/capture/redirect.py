"""Point the paths in a script, its arguments and its environment at the scratch site."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path

from patchseries.model.patch.values import to_text

_PART = r"""(?:[^\s'"`:;,()=|<>&/\\]|\$\([^()]*\))+"""
ABSOLUTE_PATH = re.compile(rf"(?<![\w/.)}}$*\]])(?:\$\w+|\$?\{{[\w.]+\}}|~)?(?:/{_PART})+")
_JOINED = re.compile(r"""(\+\s*=?\s*f?["']|(\$\w+|[})])")\Z""")
_IN_PIECES = re.compile(r"""(["'])(/[^"'\n]*)\1(\)?)((?:\s*[/,]\s*["'][\w.]+["'])*\s*[/,]\s*["']\w+-packages["'])""")
_FORMAT_FIELD = re.compile(r"%[sd]")
_HOLDS_DATA = re.compile(r"^/(tmp|var|etc|run|dev)/|/\.")
_SITE_NAMES = ("site-packages", "dist-packages")
PLACEHOLDER = "{site}"


def is_package(folder: Path, tops: set[str]) -> bool:
    """Whether `folder` is a copy of one of the packages whose top folders are `tops`."""
    try:
        return folder.name in tops and (folder / "__init__.py").is_file()
    except OSError:
        return False


def _as_one_literal(found: re.Match[str]) -> str:
    """Join a path written in pieces, as in `Path("/usr/lib") / "python3" / "dist-packages"` or a call of `join`."""
    quote, start, bracket, pieces = found.groups()
    return quote + "/".join([start, *re.findall(r"[\w.-]+", pieces)]) + quote + bracket


class Redirector:
    """Rewrites the paths that lead to the packages, and remembers enough to undo that."""

    def __init__(self, site: Path, tops: set[str]) -> None:
        """`site` must be named `python`, so that its parent can pass for a checkout of that layout."""
        self.site, self.tops = site, tops
        self.scratch = site.parent.parent
        """The one folder in which the script may write."""
        self.mapped: dict[str, Path] = {}
        """For each path that --map names, the copy that takes its place."""
        self._originals: set[str] = set()
        self._spellings: dict[str, set[str]] = {}
        self._as_written: dict[str, str] = {}
        """Each rewritten file's own text, since a script may copy such a file into the packages."""

    def rewrite(self, text: str) -> str:
        """A script's text, with each absolute path in it redirected."""

        def redirected(found: re.Match[str]) -> str:
            is_tail = _JOINED.search(text, max(found.start() - 40, 0), found.start())
            return found[0] if is_tail else self._recorded(found[0], text)

        written, text = text, _IN_PIECES.sub(_as_one_literal, text)
        rewritten = ABSOLUTE_PATH.sub(redirected, text)
        self._as_written[rewritten] = written
        return rewritten

    def rewrite_value(self, value: str, script: str) -> str:
        """An argument or a variable, which may be one whole path with spaces in it."""
        value = value.replace(PLACEHOLDER, str(self.site))
        is_one_path = value.startswith("/") and ":" not in value and Path(value[:255]).exists()
        if is_one_path:
            return self._path(value, script)
        return ABSOLUTE_PATH.sub(lambda found: self._recorded(found[0], script), value)

    def restore(self, text: str) -> str | None:
        """Undo the rewriting in text that the script wrote into a file; None if that is not certain."""

        def original(found: re.Match[str]) -> str:
            spellings = self._spellings.get(found[0], ())
            return next(iter(spellings)) if len(spellings) == 1 else found[0]

        if text in self._as_written:
            return self._as_written[text]
        text = ABSOLUTE_PATH.sub(original, text)
        if len(self._originals) == 1:
            text = text.replace(str(self.site), next(iter(self._originals)))
        return None if str(self.scratch) in text else text

    def _recorded(self, path: str, script: str) -> str:
        """The redirected path, which is also noted for `restore`."""
        redirected = self._path(path, script)
        # A `%` format must still use up the arguments that filled the part which was cut.
        cut = len(_FORMAT_FIELD.findall(path)) - len(_FORMAT_FIELD.findall(redirected))
        redirected = "%.0s" * cut + redirected
        self._spellings.setdefault(redirected, set()).add(path)
        return redirected

    def _path(self, path: str, script: str) -> str:
        """Where the script must look instead of at `path`."""
        if path.startswith(str(self.scratch)):
            return path
        for mount in sorted(self.mapped, key=len, reverse=True):
            if re.match(rf"{re.escape(mount)}(/|}}|$)", path):
                return f"{self.mapped[mount]}{path.removeprefix(mount)}"
        redirected = self._package_path(path, script)
        return self._temporary_path(path) if redirected == path else redirected

    def _temporary_path(self, path: str) -> str:
        """A file that the script makes in /tmp goes into the scratch folder, unless it may be text to search for."""
        top = "/".join(path.split("/")[:3])
        if not path.startswith("/tmp/") or os.path.lexists(top) or top in self._temporary_paths_in_source:
            return path
        return f"{self.scratch}{path}"

    @cached_property
    def _temporary_paths_in_source(self) -> str:
        files = (path for path in self.site.rglob("*") if path.is_file())
        return "\n".join(to_text(x) for file in files for x in re.findall(rb"/tmp/.*", file.read_bytes()))

    def _package_path(self, path: str, script: str) -> str:
        """The path in the scratch site, if `path` leads to site-packages, a checkout or a package."""
        parts = path.split("/")
        for end, part in reversed(list(enumerate(parts))):
            if part.rstrip("}") in _SITE_NAMES:
                closing = part[len(part.rstrip("}")) :]
                return self._into_site([*parts[:end], part.rstrip("}")], parts[end + 1 :], closing)
        for start, part in reversed(list(enumerate(parts))):
            following = parts[start + 1].rstrip("}") if parts[start + 1 :] else ""
            if part not in self.tops or parts[0] or start < 2:
                continue
            if is_package(Path("/".join(parts[: start + 1])), self.tops) or (
                following and (self.site / part / following).exists()
            ):
                return self._into_site(parts[:start], parts[start:])
            if following == "python":
                return self._into_site(parts[: start + 2], parts[start + 2 :])
            if not following and not Path(path).exists() and not _HOLDS_DATA.search(path):
                return self._checkout_or_package(parts[:start], part, script)
        if not parts[0] and any(is_package(Path(path, top), self.tops) for top in self.tops):
            return self._into_site(parts, [])
        return path

    def _checkout_or_package(self, above: list[str], top: str, script: str) -> str:
        """`/opt/vllm` may be either; the relative paths in the script tell which."""
        if above[-1] in (top, "python"):
            return self._into_site(above, [top])
        if re.search(rf"""\bpython(/|["'] *[,/] *["']){top}\b""", script):
            return str(self.site.parent)
        if re.search(rf"""(["' ]|[}}A-Z]/|["']/){top}(/\w|["'] *[,/])""", script):
            return self._into_site([*above, top], [])
        return self._into_site(above, [top])

    def _into_site(self, root: list[str], rest: list[str], closing: str = "") -> str:
        self._originals.add("/".join(root))
        return "/".join([f"{self.site}{closing}", *rest])
