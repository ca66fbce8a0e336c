"""The receipt that `apply` leaves in a package's dist-info, and its lines in RECORD."""

from __future__ import annotations

import binascii
import json
from collections.abc import Collection, Mapping
from typing import NamedTuple

from patchseries.core.formats.metadata import record_line, record_path
from patchseries.core.patch.model import Changes, File, digest_of, sha256, split_lines, to_bytes, to_text
from patchseries.core.trees.paths import checked_path
from patchseries.errors import SeriesError

RECEIPT = "series-receipt.json"
FORMAT = 1


class Original(NamedTuple):
    data: bytes
    mode: int

    @property
    def file(self) -> File:
        return File(self.data, bool(self.mode & 0o100))


class Receipt(NamedTuple):
    image: str
    patches: list[str]
    drift: bool
    """Whether it was applied to files that differ from the pin's."""
    before: dict[str, Original | None]
    after: dict[str, str | None]
    record_lines: list[tuple[int, bytes]]
    """The lines that were taken out of RECORD, and where they stood."""


def dump_receipt(receipt: Receipt) -> bytes:
    def before(original: Original) -> dict[str, object]:
        content = binascii.b2a_base64(original.data, newline=False).decode()
        return {"sha256": sha256(original.data), "mode": original.mode, "base64": content}

    document = {
        "format": FORMAT,
        "image": receipt.image,
        "patches": receipt.patches,
        "drift": receipt.drift,
        "files": {
            path: {"after": receipt.after[path], "before": original and before(original)}
            for path, original in sorted(receipt.before.items())
        },
        "record": [(index, to_text(line)) for index, line in receipt.record_lines],
    }
    return json.dumps(document, indent=1).encode() + b"\n"


def load_receipt(data: bytes, where: str) -> Receipt:
    try:
        document = json.loads(data)
        if document["format"] > FORMAT:
            raise SeriesError(
                f"{where} has format {document['format']}, newer than this tool's {FORMAT}",
                hint="upgrade series",
            )
        before: dict[str, Original | None] = {}
        for path, row in document["files"].items():
            saved = row["before"]
            original = saved and Original(binascii.a2b_base64(saved["base64"]), int(saved["mode"]))
            if original and sha256(original.data) != saved["sha256"]:
                raise ValueError
            before[checked_path(path, where)] = original
        after = {path: row["after"] for path, row in document["files"].items()}
        lines = [(int(index), to_bytes(line)) for index, line in document["record"]]
        return Receipt(document["image"], document["patches"], document["drift"], before, after, lines)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SeriesError(f"the receipt {where} is damaged", hint="reinstall the package, then apply again") from None


def issue_receipt(
    blank: Receipt, changes: Changes, record: bytes, info_name: str, *, in_record: bool = True
) -> tuple[bytes, bytes]:
    """Complete `blank` for `changes`; gives the receipt's bytes and the RECORD that lists it all.

    An editable install's RECORD does not list its checkout, or uninstalling would delete it.
    """
    listed: Mapping[str, File | None] = changes if in_record else {}
    newline = "\r\n" if b"\r\n" in record else "\n"
    kept, taken = _without(record, listed)
    after = {path: digest_of(file) for path, file in changes.items()}
    receipt = dump_receipt(blank._replace(after=after, record_lines=taken))
    files = {path: file.data for path, file in sorted(listed.items()) if file} | {f"{info_name}/{RECEIPT}": receipt}
    # Ours go first, so that a last line with no newline can stay as it is.
    return receipt, b"".join([*(record_line(path, data, newline) for path, data in files.items()), *kept])


def record_before(receipt: Receipt, record: bytes, info_name: str) -> bytes:
    lines, _ = _without(record, {*receipt.after, f"{info_name}/{RECEIPT}"})
    for index, line in receipt.record_lines:
        lines.insert(index, line)
    return b"".join(lines)


def _without(record: bytes, paths: Collection[str]) -> tuple[list[bytes], list[tuple[int, bytes]]]:
    """RECORD's other lines; and the lines for `paths`, with where they stood."""
    lines = split_lines(record)
    starts = (b'"', *map(to_bytes, paths))  # spares parsing thousands of lines
    taken = [
        (index, line) for index, line in enumerate(lines) if line.startswith(starts) and record_path(line) in paths
    ]
    for index, _ in reversed(taken):
        del lines[index]
    return lines, taken
