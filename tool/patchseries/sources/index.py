"""Find releases and their wheels on a package index."""

from __future__ import annotations

import os
from typing import NamedTuple

import pypi_simple
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from patchseries.errors import SeriesError
from patchseries.outside.http import Http, NotFound
from patchseries.outside.urls import redacted

_URL_VARIABLES = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")


class Link(NamedTuple):
    filename: str
    url: str
    version: Version
    sha256: str | None
    size: int | None
    yanked: bool


class Index:
    def __init__(self, http: Http, url: str | None) -> None:
        self._http = http
        self._url = url or next(filter(None, map(os.environ.get, _URL_VARIABLES)), pypi_simple.PYPI_SIMPLE_ENDPOINT)
        self._links: dict[str, list[Link]] = {}
        if not self._url.startswith(("http://", "https://")):
            raise SeriesError("the index URL must begin with http:// or https://", hint="pass --index-url URL")

    def links(self, package: str) -> list[Link]:
        """Every wheel of the package, for every platform."""
        if package not in self._links:
            self._links[package] = sorted(self._read_page(package), key=lambda link: link.filename)
        return self._links[package]

    def final_releases(self, package: str) -> list[Version]:
        return sorted({x.version for x in self.links(package) if not x.yanked and not x.version.is_prerelease})

    def release(self, package: str, wanted: SpecifierSet) -> list[Link]:
        """The wheels of the release that `==` names, else of the newest final one that fits."""
        links = self.links(package)
        exact = any(part.operator in ("==", "===") and "*" not in part.version for part in wanted)
        versions = {link.version for link in links} if exact else self.final_releases(package)
        fitting = [version for version in versions if wanted.contains(version, prereleases=True)]
        if not fitting:
            newest = ", ".join(map(str, self.final_releases(package)[-6:])) or "none"
            raise SeriesError(
                f"the index has no release of {package}{wanted} with a wheel",
                hint=f"its newest final releases with wheels: {newest}",
            )
        # `==1.0` also admits 1.0+cu130, but the plain release is the one that was named.
        version = max(fitting, key=lambda version: (Version(version.public), not version.local, version))
        links = [link for link in links if link.version == version]
        return [link for link in links if not link.yanked] or links

    def _read_page(self, package: str) -> list[Link]:
        url = f"{self._url.rstrip('/')}/{canonicalize_name(package)}/"
        try:
            response = self._http.get(url, {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED})
            page = pypi_simple.ProjectPage.from_response(response, package)
        except NotFound:
            raise SeriesError(
                f"the index at {redacted(self._url)} has no package named {package}",
                hint="check the spelling, or pass --index-url",
            ) from None
        except (ValueError, pypi_simple.UnsupportedRepoVersionError):
            raise SeriesError(
                f"{redacted(url)} is not a package index page", hint="an index URL usually ends in /simple"
            ) from None
        links = []
        for file in page.packages:
            try:
                version = parse_wheel_filename(file.filename)[1]
            except (InvalidWheelFilename, ValueError):
                continue
            links.append(Link(file.filename, file.url, version, file.digests.get("sha256"), file.size, file.is_yanked))
        return links
