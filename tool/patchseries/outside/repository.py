"""The repository's own files: pins, series and patches.

Changes are held in memory, where later reads see them, until `save` hands them to a transaction.
"""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from pathlib import Path

from patchseries.core.formats.pins import PINS_FILE, Pin, parse_pins
from patchseries.core.formats.series_file import NAME, SeriesFile, checked_name
from patchseries.core.patch.model import Patch, pin_of
from patchseries.core.patch.parse import parse_patch
from patchseries.core.trees.paths import is_litter
from patchseries.errors import SeriesError, unknown
from patchseries.outside.transaction import Transaction, read_file


def find_root(start: Path) -> Path:
    start = start.resolve()
    if not start.is_dir():
        raise SeriesError(f"{start} is not a folder", hint="give -C a folder inside the repository")
    for folder in (start, *start.parents):
        if (folder / PINS_FILE).is_file():
            return folder
    raise SeriesError(
        f"there is no {PINS_FILE} in {start} or above it",
        hint="run `series init` to start a repository here, or pass -C DIR",
    )


def decode(data: bytes, where: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SeriesError(f"{where}, line {line}: the text is not UTF-8", hint="save the file as UTF-8") from None


class Repository:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._pending: dict[str, bytes | None] = {}
        self._pins: dict[str, Pin] | None = None
        self._parsed: dict[tuple[str, bytes], Patch] = {}

    def read(self, path: str) -> bytes | None:
        return self._pending[path] if path in self._pending else self._read_stored(path)

    def write(self, path: str, data: bytes | None) -> None:
        self._pending[path] = data

    def save(self, transaction: Transaction) -> None:
        if self._pins is not None and self._pins != parse_pins(text := self._pins_text()):
            from patchseries.core.formats.pins_edit import with_pins

            self._write_text(PINS_FILE, with_pins(text, self._pins))
        for name, data in self._pending.items():
            path = self.root / name
            if data is None:
                transaction.delete(str(path), keep=str(self.root / name.partition("/")[0]))
            elif data != read_file(str(path)):
                transaction.write(str(path), data, durable=True)

    def forget_changes(self) -> None:
        self._pending.clear()
        self._pins = None

    @property
    def pins(self) -> dict[str, Pin]:
        """Changes to this dictionary are saved."""
        if self._pins is None:
            self._pins = parse_pins(self._pins_text())
        return self._pins

    def pin(self, name: str) -> Pin:
        if name not in self.pins:
            raise unknown("pin", name, self.pins, hint="add it with `series pin add SOURCE`")
        return self.pins[name]

    def images(self) -> list[str]:
        return [name for name in self._files_under("series") if NAME.fullmatch(name) and not name.endswith(".md")]

    def series(self, image: str, *, create: bool = False) -> SeriesFile:
        where = f"series/{image}"
        data = self.read(where) if NAME.fullmatch(image) else None
        if data is None and not create:
            raise unknown("image", image, self.images(), hint=f"start it with `series new -s {image} NAME`")
        checked_name("an image", image)
        return SeriesFile(decode(data or b"", where), where)

    def write_series(self, image: str, series: SeriesFile) -> None:
        self._write_text(f"series/{image}", str(series))

    def pins_of(self, image: str) -> dict[str, Pin]:
        pins: dict[str, Pin] = {}
        for name in self.series(image).patches:
            if pin_of(name) not in self.pins:
                error = unknown("pin", pin_of(name), self.pins, hint="add it with `series pin add SOURCE`")
                error.details.append(f"series/{image} lists {name}, and a patch's first folder names its pin")
                raise error
            pin = pins[pin_of(name)] = self.pins[pin_of(name)]
            if twin := next((other for other in pins.values() if other.package == pin.package and other != pin), None):
                raise SeriesError(
                    f"series/{image} uses two pins of {pin.package}: {twin.name} and {pin.name}",
                    hint="an image holds one version of a package; keep the patches of one pin",
                )
        return pins

    def images_using(self, pin_or_patch: str) -> list[str]:
        return [
            image
            for image in self.images()
            if any(pin_or_patch in (name, pin_of(name)) for name in self.series(image).patches)
        ]

    def patch_files(self) -> list[str]:
        return [name for name in self._files_under("patches") if name.endswith((".patch", ".diff"))]

    def patch_bytes(self, name: str) -> bytes:
        data = self.read(f"patches/{name}")
        if data is None:
            error = unknown("patch", name, self.patch_files(), hint="take it out of the series")
            raise SeriesError(f"patches/{name} is missing", hint=error.hints[0])
        return data

    def patch(self, name: str) -> Patch:
        key = name, self.patch_bytes(name)
        if key not in self._parsed:
            self._parsed[key] = parse_patch(*key)
        return self._parsed[key]

    def patches(self, image: str) -> list[Patch]:
        return [self.patch(name) for name in self.series(image).patches]

    def write_patch(self, name: str, data: bytes | None) -> None:
        self.write(f"patches/{name}", data)

    def has_patch(self, name: str) -> bool:
        return self.read(f"patches/{name}") is not None

    def require_unused(self, name: str) -> None:
        if self.has_patch(name) or self.images_using(name):
            raise SeriesError(f"patches/{name} exists already", hint="choose another name")

    def add_patch(self, image: str, name: str, data: bytes, *, position: int | None = None) -> None:
        """At the end by default; the series is created if it is new."""
        self.require_unused(name)
        series = self.series(image, create=True)
        series.insert(name, position=len(series.patches) if position is None else position)
        self.write_series(image, series)
        self.write_patch(name, data)

    def drop_patch(self, name: str) -> None:
        """Delete it, and take it out of every series."""
        for image in self.images_using(name):
            series = self.series(image)
            series.remove(name)
            self.write_series(image, series)
        self.write_patch(name, None)

    def _read_stored(self, path: str) -> bytes | None:
        return read_file(os.path.join(self.root, path))

    def _list_stored(self, folder: str) -> set[str]:
        base = self.root / folder
        return {str(path.relative_to(base)) for path in base.rglob("*") if path.is_file()}

    def _pins_text(self) -> str:
        return decode(self.read(PINS_FILE) or b"", PINS_FILE)

    def _write_text(self, path: str, text: str) -> None:
        mark = BOM_UTF8 if (self.read(path) or b"").startswith(BOM_UTF8) else b""
        self.write(path, mark + text.encode())

    def _files_under(self, folder: str) -> list[str]:
        names = self._list_stored(folder)
        pending = {path.partition("/")[2]: data for path, data in self._pending.items() if pin_of(path) == folder}
        return sorted(
            name for name in names | pending.keys() if pending.get(name, b"") is not None and not is_litter(name)
        )


class RepositoryAtRevision(Repository):
    """The repository as it once was, for reading."""

    def __init__(self, root: Path, files: dict[str, bytes]) -> None:
        super().__init__(root)
        self._files = files

    def _read_stored(self, path: str) -> bytes | None:
        return self._files.get(path)

    def _list_stored(self, folder: str) -> set[str]:
        return {path.partition("/")[2] for path in self._files if path.startswith(f"{folder}/")}
