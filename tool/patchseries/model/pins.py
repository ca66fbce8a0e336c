"""Pins, and how vendor-pins.toml holds them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from patchseries.errors import SeriesError, UsageError, unknown
from patchseries.model.packages.metadata import import_names, normalized
from patchseries.model.paths import checked_path
from patchseries.model.series_file import NAME

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PINS_FILE = "vendor-pins.toml"
FORMAT = 1
DIGEST_KEYS = ("sha256", "record", "tree")
_WHEEL_KEYS = ("filename", "sha256", "record")
_OPTIONAL_KEYS = ("index_url", "platform", "installed_in", "history")


class BadPins(SeriesError):
    """vendor-pins.toml is not as the tool writes it."""

    def __init__(self, message: str, *, hint: str = "mend it, or restore the file from version control") -> None:
        super().__init__(message, hint=hint, code="bad-pins")


@dataclass(frozen=True)
class Wheel:
    """One wheel of a pinned release, with the SHA-256 of the file and of its RECORD."""

    filename: str
    sha256: str
    record: str


@dataclass(frozen=True)
class Pin:
    """One exact upstream: a release's `wheels`, or else a `source` and its `digests`."""

    name: str
    package: str
    version: str
    wheels: tuple[Wheel, ...]
    source: str | None
    digests: dict[str, str]
    """What fixes the content of a `source`: sha256 and record for a wheel, tree for the rest."""
    files: dict[str, str]
    """The SHA-256 of each upstream file that a patch touches."""
    index_url: str | None = None
    """The index that `--index-url` named when the wheels were pinned, without credentials."""
    platform: str | None = None
    """What `--platform` said. A move keeps to it."""
    installed_in: str | None = None
    """For a container image: the folder in it that the tree's paths are relative to."""
    history: str | None = None
    """The git repository that `--history` named, without credentials. A move keeps it."""

    def json_form(self) -> dict[str, Any]:
        return {"pin": self.name, **pin_fields(self)}

    @property
    def content(self) -> list[str]:
        """The digests that fix the pin's tree. Two pins with equal content have equal trees."""
        return sorted([*(wheel.record for wheel in self.wheels), *self.digests.values()])

    def is_same_upstream(self, other: Pin) -> bool:
        """Whether one pin can serve for both: they have equal trees, not known to lie in different folders."""
        return self.content == other.content and len({self.installed_in, other.installed_in} - {None}) < 2

    @property
    def label(self) -> str:
        return f"{self.package} {self.version}"


def parse_pins(text: str) -> dict[str, Pin]:
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadPins(f"{PINS_FILE} is not valid TOML: {error}") from None
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise BadPins(f"{PINS_FILE} has no format number", hint=f"begin it with `format = {FORMAT}`")
    if version > FORMAT:
        raise SeriesError(
            f"{PINS_FILE} has format {version}, newer than this tool's {FORMAT}",
            hint="upgrade series",
            code="newer-format",
        )
    _table(document, PINS_FILE, ("format", "pins"))
    return {name: pin_from(name, table) for name, table in _table(document.get("pins", {}), PINS_FILE).items()}


def pin_from(name: str, value: object) -> Pin:
    where = f"{PINS_FILE}, pin {name}"
    table = _table(value, where, ("package", "version", "wheels", "source", "files", *DIGEST_KEYS, *_OPTIONAL_KEYS))
    listed = table.get("wheels", [])
    if not NAME.fullmatch(name):
        raise BadPins(f"{where}: the name cannot be a folder's", hint="use letters, digits, `-`, `_` and `.`")
    if not isinstance(listed, list) or bool(listed) == ("source" in table):
        raise BadPins(f"{where} needs either a list of `wheels` or a `source`")
    wheels = tuple(
        Wheel(_text(row, "filename", where), _digest(row, "sha256", where), _digest(row, "record", where))
        for row in (_table(row, where, _WHEEL_KEYS) for row in listed)
    )
    source = None if wheels else _text(table, "source", where)
    keys = () if wheels else ("tree",) if "tree" in table else ("sha256", "record")
    files = _table(table.get("files", {}), f"{where}, files")
    return Pin(
        name,
        _text(table, "package", where),
        _text(table, "version", where),
        wheels,
        source,
        {key: _digest(table, key, where) for key in keys},
        {checked_path(path, where): _digest(files, path, where) for path in files},
        **{key: _text(table, key, where) for key in _OPTIONAL_KEYS if key in table},
    )


def pin_fields(pin: Pin) -> dict[str, Any]:
    """The pin's table, without its files; `pin_from` reads it back."""
    origin = {"source": pin.source} if pin.source else {"wheels": [asdict(wheel) for wheel in pin.wheels]}
    optional = {key: value for key in _OPTIONAL_KEYS if (value := getattr(pin, key))}
    return {"package": pin.package, "version": pin.version, **optional, **origin, **pin.digests}


def pin_named(name: str, pins: dict[str, Pin], image: str | None = None) -> Pin:
    """The pin of that name, or else the only one of a package of that name."""
    found = [pins[name]] if name in pins else [x for x in pins.values() if normalized(x.package) == normalized(name)]
    if len(found) > 1:
        names = ", ".join(pin.name for pin in found)
        raise UsageError(f"several pins have the package {name}: {names}", hint="name the pin, or the image to move")
    if not found:
        raise unknown(f"pin in {image}" if image else "pin", name, pins, hint="add it with `series pin add SOURCE`")
    return found[0]


def outside_package(pin: Pin, paths: Iterable[str]) -> list[str]:
    """For a pin of a git commit: those of `paths` that are not installed with the package, such as csrc/."""
    tops = import_names(pin.package)
    return [path for path in paths if " @ git+" in (pin.source or "") and path.partition("/")[0] not in tops]


def _table(value: object, where: str, keys: tuple[str, ...] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise BadPins(f"{where}: expected a table, found {value!r}")
    if keys and (extra := value.keys() - keys):
        raise BadPins(f"{where}: unknown key `{min(extra)}`", hint=f"the keys here are {', '.join(keys)}")
    return value


def _text(table: dict[str, Any], key: str, where: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not value.strip():
        raise BadPins(f"{where}: `{key}` is missing or is not a quoted string")
    return value.strip()


def _digest(table: dict[str, Any], key: str, where: str) -> str:
    digest = _text(table, key, where).lower()
    if not re.fullmatch(r"[0-9a-f]{64}", digest):
        raise BadPins(f"{where}: `{key}` is not a SHA-256 digest")
    return digest
