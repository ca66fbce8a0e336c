"""The receipt that `apply` leaves in a package's dist-info, and its lines in RECORD."""

from __future__ import annotations

import binascii
import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from patchseries.errors import SeriesError
from patchseries.install.bundle import Package, bytes_as_text, package_from_json
from patchseries.model.packages.metadata import record_line, record_path
from patchseries.model.patch.values import Changes, File, digest_of, sha256, split_lines, to_bytes, to_text

RECEIPT = "series-receipt.json"
_FORMAT_OF_ONE_SERIES = 1
_FORMAT_OF_STACK = 2
"""A stack has its own format number, so that an older tool refuses it and does not drop the upper series."""


class Original(NamedTuple):
    """A file as it was before any series, with its permission bits."""

    data: bytes
    mode: int

    @property
    def file(self) -> File:
        return File(self.data, bool(self.mode & 0o100))


class Layer(NamedTuple):
    """One series on one package. A package has several once `--on-top` was used."""

    image: str
    patches: list[str]
    drift: bool
    """Whether it was applied to another release than the pin's, or to files that differ from it."""
    left_out: list[str]
    on_top: bool = False
    """Whether it was applied with `--on-top`."""
    package: Package | None = None
    """Its hunks, from which it is applied again when a layer beneath changes. Not stored for the lowest layer."""
    result: Changes | None = None
    """The files as it left them. Stored only for the lowest of several layers, whose files the others may change."""
    prebuilt: bool = False
    """Whether it was applied with `--allow-prebuilt` beside modules that may bypass it."""
    bypassed_by: tuple[tuple[str, list[str]], ...] = ()
    """Otherwise, each patch that modules installed later may bypass, with the globs of their names."""


class Receipt(NamedTuple):
    """Which series a package has, and what it takes to revert them."""

    layers: list[Layer]
    """The lowest first."""
    before: dict[str, Original | None]
    """Each touched file before any series; None if it did not exist."""
    after: dict[str, str | None]
    """The digest of each touched file after all of them."""
    record_lines: list[tuple[int, bytes]]
    """The lines that were taken out of RECORD, and where they stood."""


def dump_receipt(receipt: Receipt) -> bytes:
    lowest, *upper = receipt.layers
    document = {
        "format": _FORMAT_OF_STACK if upper else _FORMAT_OF_ONE_SERIES,
        **_layer_fields(lowest),
        "files": {
            path: {"after": receipt.after[path], "before": original and _content_fields(*original)}
            for path, original in sorted(receipt.before.items())
        },
        "record": [(index, to_text(line)) for index, line in receipt.record_lines],
    }
    if upper:
        document["result"] = {
            path: file and _content_fields(file.data, 0o755 if file.executable else 0o644)
            for path, file in sorted((lowest.result or {}).items())
        }
        document["above"] = [_layer_fields(layer) | {"package": layer.package} for layer in upper]
    return json.dumps(document, indent=1, default=bytes_as_text).encode() + b"\n"


def _layer_fields(layer: Layer) -> dict[str, object]:
    keys = ("left_out", "on_top", "prebuilt", "bypassed_by")
    optional = {key: value for key in keys if (value := getattr(layer, key))}
    return {"image": layer.image, "patches": layer.patches, "drift": layer.drift, **optional}


def _content_fields(data: bytes, mode: int) -> dict[str, object]:
    return {"sha256": sha256(data), "mode": mode, "base64": binascii.b2a_base64(data, newline=False).decode()}


def load_receipt(data: bytes, where: str) -> Receipt:
    from patchseries.model.paths import checked_path  # a pyz's first run has no receipt to read

    try:
        document = json.loads(data)
        if document["format"] > _FORMAT_OF_STACK:
            raise SeriesError(
                f"{where} has format {document['format']}, newer than this tool's {_FORMAT_OF_STACK}",
                hint="upgrade series",
                code="newer-format",
            )
        layers = [_layer_from(document)]
        if document["format"] == _FORMAT_OF_STACK:
            result = {path: saved and _content_from(saved).file for path, saved in document["result"].items()}
            layers[0] = layers[0]._replace(result=result)
            layers += [
                _layer_from(row)._replace(package=package_from_json(row["package"])) for row in document["above"]
            ]
        files = document["files"]
        for layer in layers:
            for path in [*files, *(layer.result or ()), *(layer.package.pristine_digests() if layer.package else ())]:
                checked_path(path, where)
        return Receipt(
            layers,
            {path: row["before"] and _content_from(row["before"]) for path, row in files.items()},
            {path: row["after"] for path, row in files.items()},
            [(int(index), to_bytes(line)) for index, line in document["record"]],
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SeriesError(
            f"the receipt {where} is damaged", hint="reinstall the package, then apply again", code="damaged-receipt"
        ) from None


def _layer_from(row: dict[str, Any]) -> Layer:
    left_out, on_top, prebuilt = list(row.get("left_out", [])), row.get("on_top", False), row.get("prebuilt", False)
    layer = Layer(row["image"], list(row["patches"]), row["drift"], left_out, on_top, prebuilt=prebuilt)
    return layer._replace(bypassed_by=tuple((patch, list(globs)) for patch, globs in row.get("bypassed_by", ())))


def _content_from(saved: dict[str, Any]) -> Original:
    content = Original(binascii.a2b_base64(saved["base64"]), int(saved["mode"]))
    if sha256(content.data) != saved["sha256"]:
        raise ValueError
    return content


def issue_receipt(
    blank: Receipt, changes: Changes, record: bytes, info_name: str, *, in_record: bool = True
) -> tuple[Receipt, bytes, bytes]:
    """Fill in the digests of `changes` in the receipt `blank`. Gives the receipt, its bytes, and the new RECORD.

    `in_record` is false for an editable install: if RECORD listed its checkout, uninstalling would delete that.
    """
    listed: Mapping[str, File | None] = changes if in_record else {}
    newline = "\r\n" if b"\r\n" in record else "\n"
    kept, taken = _without(record, listed)
    after = {path: digest_of(file) for path, file in changes.items()}
    receipt = blank._replace(after=after, record_lines=taken)
    dumped = dump_receipt(receipt)
    files = {path: file.data for path, file in sorted(listed.items()) if file} | {f"{info_name}/{RECEIPT}": dumped}
    # Ours go first, so that a last line with no newline can stay as it is.
    return receipt, dumped, b"".join([*(record_line(path, data, newline) for path, data in files.items()), kept])


def record_before(receipt: Receipt, record: bytes, info_name: str) -> bytes:
    """RECORD as it was before `issue_receipt` changed it."""
    lines = split_lines(_without(record, {*receipt.after, f"{info_name}/{RECEIPT}"})[0])
    for index, line in receipt.record_lines:
        lines.insert(index, line)
    return b"".join(lines)


def _without(record: bytes, paths: Collection[str]) -> tuple[bytes, list[tuple[int, bytes]]]:
    """RECORD without the lines for `paths`; and those lines, each with its line number."""
    # Searching the text is quicker than splitting it into its thousands of lines.
    text, starts = b"\n" + record, set()
    for path in map(to_bytes, paths):
        for beginning in (b"\n%s," % path, b'\n"%s",' % path.replace(b'"', b'""')):
            at = -1
            while (at := text.find(beginning, at + 1)) >= 0:
                starts.add(at)
    kept, taken, done, number = [], [], 0, -1
    for start in sorted(starts):
        line = record[start : record.find(b"\n", start) + 1 or None]
        if record_path(line) in paths:
            number += 1 + record.count(b"\n", done, start)
            kept.append(record[done:start])
            taken.append((number, line))
            done = start + len(line)
    return b"".join([*kept, record[done:]]), taken
