"""The repository's own files: pins, series and patches.

Changes are held in memory, where later reads see them, until `save` hands them to a transaction. That transaction
commits only if every file that was read is still as it was then.
"""

from __future__ import annotations

import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from pathlib import Path

from patchseries.disk.transaction import Transaction
from patchseries.errors import NOTHING_CHANGED, SeriesError, unknown
from patchseries.model.git_conflicts import refuse_conflict_markers
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.unreadable import OnlyFreeText
from patchseries.model.patch.values import Patch, pin_of
from patchseries.model.paths import is_backup
from patchseries.model.pins import PINS_FILE, Pin, parse_pins
from patchseries.model.series_file import NAME, PATCH_SUFFIXES, SeriesFile, checked_image_name, is_image_name
from patchseries.repo.stored_files import StoredFiles

_GIT_FILES = (".gitkeep", ".gitignore", ".gitattributes")


def find_root(start: Path) -> Path:
    """The nearest folder, from `start` upwards, that holds the pins file."""
    start = start.resolve()
    if not start.is_dir():
        raise SeriesError(f"{start} is not a folder", hint="give -C a folder inside the repository", code="not-found")
    for folder in (start, *start.parents):
        if (folder / PINS_FILE).is_file():
            return folder
    raise SeriesError(
        f"there is no {PINS_FILE} in {start} or above it",
        hint="run `series init` to start a repository here, or pass -C DIR",
        code="no-repository",
    )


def decode(data: bytes, where: str) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SeriesError(f"{where}, line {line}: the text is not UTF-8", hint="save the file as UTF-8") from None


class Repository:
    def __init__(self, root: Path, stored: StoredFiles | None = None) -> None:
        self.root = root
        self._stored = stored or StoredFiles(root)
        self._pending: dict[str, bytes | None] = {}
        self._pending_by_real_path: dict[str, bytes] = {}
        self._pending_links: dict[str, str] = {}
        self._pins: dict[str, Pin] | None = None
        self._images: list[str] | None = None
        self.drafts: set[str] = set()
        """The patches that this command may take for a header alone, even if that is free text."""
        self._parsed_patches: dict[tuple[str, bytes], Patch] = {}
        self._parsed_series: dict[str, tuple[bytes, SeriesFile, set[str]]] = {}
        """By image: the file's content, what it says, and the patches and pins that it lists."""

    def read(self, path: str) -> bytes | None:
        if self._pending:
            if self._pending.get(path, b"") is None:
                return None
            if (data := self._pending_by_real_path.get(self._stored.real_path(path))) is not None:
                return data
        return self._stored.read(path)

    def write(self, path: str, data: bytes | None) -> None:
        """Content goes through a symlink, to the file behind it. None deletes the file, or only the link."""
        self._stored.read(path)  # so that a change to it meanwhile is noticed
        self._pending[path] = data
        if data is not None:
            self._pending_by_real_path[self._stored.real_path(path)] = data
        if path.startswith("series/") and (data is None or path.partition("/")[2] not in (self._images or ())):
            self._images = None

    def ensure_line(self, path: str, line: bytes) -> None:
        """Append the line to a file such as .gitignore, unless it is there."""
        text = self.read(path) or b""
        if line not in text.splitlines():
            self.write(path, text + (b"\n" if text and not text.endswith(b"\n") else b"") + line + b"\n")

    def save(self, transaction: Transaction) -> None:
        """Stage the pending changes in `transaction`."""
        if self._pins is not None and self._pins != parse_pins(text := self.pins_text()):
            from patchseries.repo.pins_edit import with_pins

            self.write_text(PINS_FILE, with_pins(text, self._pins))
        self._refuse_dangling_links()
        for name, data in self._pending.items():
            if data is None:
                transaction.delete(str(self.root / name), keep=str(self.root / name.partition("/")[0]))
            elif name not in self._pending_links and (data := self.read(name) or b"") != self._stored.read(name):
                is_link = (self.root / name).is_symlink()
                transaction.write(
                    self._stored.real_path(name) if is_link else str(self.root / name), data, durable=True
                )
        for name, target in self._pending_links.items():
            transaction.link(str(self.root / name), target)
        transaction.watch(self._changed_meanwhile)

    def forget_changes(self) -> None:
        """Drop the pending changes."""
        for pending in (self._pending, self._pending_by_real_path, self._pending_links):
            pending.clear()
        self._pins = self._images = None

    def reload(self) -> None:
        """Drop the pending changes, and read every file anew when it is next asked for."""
        self.forget_changes()
        self._stored = StoredFiles(self.root)
        self.drafts.clear()

    @property
    def pins(self) -> dict[str, Pin]:
        """The pins by name. Changes to this dictionary are saved."""
        if self._pins is None:
            self._pins = parse_pins(self.pins_text())
        return self._pins

    def pins_text(self) -> str:
        data = self.read(PINS_FILE) or b""
        hint = "`series pin sync` mends those that lie within files tables; settle any others by hand"
        refuse_conflict_markers(data, PINS_FILE, hint)
        return decode(data, PINS_FILE)

    def write_pins_text(self, text: str) -> None:
        """Replace the pins file. Earlier changes to `pins` are dropped."""
        self.write_text(PINS_FILE, text)
        self._pins = None

    def pin(self, name: str) -> Pin:
        if name not in self.pins:
            raise unknown("pin", name, self.pins, hint="add it with `series pin add SOURCE`")
        return self.pins[name]

    def images(self) -> list[str]:
        if self._images is None:
            self._images = list(filter(is_image_name, self.files_under("series")))
        return list(self._images)

    def skipped_files(self) -> list[str]:
        """The files in series/ and patches/ that no command reads, such as backups and notes."""
        read = {f"series/{image}" for image in self.images()} | {f"patches/{name}" for name in self.patch_files()}
        found = [f"{folder}/{name}" for folder in ("patches", "series") for name in self.files_under(folder)]
        return [
            path
            for path in found
            if path not in read
            and path.rpartition("/")[2] not in _GIT_FILES
            and not (path.startswith("patches/") and self.images_using(path.removeprefix("patches/")))
        ]

    def series(self, image: str, *, create: bool = False) -> SeriesFile:
        """A copy of the image's series file; `write_series` saves changes to it."""
        if create and not (is_image_name(image) and self.read(f"series/{image}") is not None):
            return SeriesFile("", f"series/{checked_image_name(image)}")
        return self._parse_series(image)[1].copy()

    def write_series(self, image: str, series: SeriesFile) -> None:
        data = self.write_text(f"series/{image}", str(series))
        self._parsed_series[image] = data, series.copy(), _names_and_pins(series)

    def pins_of(self, image: str) -> dict[str, Pin]:
        pins: dict[str, Pin] = {}
        for name in self.series(image).patches:
            if pin_of(name) in pins:
                continue
            if pin_of(name) not in self.pins:
                error = unknown("pin", pin_of(name), self.pins, hint="add it with `series pin add SOURCE`")
                error.details.append(f"series/{image} lists {name}, and a patch's first folder names its pin")
                raise error
            pin = pins[pin_of(name)] = self.pins[pin_of(name)]
            if twin := next((other for other in pins.values() if other.package == pin.package and other != pin), None):
                raise SeriesError(
                    f"series/{image} uses two pins of {pin.package}: {twin.name} and {pin.name}",
                    hint="an image holds one version of a package; keep the patches of one pin",
                    code="bad-series",
                )
        return pins

    def images_using(self, pin_or_patch: str) -> list[str]:
        """The images that apply this patch, or any patch of this pin."""
        return [image for image in self.images() if pin_or_patch in self._parse_series(image)[2]]

    def parked(self, image: str) -> list[str]:
        """The patches that exist, and are commented out in the image's series file."""
        return list(filter(self.has_patch, self._parse_series(image)[1].parked))

    def images_parking(self, pin_or_patch: str) -> list[str]:
        """The images that park this patch, or any patch of this pin."""
        return [
            image
            for image in self.images()
            if b"#" in self._parse_series(image)[0] and any(pin_or_patch in (x, pin_of(x)) for x in self.parked(image))
        ]

    def users_of(self, pin_or_patch: str) -> list[str]:
        """The images that apply or park this patch, or a patch of this pin."""
        return sorted({*self.images_using(pin_or_patch), *self.images_parking(pin_or_patch)})

    def listed_patches(self) -> set[str]:
        """The patches that any series applies."""
        return {name for image in self.images() for name in self.series(image).patches}

    def used_patches(self) -> set[str]:
        """The patches that any series applies or parks."""
        return {name for image in self.images() for name in self.series(image).patches_and_parked}

    def patch_files(self) -> list[str]:
        return [name for name in self.files_under("patches") if name.endswith(PATCH_SUFFIXES) and not is_backup(name)]

    def patch_identity(self, name: str) -> str:
        """Equal for two patches only if symlinks make them one file."""
        return self._stored.real_path(f"patches/{name}")

    def patch_aliases(self, name: str) -> list[str]:
        """`name`, and the other patches that symlinks make the same file."""
        identity = self.patch_identity(name)
        return [name, *(x for x in self.files_under("patches") if x != name and self.patch_identity(x) == identity)]

    def patches_changed_through_links(self) -> list[str]:
        """The patches that were not written themselves, but are the same file as one that was."""
        if not any(path.startswith("patches/") for path in self._pending):
            return []
        return [
            name
            for name in self.files_under("patches")
            if (path := f"patches/{name}") not in self._pending
            and self._stored.real_path(path) in self._pending_by_real_path
            and self.read(path) != self._stored.read(path)
        ]

    def patch_bytes(self, name: str) -> bytes:
        data = self.read(f"patches/{name}")
        if data is None:
            error = unknown("patch", name, self.patch_files(), hint="restore it, or take it out of the series")
            raise SeriesError(f"patches/{name} is missing", hint=error.hints[0], code="bad-series")
        return data

    def patch(self, name: str) -> Patch:
        key = name, self.patch_bytes(name)
        if key not in self._parsed_patches:
            try:
                self._parsed_patches[key] = parse_patch(*key)
            except OnlyFreeText:
                if name not in self.drafts:
                    raise
                return Patch(*key, ())
        return self._parsed_patches[key]

    def patches(self, image: str) -> list[Patch]:
        return [self.patch(name) for name in self.series(image).patches]

    def write_patch(self, name: str, data: bytes | None) -> None:
        self.write(f"patches/{name}", data)

    def has_patch(self, name: str) -> bool:
        return self.read(f"patches/{name}") is not None

    def require_unused(self, name: str) -> None:
        if self.has_patch(name) or self.images_using(name):
            raise SeriesError(f"patches/{name} exists already", hint="choose another name", code="name-taken")

    def add_patch(self, image: str, name: str, data: bytes, *, position: int | None = None) -> None:
        """Store a new patch and list it in the image's series, at the end by default. A new series is created."""
        self.require_unused(name)
        series = self.series(image, create=True)
        series.insert(name, position=len(series.patches) if position is None else position)
        self.write_series(image, series)
        self.write_patch(name, data)

    def unlist(self, name: str, images: Iterable[str]) -> None:
        """Take the patch out of these series, whether they list or park it."""
        for image in images:
            series = self.series(image)
            series.remove(name)
            self.write_series(image, series)

    def drop_patch(self, name: str) -> None:
        """Delete it, and take it out of every series."""
        self.unlist(name, [image for image in self.images() if name.encode() in self._parse_series(image)[0]])
        self.write_patch(name, None)

    def rename_patches(self, new_names: dict[str, str]) -> None:
        """Rename files under patches/, and their lines in every series. Symlinks from and to them stay links."""
        for image in self.images():
            series = self.series(image)
            for name in new_names.keys() & series.patches_and_parked:
                series.rename(name, new_names[name])
            self.write_series(image, series)
        paths = {f"patches/{old}": f"patches/{new}" for old, new in new_names.items()}
        links = self._links_under("patches")
        moved = {
            self._stored.real_path(old): self._stored.real_path(new) for old, new in paths.items() if old not in links
        }
        for link in links:
            target, path = self._stored.real_path(link), paths.get(link, link)
            if link in paths or target in moved:
                folder = os.path.realpath((self.root / path).parent)
                self._pending_links[path] = os.path.relpath(moved.get(target, target), folder)
        for old, new in new_names.items():
            self.write_patch(new, self.patch_bytes(old))
        for old in new_names:
            self.write_patch(old, None)

    def write_text(self, path: str, text: str) -> bytes:
        """Write it as UTF-8, keeping the file's byte order mark if it has one. Gives the bytes."""
        data = (BOM_UTF8 if (self.read(path) or b"").startswith(BOM_UTF8) else b"") + text.encode()
        self.write(path, data)
        return data

    def files_under(self, folder: str) -> list[str]:
        """Every file at any depth of a top folder, relative to it, with the pending changes."""
        pending = {path.partition("/")[2]: data for path, data in self._pending.items() if pin_of(path) == folder}
        return sorted(name for name in {*self._stored.listing(folder), *pending} if pending.get(name, b"") is not None)

    def _parse_series(self, image: str) -> tuple[bytes, SeriesFile, set[str]]:
        where = f"series/{image}"
        known = self._parsed_series.get(image)
        data = self.read(where) if known or NAME.fullmatch(image) else None
        if data is None and image in self.images():
            raise SeriesError(f"{where} is a symlink to nothing", hint="mend the link, or remove it", code="bad-series")
        if data is None:
            new_name = image if is_image_name(image) else "IMAGE"
            raise unknown("image", image, self.images(), hint=f"start it with `series new -s {new_name} NAME`")
        if known is None or known[0] != data:
            checked_image_name(image)
            refuse_conflict_markers(data, where, "finish the merge in that file: put the patches in their order")
            series = SeriesFile(decode(data, where), where)
            known = self._parsed_series[image] = data, series, _names_and_pins(series)
        return known

    def _links_under(self, folder: str) -> list[str]:
        return [
            path for name in self._stored.listing(folder) if os.path.islink(self.root / (path := f"{folder}/{name}"))
        ]

    def _refuse_dangling_links(self) -> None:
        deleted = [path for path, data in self._pending.items() if data is None and path.startswith("patches/")]
        gone = {self._stored.real_path(path): path for path in deleted if not os.path.islink(self.root / path)}
        for link in self._links_under("patches") if gone else ():
            if link not in deleted and link not in self._pending_links and self._stored.real_path(link) in gone:
                raise SeriesError(
                    f"{gone[self._stored.real_path(link)]} cannot be removed: {link} is a symlink to it",
                    details=[NOTHING_CHANGED],
                    hint="delete that link first, or replace it with a copy",
                )

    def _changed_meanwhile(self) -> list[str]:
        return [path for path in self._stored.changed() if not is_backup(path)]


def _names_and_pins(series: SeriesFile) -> set[str]:
    names = series.patches
    return {*names, *map(pin_of, names)}
