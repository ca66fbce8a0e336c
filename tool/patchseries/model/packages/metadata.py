"""The parts of Python packaging's metadata that both wheels and installed packages have."""

from __future__ import annotations

import binascii
import csv
import io
import re

from patchseries.model.patch.values import sha256, to_bytes, to_text

_TO_URLSAFE = bytes.maketrans(b"+/", b"-_")
_FROM_URLSAFE = str.maketrans("-_", "+/")


def normalized(package: str) -> str:
    return re.sub(r"[-_.]+", "-", package).lower()


def import_names(package: str) -> list[str]:
    """Guesses at the name that a package is imported by, the likeliest first."""
    words = normalized(package).split("-")
    telling = [word for word in words if word != "python"] or words
    return ["_".join(words), "_".join(telling), telling[0]]


def package_of(folder_name: str) -> str | None:
    """The package that a .dist-info or .egg-info folder describes."""
    stem, _, suffix = folder_name.rpartition(".")
    return normalized(re.split(r"-\d", stem)[0]) if suffix in ("dist-info", "egg-info") else None


def field_values(metadata: bytes, field: str) -> list[str]:
    head = re.split(rb"\r?\n\r?\n", metadata, maxsplit=1)[0]
    return [value.strip() for value in re.findall(rf"^{field}:(.*)", to_text(head), re.MULTILINE | re.IGNORECASE)]


def public_version(version: str) -> str:
    return version.partition("+")[0]


def installed_path(member_name: str) -> str | None:
    """Where a member lands in site-packages; None for scripts, headers and other data."""
    top, _, rest = member_name.partition("/")
    if not top.endswith(".data"):
        return member_name
    scheme, _, path = rest.partition("/")
    return path if scheme in ("purelib", "platlib") else None


def record_hashes(record: bytes) -> dict[str, tuple[str, str]]:
    """For each path that RECORD gives a hash for: the algorithm's name, and the digest in hex."""
    hashes = {}
    for row in csv.reader(io.StringIO(to_text(record), newline="")):
        if len(row) > 1 and row[1]:
            algorithm, _, encoded = row[1].partition("=")
            hashes[row[0]] = algorithm, binascii.a2b_base64(encoded.translate(_FROM_URLSAFE) + "==").hex()
    return hashes


def record_paths(record: bytes) -> list[str]:
    """Every path that RECORD lists, with or without a hash."""
    return [record_path(line).removeprefix("./") for line in record.splitlines() if line.strip()]


def record_path(line: bytes) -> str:
    return next(csv.reader([to_text(line)]))[0] if line.startswith(b'"') else to_text(line.partition(b",")[0])


def record_line(path: str, data: bytes | None, newline: str = "\n") -> bytes:
    """RECORD's line for a file; its line for itself has no data."""
    row = [path, "", ""]
    if data is not None:
        encoded = binascii.b2a_base64(bytes.fromhex(sha256(data))).translate(_TO_URLSAFE).rstrip(b"=\n")
        row = [path, f"sha256={encoded.decode()}", str(len(data))]
    text = io.StringIO()
    csv.writer(text, lineterminator=newline).writerow(row)
    return to_bytes(text.getvalue())
