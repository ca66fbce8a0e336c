"""Upstream's wheel with the changes made, a local version label, and the receipt and guard that `apply` would leave."""

from __future__ import annotations

import copy
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from patchseries.disk.cache import CHUNK
from patchseries.disk.output import replacing
from patchseries.errors import SeriesError
from patchseries.export.zip_member import plain_member
from patchseries.install.caches import PACKAGES_WITH_CACHES
from patchseries.install.guard import calling_guards, guard_files, receipt_guard
from patchseries.install.receipt import RECEIPT, Layer, Receipt, issue_receipt, load_receipt
from patchseries.model.packages.metadata import installed_path, normalized, record_line, record_path
from patchseries.model.packages.zip_format import LOCAL_HEADER_SIZE, data_offset
from patchseries.model.patch.values import Changes, File, sha256, split_lines, to_bytes

_READ_AS_PLATFORM = re.compile(r"[chtx]pu|cuda|rocm|neuron|openvino|gaudi|^cu\d")
"""vLLM turns CUDA off if its version holds `cpu` anywhere, and other builds are told apart by such words too."""


def write_wheel(original: Path, filename: str, folder: Path, changes: Changes, blank: Receipt) -> Path:
    """Write the patched wheel into `folder`, and give its path. Unchanged members are copied without unpacking."""
    name, version, tags = filename.split("-", 2)
    labelled = version + ("." if "+" in version else "+") + _label(blank.layers[0])
    labelled = re.sub(r"(?<=[+.])0+(?=\d+(\.|$))", "", labelled)  # as PEP 440 normalises it
    target = folder / f"{name}-{labelled}-{tags}"
    with original.open("rb") as raw, zipfile.ZipFile(raw) as source:
        old_info = next(x for x in source.namelist() if re.fullmatch(r"[^/]+\.dist-info/RECORD", x)).partition("/")[0]
        old_stem, stem = old_info.removesuffix(".dist-info"), f"{name}-{labelled}"
        info = f"{stem}.dist-info"

        def renamed(member: str) -> str:
            is_own = member.startswith((f"{old_info}/", f"{old_stem}.data/"))
            return stem + member.removeprefix(old_stem) if is_own else member

        lines = {
            renamed(path): line.replace(path.encode(), renamed(path).encode(), 1).rstrip(b"\r\n") + b"\n"
            for line in split_lines(source.read(f"{old_info}/RECORD"))
            if (path := record_path(line).strip())
        }
        member_of = {installed_path(member): member for member in lines}
        metadata = re.sub(
            rb"(?m)^Version:[^\r\n]*", f"Version: {labelled}".encode(), source.read(f"{old_info}/METADATA"), count=1
        )
        receipt, dumped, _ = issue_receipt(blank, changes, b"".join(lines.values()), info)
        guard = receipt_guard(name, receipt)
        for path in (f"{top}/__init__.py" for top in guard.modules if top in PACKAGES_WITH_CACHES):
            if init := changes.get(path, path in source.namelist() and File(source.read(path))):
                changes = changes | {path: calling_guards(name, init)}
        written = {member_of.get(path, path): file for path, file in sorted(changes.items())} | {
            **guard_files(guard),
            f"{info}/METADATA": File(metadata),
            f"{info}/{RECEIPT}": File(dumped),
        }
        lines = {member: line for member, line in lines.items() if member not in written}
        lines |= {member: record_line(member, file.data) for member, file in written.items() if file}
        written[f"{info}/RECORD"] = File(b"".join(lines.values()))
        with replacing(target) as stream, zipfile.ZipFile(stream, "w") as archive:
            for member in source.infolist():
                if (new_name := renamed(member.filename)) in lines and new_name not in written:
                    _copy(raw, member, new_name, archive, stream)
            for new_name, file in written.items():
                if file:
                    archive.writestr(plain_member(new_name, executable=file.executable), file.data)
    return target


def require_no_dropped_package(folder: Path, image: str, filenames: list[str]) -> None:
    """Refuse if an earlier export left a wheel of a package that the image no longer patches.

    `pip install *.whl` would bring the old patches back. Two wheels of one package make pip itself refuse.
    """
    packages = {normalized(name.partition("-")[0]) for name in filenames}
    others = (path for path in folder.glob("*+*.whl") if normalized(path.name.partition("-")[0]) not in packages)
    if stale := sorted(path.name for path in others if _image_of(path) == image):
        raise SeriesError(
            f"{folder} holds earlier wheels of {image}, with patches that are not in this export",
            details=stale,
            hint="delete them, or export into another folder",
        )


def _image_of(wheel: Path) -> str | None:
    """The image that a wheel was exported for; None for any other file."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            if member.endswith(f".dist-info/{RECEIPT}"):
                return load_receipt(archive.read(member), str(wheel)).layers[0].image
    return None


def _label(layer: Layer) -> str:
    """The image's name as a local version, less platform words. A digest is added if words or patches are missing."""
    words = re.findall(r"[a-z0-9]+", layer.image.lower())
    kept = [word for word in words if not _READ_AS_PLATFORM.search(word)]
    if not kept or kept != words or layer.left_out:
        kept.append("s" + sha256(to_bytes(" ".join([layer.image, *layer.left_out])))[:8])
    return ".".join(kept)


def _copy(raw: IO[bytes], member: zipfile.ZipInfo, name: str, archive: zipfile.ZipFile, stream: IO[bytes]) -> None:
    """Copy a member's compressed bytes under a new name. zipfile itself would compress them again."""
    raw.seek(member.header_offset)
    raw.seek(member.header_offset + data_offset(raw.read(LOCAL_HEADER_SIZE)))
    entry = copy.copy(member)
    entry.filename, entry.extra, entry.flag_bits, entry.header_offset = name, b"", 0, stream.tell()
    stream.write(entry.FileHeader())
    for done in range(0, member.compress_size, CHUNK):
        stream.write(raw.read(min(CHUNK, member.compress_size - done)))
    archive.filelist.append(entry)
    archive.start_dir = stream.tell()
