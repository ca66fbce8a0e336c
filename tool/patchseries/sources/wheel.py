"""Wheels as a source: the pin fixes RECORD, and RECORD fixes every member."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.core.formats.metadata import installed_path, record_digests
from patchseries.core.formats.pins import Pin, Wheel
from patchseries.core.patch.model import sha256
from patchseries.core.trees.paths import is_source
from patchseries.core.trees.tree import Entry
from patchseries.errors import SeriesError
from patchseries.outside.threads import in_parallel
from patchseries.sources.access import Access, check_limits
from patchseries.sources.artifact import TAMPER_HINT, Artifact
from patchseries.sources.cached_tree import CachedTree
from patchseries.sources.ranged_zip import Member, Unpacked, read_directory, read_members

if TYPE_CHECKING:
    from patchseries.sources.index import Link

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")

Listing = tuple[str, dict[str, tuple[Member, str]]]
"""RECORD's digest, and for each source file its member and digest."""


class NotOnIndex(SeriesError):
    """The index lacks one of a pin's wheels."""


def preference(filename: str) -> tuple[bool, ...]:
    """The order in which a release's wheels are read, the same on every machine."""
    return tuple(part not in filename for part in ("-any.whl", "linux", "x86_64"))


class WheelReader:
    """One wheel's listing. `record` is the pinned digest, or None while the wheel is being pinned."""

    def __init__(self, access: Access, artifact: Artifact, record: str | None) -> None:
        self.artifact = artifact
        self._access = access
        self._record = record
        self._listing: Listing | None = None

    @property
    def note_name(self) -> str:
        return f"wheel-{self.artifact.sha256}"

    def pinned(self) -> Wheel:
        """Read afresh: a new pin must not rest on what some other index once served."""
        return Wheel(self.artifact.filename, self.artifact.sha256, self.read_listing()[0])

    @property
    def listing(self) -> Listing:
        # Not a cached_property: before Python 3.12 that has one lock for all wheels.
        self._listing = self._listing or self._recall_listing() or self.read_listing()
        return self._listing

    def _recall_listing(self) -> Listing | None:
        note = self._access.cache.get_note(self.note_name)
        record = self._access.cache.get(self._record or note["record"]) if note else None
        if record is None:
            return None
        return sha256(record), self._source_files([Member(*row) for row in note["members"]], record)

    def read_listing(self) -> Listing:
        name = self.artifact.filename
        members = read_directory(self.artifact)
        sizes = [member.size for member in members if is_source(member.name, member.size)]
        check_limits(name, len(members), sum(sizes), max(sizes, default=0))
        found: list[bytes] = []
        records = [member for member in members if _RECORD.fullmatch(member.name)]
        if len(records) != 1:
            raise SeriesError(f"{name} has {len(records)} RECORD files, not one", hint="rebuild the wheel")
        read_members(self.artifact, records, lambda read: found.extend(x.data for x in read), self._access.reporter)
        digest = sha256(found[0])
        if self._record not in (None, digest):
            raise SeriesError(
                f"the RECORD of {name} does not match the pin's digest",
                details=[f"expected {self._record}", f"found    {digest}"],
                hint=TAMPER_HINT,
            )
        files = self._source_files(members, found[0])
        self._access.cache.put(found[0])
        self._access.cache.put_note(self.note_name, {"record": digest, "members": members})
        return digest, files

    def _source_files(self, members: list[Member], record: bytes) -> dict[str, tuple[Member, str]]:
        name = self.artifact.filename
        try:
            digests = record_digests(record)
        except (ValueError, csv.Error):
            raise SeriesError(f"the RECORD of {name} is malformed", hint="rebuild the wheel") from None
        files = {}
        for member in members:
            digest = digests.pop(member.name, None)
            if digest is None and _RECORD.match(member.name):  # or RECORD's signature
                digest = sha256(record) if _RECORD.fullmatch(member.name) else ""
            if digest is None:
                raise SeriesError(f"{name}: RECORD has no SHA-256 for {member.name}", hint=TAMPER_HINT)
            if digest and is_source(member.name, member.size) and (path := installed_path(member.name)):
                files[path] = member, digest
        if absent := [path for path in digests if not path.endswith("/")]:
            raise SeriesError(f"{name} lacks {absent[0]}, which its RECORD lists", hint=TAMPER_HINT)
        return files

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        files = self.listing[1]
        path_of = {files[path][0].name: path for path in paths}

        def verify(request: Iterator[Unpacked]) -> None:
            verified = {}
            for member, data, deflated in request:
                path = path_of[member.name]
                if sha256(data) != files[path][1]:
                    raise SeriesError(
                        f"{self.artifact.filename}: {member.name} does not match its digest in the pinned RECORD",
                        hint=TAMPER_HINT,
                    )
                verified[files[path][1]] = deflated
                take(path, data)
            self._access.cache.put_all(verified)

        try:
            read_members(self.artifact, [files[path][0] for path in paths], verify, self._access.reporter)
        except SeriesError:
            # The offsets may have come from a bad copy; a good one must not be read by them.
            if self._access.is_online:
                self._access.cache.put_note(self.note_name, None)
            raise


class WheelTree(CachedTree):
    def __init__(self, access: Access, readers: Sequence[WheelReader]) -> None:
        self.readers = sorted(readers, key=lambda reader: preference(reader.artifact.filename))
        self._reporter = access.reporter
        self._main = next((reader for reader in self.readers[:-1] if _is_available(reader)), self.readers[-1])
        files = self._main.listing[1]
        super().__init__({path: Entry(digest, m.executable) for path, (m, digest) in files.items()}, access.cache)

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        self._main.fetch(paths, take)

    def verify_whole(self) -> None:
        for reader in self.readers:
            reader.artifact.whole()
            reader.read_listing()

    def cache_keys(self) -> tuple[list[str], list[str]]:
        return [reader.listing[0] for reader in self._available], [reader.note_name for reader in self._available]

    def require_same_everywhere(self, paths: Iterable[str]) -> None:
        for path in paths:
            listings = {reader.artifact.filename: reader.listing[1] for reader in self._available}
            digests = {name: files[path][1] if path in files else "absent" for name, files in listings.items()}
            if len(set(digests.values())) > 1:
                raise SeriesError(
                    f"{path} differs between the release's wheels, so no one patch fits them all",
                    details=[f"{digest[:12]:<12}  {name}" for name, digest in digests.items()],
                    hint="pin the one wheel that you deploy: `series pin add 'NAME @ URL'`",
                )

    @cached_property
    def _available(self) -> list[WheelReader]:
        found = dict(zip(self.readers, in_parallel(_is_available, self.readers), strict=True))
        for reader in (reader for reader in self.readers if not found[reader]):
            self._reporter.warn(f"the index lacks {reader.artifact.filename}, so it was not compared with the rest")
        return [reader for reader in self.readers if found[reader]]


def _is_available(reader: WheelReader) -> bool:
    """A mirror may hold only some platforms' wheels."""
    try:
        return bool(reader.listing)
    except NotOnIndex:
        return False


def reader_for_link(access: Access, link: Link) -> WheelReader:
    return WheelReader(access, Artifact(access, link.filename, link.sha256, lambda: (link.url, link.size)), None)


def open_release(access: Access, pin: Pin) -> WheelTree:
    def reader(wheel: Wheel) -> WheelReader:
        def locate() -> tuple[Path | str, int | None]:
            for link in access.index(pin.label).links(pin.package):
                if link.filename != wheel.filename:
                    continue
                if link.sha256 not in (None, wheel.sha256):
                    raise SeriesError(
                        f"the index's {wheel.filename} does not match the pin's sha256 digest",
                        details=[f"expected {wheel.sha256}", f"found    {link.sha256}"],
                        hint=TAMPER_HINT,
                    )
                return link.url, link.size
            raise NotOnIndex(f"the index has no {wheel.filename}", hint="pass an --index-url that has it")

        return WheelReader(access, Artifact(access, wheel.filename, wheel.sha256, locate), wheel.record)

    return WheelTree(access, [reader(wheel) for wheel in pin.wheels])
