"""Which indexes are asked for a package, in what order, and which release of it a specifier means."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from patchseries.errors import SeriesError, abridged
from patchseries.model.packages.platforms import wheel_tags, wheels_for_platform
from patchseries.model.pins import Pin, Wheel
from patchseries.reporter import Reporter
from patchseries.upstream.network.http import Http
from patchseries.upstream.network.urls import redacted
from patchseries.upstream.wheels.artifact import TAMPER_HINT, WAYS_TO_A_LOST_WHEEL, WheelGone
from patchseries.upstream.wheels.index_page import DEFAULT_INDEX, Link, normalized_index_url, read_links


class Release(NamedTuple):
    version: Version
    links: list[Link]
    """An index may list one file name more than once."""
    index_url: str | None
    """The index that a pin of it records. None if it came from the user's settings."""


class Indexes:
    """The index that `--index-url` names, those that pins record, and those of the user's settings."""

    def __init__(self, http: Http, reporter: Reporter, named_url: str | None) -> None:
        self._http, self._reporter = http, reporter
        self._named = normalized_index_url(named_url) if named_url else None
        main = http.settings.main_index
        self._main = normalized_index_url(main) if main else DEFAULT_INDEX
        self._extras = list(map(normalized_index_url, http.settings.extra_indexes))
        self._pages: dict[tuple[str, str], list[Link] | SeriesError | None] = {}
        self._page_locks: dict[tuple[str, str], threading.Lock] = {}

    def final_releases(self, pin: Pin) -> list[Version]:
        urls = [url for group in self._search_order(pin.index_url) for url in group]
        self._require_package(pin.package, urls)
        releases = self._releases(pin.package, urls, pin.platform).items()
        return sorted(x for x, links in releases if not x.is_prerelease and not all(link.yanked for link in links))

    def release(self, package: str, wanted: SpecifierSet, recorded: str | None, platform: str | None) -> Release:
        """The newest release that fits `wanted`. `recorded` is the index of the pin that is being moved."""
        groups = self._search_order(recorded)
        for group in groups:
            releases = self._releases(package, group, platform)
            if version := _newest_that_fits(releases, wanted):
                if group is not groups[0] and (self._named or not wanted):
                    self._reporter.warn(
                        f"{redacted(groups[0][0])} has no {package}{wanted}, so {version} comes from your other indexes"
                    )
                is_recorded = group is groups[0] and (self._named or recorded) and group != [DEFAULT_INDEX]
                links = [link for link in releases[version] if not link.yanked] or releases[version]
                return Release(version, links, redacted(group[0]) if is_recorded else None)
        urls = [url for group in groups for url in group]
        self._require_package(package, urls)
        releases = self._releases(package, urls, None)
        if version := _newest_that_fits(releases, wanted):
            raise SeriesError(
                f"{package} {version} has no wheel for {platform}",
                details=abridged(sorted({wheel_tags(link.filename) for link in releases[version]})),
                hint="choose one of these with --platform",
                code="no-such-platform",
            )
        offered = sorted(x for x, links in releases.items() if not all(link.yanked for link in links))
        newest = [version for version in offered if not version.is_prerelease][-6:]
        newest += [version for version in offered[-1:] if version.is_prerelease]
        error = SeriesError(
            f"the index has no release of {package}{wanted} with a wheel",
            details=[f"looked in {redacted(url)}" for url in urls],
            hint=f"its newest releases with wheels: {', '.join(map(str, newest)) or 'none'}",
            code="no-such-release",
        )
        if wanted.prereleases:
            error.hints.append("a nightly needs its own --index-url, and is purged from there when it grows old")
        raise error

    def locate(self, pin: Pin, wheel: Wheel) -> Link:
        """A pinned wheel, on the first index that has it. Whichever that is, the pin's digests fix the content."""
        recorded = pin.index_url and normalized_index_url(pin.index_url)
        urls = list(dict.fromkeys(filter(None, [self._named, recorded, self._main, *self._extras])))
        failures: dict[str, SeriesError] = {}
        other_builds: list[Link] = []
        is_mirrored = False
        for url in urls:
            if is_mirrored and url == DEFAULT_INDEX:
                continue  # a mirror that holds only some platforms' wheels may be all that can be reached
            page = self._page(url, pin.package)
            if isinstance(page, SeriesError):
                failures[url] = page
                continue
            is_mirrored = is_mirrored or any(str(link.version) == pin.version for link in page or ())
            same_name = [link for link in page or () if link.filename == wheel.filename]
            for digest in (wheel.sha256, None):
                if found := [link for link in same_name if link.sha256 == digest]:
                    return found[-1]
            other_builds += same_name
        if failure := failures.get(recorded or urls[0]):
            error = SeriesError(failure.message, code=failure.code)
            error.hints = [*failure.hints, *(WAYS_TO_A_LOST_WHEEL if recorded else ())]
            raise error
        if other_builds:
            raise SeriesError(
                f"the index's {wheel.filename} does not match the pin's sha256 digest",
                details=[f"expected {wheel.sha256}", *(f"found    {link.sha256}" for link in other_builds)],
                hint=TAMPER_HINT,
                code="digest-mismatch",
            )
        asked = [url for url in urls if (url, pin.package) in self._pages]
        looked = [failures[url].message if url in failures else f"looked in {redacted(url)}" for url in asked]
        raise WheelGone(f"the index has no {wheel.filename}", looked)

    def _search_order(self, recorded: str | None) -> list[list[str]]:
        """Groups of indexes. The first group that has a fitting release decides, and within it the newest wins.

        A named or recorded index stands alone, since a nightly would lose to any final release on another.
        """
        if self._named:
            return [[self._named], self._extras]
        configured = [self._main, *self._extras]
        return [[normalized_index_url(recorded)], configured] if recorded else [configured]

    def _releases(self, package: str, urls: Iterable[str], platform: str | None) -> dict[Version, list[Link]]:
        """Each release's wheels, all from the first index that has any."""
        releases: dict[Version, list[Link]] = {}
        for url in urls:
            own: dict[Version, list[Link]] = {}
            for link in self._links(url, package) or ():
                own.setdefault(link.version, []).append(link)
            for version, links in own.items():
                names = [link.filename for link in links]
                if fitting := set(wheels_for_platform(platform, names) if platform else names):
                    releases.setdefault(version, [link for link in links if link.filename in fitting])
        return releases

    def _require_package(self, package: str, urls: list[str]) -> None:
        if all(self._links(url, package) is None for url in urls):
            raise SeriesError(
                f"the index at {redacted(urls[0])} has no package named {package}",
                details=[f"also looked in {redacted(url)}" for url in urls[1:]],
                hint="check the spelling, or pass --index-url",
                code="no-such-package",
            )

    def _links(self, url: str, package: str) -> list[Link] | None:
        """The package's wheels on one index. As with pip, an extra index that cannot be read gets only a warning."""
        page = self._page(url, package)
        if not isinstance(page, SeriesError):
            return page
        if url not in self._extras or url in (self._named, self._main):
            raise page
        self._reporter.warn(f"an extra index was left out: {page.message}")
        self._pages[url, package] = None
        return None

    def _page(self, url: str, package: str) -> list[Link] | SeriesError | None:
        """The package's page on one index, or the error of reading it. Either is remembered."""
        with self._page_locks.setdefault((url, package), threading.Lock()):
            if (url, package) not in self._pages:
                try:
                    self._pages[url, package] = read_links(self._http, url, package)
                except SeriesError as error:
                    self._pages[url, package] = error
            return self._pages[url, package]


def _newest_that_fits(releases: dict[Version, list[Link]], wanted: SpecifierSet) -> Version | None:
    """The version to pin. A pre-release counts if `wanted` names one or nothing else fits; a yanked one needs `==`."""
    is_exact = any(part.operator in ("==", "===") and "*" not in part.version for part in wanted)
    fitting = [
        version
        for version, links in releases.items()
        if wanted.contains(version, prereleases=True) and (is_exact or not all(link.yanked for link in links))
    ]
    if not wanted.prereleases:
        fitting = [version for version in fitting if not version.is_prerelease] or fitting
    # `==1.0` also admits 1.0+cu130, but the plain release is the one that was named.
    return max(fitting, key=lambda version: (Version(version.public), not version.local, version), default=None)
