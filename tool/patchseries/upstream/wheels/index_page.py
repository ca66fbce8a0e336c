"""One package's page on one index, in the JSON or HTML form of the simple repository API."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pypi_simple
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from patchseries.disk.transaction import read_file
from patchseries.errors import SeriesError
from patchseries.upstream.network.http import Http, NotFound
from patchseries.upstream.network.urls import redacted

DEFAULT_INDEX = pypi_simple.PYPI_SIMPLE_ENDPOINT.rstrip("/")


class Link(NamedTuple):
    """One row of a page: a wheel, and where to get it."""

    filename: str
    place: Path | str
    """A URL, or the path of a wheel on a local index."""
    version: Version
    sha256: str | None
    size: int | None
    yanked: bool


def read_links(http: Http, index_url: str, package: str) -> list[Link] | None:
    """The package's wheels for every platform, in the page's order. None if the index does not have the package."""
    name = canonicalize_name(package)
    url = f"{index_url}/{name}/"
    is_local = url.startswith("file:")
    if not is_local and not url.startswith(("http://", "https://")):
        raise SeriesError(
            "an index must be a folder, or a URL that begins with http://, https:// or file://",
            hint="check --index-url, the pin's index_url, and pip's index-url and extra-index-url",
        )
    try:
        if is_local:
            if (html := read_file(str(_local_path(url) / "index.html"))) is None:
                return None
            page = pypi_simple.ProjectPage.from_html(package, html, base_url=url)
        else:
            response = http.get(url, {"Accept": pypi_simple.ACCEPT_JSON_PREFERRED})
            page = pypi_simple.ProjectPage.from_response(response, package)
    except NotFound:
        return None
    except (ValueError, pypi_simple.UnsupportedRepoVersionError):
        raise SeriesError(
            f"{redacted(url)} is not a package index page", hint="an index URL usually ends in /simple"
        ) from None
    links = []
    for file in page.packages:
        # Installers go by the URL. A link's text is free, and some indexes put a folder or a remark in it.
        for filename in (unquote(file.url.partition("?")[0].rpartition("/")[2]), file.filename):
            if version := _version_of_wheel(filename, name):
                place = _local_path(file.url) if is_local and file.url.startswith("file:") else file.url
                digest = file.digests.get("sha256", "").lower() or None
                links.append(Link(filename, place, version, digest, file.size, file.is_yanked))
                break
    return links


def normalized_index_url(url: str) -> str:
    """The URL without its final slash. As with pip, a folder's path serves too."""
    return Path(url).resolve().as_uri() if os.path.isdir(url) else url.strip().rstrip("/").replace(" ", "%20")


def _version_of_wheel(filename: str, package: str) -> Version | None:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except ValueError:
        return None
    return version if name == package else None


def _local_path(url: str) -> Path:
    return Path(unquote(urlsplit(url).path))
