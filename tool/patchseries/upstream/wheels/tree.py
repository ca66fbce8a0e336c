"""Wheels as a source: the pin fixes RECORD, and RECORD fixes every member."""

from __future__ import annotations

import csv
import hashlib
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from patchseries.disk.threads import in_parallel
from patchseries.errors import SeriesError
from patchseries.model.packages.metadata import installed_path, record_hashes
from patchseries.model.packages.platforms import are_for_one_machine
from patchseries.model.patch.values import sha256
from patchseries.model.paths import is_source
from patchseries.model.pins import Wheel
from patchseries.model.tree import Entry
from patchseries.upstream.access import Access, check_limits, require_digest
from patchseries.upstream.cached_tree import CachedTree
from patchseries.upstream.wheels.artifact import TAMPER_HINT, Artifact, WheelGone
from patchseries.upstream.wheels.ranged_zip import Unpacked, ZipMember, read_directory, read_members

_RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_STRONGER_HASHES = ("sha384", "sha512", "sha3_256", "sha3_384", "sha3_512", "blake2b", "blake2s")
_DIFFERS_HINT = (
    "pin only the platform that you deploy: pass --platform linux/amd64, or the like, "
    "to `series refresh --to` or `series pin add`"
)
_DIFFERS_ON_ONE_MACHINE_HINT = (
    "pin only the wheel that you deploy: pass the end of its name to --platform, such as cp312-manylinux_2_28_x86_64"
)

Listing = tuple[str, dict[str, tuple[ZipMember, str]]]
"""RECORD's digest, and for each source file its member and digest."""


class _ListedFile(NamedTuple):
    """A member of a wheel, and the hash that RECORD gives for it."""

    member: ZipMember
    algorithm: str
    digest: str


def reading_order(filename: str) -> tuple[bool, ...]:
    """The order in which a release's wheels are read, the same on every machine."""
    return tuple(part not in filename for part in ("-any.whl", "linux", "x86_64"))


def note_of_wheel(digest: str) -> str:
    """The name of the note in the cache that lists a wheel's members."""
    return f"wheel-{digest}"


class WheelReader:
    """One wheel's listing. `record` is the pinned digest, or None while the wheel is being pinned."""

    def __init__(self, access: Access, artifact: Artifact, record: str | None) -> None:
        self.artifact = artifact
        self._access = access
        self._record = record
        self._listing: Listing | None = None
        self.rehashed: dict[str, str] = {}
        """The SHA-256 of each file for which RECORD has a stronger hash instead. Such files are read at once."""

    @property
    def note_name(self) -> str:
        return note_of_wheel(self.artifact.sha256)

    def pinned(self) -> Wheel:
        """The wheel's row in a new pin. The cache is not used: it may hold what another index once served."""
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
        files = {}
        for path, (member, algorithm, digest) in self._listed([ZipMember(*x) for x in note["members"]], record).items():
            if algorithm != "sha256":
                # A note may come from a teammate's file, so its SHA-256 counts only once RECORD's hash agrees.
                data = self._access.cache.get(note.get("sha256", {}).get(path, sha256(b"")))
                if data is None or hashlib.new(algorithm, data).hexdigest() != digest:
                    return None
                self.rehashed[path] = digest = sha256(data)
            files[path] = member, digest
        return sha256(record), files

    def read_listing(self) -> Listing:
        name = self.artifact.filename
        members = read_directory(self.artifact)
        check_limits(name, [member.size if is_source(member.name, member.size) else 0 for member in members])
        found: list[bytes] = []
        records = [member for member in members if _RECORD.fullmatch(member.name)]
        if len(records) != 1:
            raise SeriesError(f"{name} has {len(records)} RECORD files, not one", hint="rebuild the wheel")
        read_members(self.artifact, records, lambda read: found.extend(x.data for x in read), self._access.reporter)
        if not self._record and zlib.crc32(found[0]) != records[0].crc:  # no digest vouches for it yet
            hint = "try again, or use another index or copy"
            raise SeriesError(f"the RECORD of {name} is damaged", hint=hint, code="digest-mismatch")
        digest = sha256(found[0])
        require_digest(f"the RECORD of {name}", self._record, digest, TAMPER_HINT)
        listed = self._listed(members, found[0])
        self._read_verified(
            {path: file for path, file in listed.items() if file.algorithm != "sha256"},
            lambda path, data: self.rehashed.update({path: sha256(data)}),
        )
        self._access.cache.put(found[0])
        note = {"record": digest, "members": [member[:-1] for member in members], "sha256": self.rehashed}
        self._access.cache.put_note(self.note_name, note)
        return digest, {path: (file.member, self.rehashed.get(path, file.digest)) for path, file in listed.items()}

    def _listed(self, members: list[ZipMember], record: bytes) -> dict[str, _ListedFile]:
        """The source files by installed path, after checking that RECORD and the archive list the same members."""
        name = self.artifact.filename
        try:
            hashes = record_hashes(record)
        except (ValueError, csv.Error):
            raise SeriesError(f"the RECORD of {name} is malformed", hint="rebuild the wheel") from None
        files = {}
        for member in members:
            algorithm, digest = hashes.pop(member.name, ("", ""))
            if _RECORD.fullmatch(member.name):
                algorithm, digest = "sha256", sha256(record)
            elif not algorithm and _RECORD.match(member.name):  # RECORD's signature
                continue
            if algorithm != "sha256" and algorithm not in _STRONGER_HASHES:
                raise SeriesError(
                    f"{name}: RECORD has no SHA-256 for {member.name}, nor a stronger hash",
                    hint=f"a wheel may not use {algorithm}; rebuild it" if algorithm else TAMPER_HINT,
                )
            if is_source(member.name, member.size) and (path := installed_path(member.name)):
                files[path] = _ListedFile(member, algorithm, digest)
        if absent := [path for path in hashes if not path.endswith("/")]:
            raise SeriesError(f"{name} lacks {absent[0]}, which its RECORD lists", hint=TAMPER_HINT)
        return files

    def fetch(self, paths: list[str], take: Callable[[str, bytes], None]) -> None:
        files = self.listing[1]
        try:
            self._read_verified({path: _ListedFile(files[path][0], "sha256", files[path][1]) for path in paths}, take)
        except SeriesError as error:
            # The offsets may have come from a bad copy; a good one must not be read by them.
            if self._access.is_online and not isinstance(error, WheelGone):
                self._access.cache.put_note(self.note_name, None)
            raise

    def _read_verified(self, files: dict[str, _ListedFile], take: Callable[[str, bytes], None]) -> None:
        """Read these files, check each against its hash, cache it, and pass it to `take`."""
        path_of = {file.member.name: path for path, file in files.items()}

        def verify(request: Iterator[Unpacked]) -> None:
            verified = {}
            for member, data, deflated in request:
                _, algorithm, digest = files[path_of[member.name]]
                if hashlib.new(algorithm, data).hexdigest() != digest:
                    raise SeriesError(
                        f"{self.artifact.filename}: {member.name} does not match its digest in the pinned RECORD",
                        hint=TAMPER_HINT,
                        code="digest-mismatch",
                    )
                verified[digest if algorithm == "sha256" else sha256(data)] = deflated
                take(path_of[member.name], data)
            self._access.cache.put_all(verified)

        read_members(self.artifact, [file.member for file in files.values()], verify, self._access.reporter)


class WheelTree(CachedTree):
    """The files of the first available wheel. The other wheels are only compared with it."""

    def __init__(self, access: Access, readers: Sequence[WheelReader]) -> None:
        self.readers = sorted(readers, key=lambda reader: reading_order(reader.artifact.filename))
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
        blobs = [digest for reader in self._available for digest in (reader.listing[0], *reader.rehashed.values())]
        return blobs, [reader.note_name for reader in self._available]

    def require_same_everywhere(self, paths: Iterable[str]) -> None:
        for path in paths:
            listings = {reader.artifact.filename: reader.listing[1] for reader in self._available}
            digests = {name: files[path][1] if path in files else "absent" for name, files in listings.items()}
            if len(set(digests.values())) > 1:
                raise SeriesError(
                    f"{path} differs between the release's wheels, so no one patch fits them all",
                    details=[f"{digest[:12]:<12}  {name}" for name, digest in digests.items()],
                    hint=_DIFFERS_HINT if not are_for_one_machine(digests) else _DIFFERS_ON_ONE_MACHINE_HINT,
                    code="differs-between-wheels",
                )

    @cached_property
    def _available(self) -> list[WheelReader]:
        found = dict(zip(self.readers, in_parallel(_is_available, self.readers), strict=True))
        for reader in (reader for reader in self.readers if not found[reader]):
            self._reporter.warn(f"the index lacks {reader.artifact.filename}, so it was not compared with the rest")
        return [reader for reader in self.readers if found[reader]]


def _is_available(reader: WheelReader) -> bool:
    """Whether the wheel can be read. A mirror may hold only some platforms' wheels."""
    try:
        return bool(reader.listing)
    except WheelGone:
        return False
