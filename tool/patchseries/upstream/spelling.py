"""How a source is spelled, in `pin add`, in `--to` and in a pin."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from patchseries.errors import SeriesError
from patchseries.upstream.network.urls import redacted

_SPELLINGS = (
    "spell it NAME, NAME==VERSION or 'NAME @ URL', where URL is a wheel's, file:PATH, git+URL@REV, "
    "docker://REF or docker-archive:FILE"
)
_KINDS = {"http": "wheel", "https": "wheel", "docker": "container", "docker-archive": "container", "file": "folder"}

_OPTIONS = {
    "wheel": ("sha256",),
    "git": ("subdirectory",),
    "folder": ("path", "top"),
    "container": ("path", "top", "image", "digest"),
}


class Source(NamedTuple):
    """A parsed NAME, NAME==VERSION or NAME @ URL#OPTIONS."""

    name: str
    specifier: str
    url: str
    """Without its fragment; empty for a release on an index."""
    options: dict[str, str]
    """The fragment, such as subdirectory=python."""

    @property
    def kind(self) -> str:
        """One of release, wheel, git, folder and container; empty for a URL of no known kind."""
        if not self.url:
            return "release"
        scheme = self.url.partition(":")[0]
        if scheme == "file" and self.url.endswith(".whl"):
            return "wheel"
        return "git" if scheme.startswith("git+") else _KINDS.get(scheme, "")

    def local_path(self, base: Path) -> Path:
        """The existing file or folder that the URL names. A relative path starts at `base`."""
        path = unquote(re.sub(r"^[\w+-]+:(//(localhost)?(?=/))?", "", self.url))
        path_from_base = (base / os.path.expanduser(path)).resolve()
        if not path_from_base.exists():
            raise SeriesError(f"{path_from_base} does not exist", hint=f"check the path in `{self}`", code="not-found")
        return path_from_base

    def relative_to(self, root: Path, base: Path) -> Source:
        """The same source, with its path relative to the repository `root` if it lies inside, and else absolute."""
        path, scheme = self.local_path(base), self.url.partition(":")[0]
        if path.is_relative_to(root):
            return self._replace(url=f"{scheme}:{quote(str(path.relative_to(root)), errors='surrogateescape')}")
        return self._replace(url=path.as_uri() if scheme == "file" else f"{scheme}:{path.as_uri()[len('file://') :]}")

    def __str__(self) -> str:
        fragment = "&".join(f"{key}={quote(value, safe='/:')}" for key, value in self.options.items())
        return f"{self.name} @ {self.url}{fragment and '#'}{fragment}" if self.url else self.name + self.specifier


def parse_source(text: str) -> Source:
    from packaging.requirements import InvalidRequirement, Requirement

    name, at, url = text.strip().partition("@")
    invalid = SeriesError(f"`{redacted(text)}` is not a source", hint=_SPELLINGS, code="bad-source")
    try:
        # PEP 508 has no room for a space in a URL, but people's folders do.
        requirement = Requirement(f"{name} @ {url.strip().replace(' ', '%20')}" if at else name)
    except InvalidRequirement:
        raise invalid from None
    url, _, fragment = (requirement.url or "").partition("#")
    if url and not re.match(r"[\w+-]+:", url):
        url = f"file:{url}"
    source = Source(requirement.name, str(requirement.specifier), url, dict(parse_qsl(fragment)))
    if unknown := source.options.keys() - _OPTIONS.get(source.kind, ()) - {"egg"}:
        known = ", ".join(f"#{key}=" for key in _OPTIONS.get(source.kind, ()))
        raise SeriesError(
            f"#{min(unknown)}= means nothing for this source",
            hint=f"it takes {known or 'no options'}",
            code="bad-source",
        )
    if source.kind == "container" and re.match(r"docker://[^/]*@(?!sha256:)", url):
        raise SeriesError(
            "a container image's reference cannot hold credentials",
            hint="run `docker login` instead",
            code="bad-source",
        )
    if not source.kind or requirement.marker or (not url and name.endswith(".whl")):
        raise invalid
    return source
