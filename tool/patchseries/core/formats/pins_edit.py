"""Change vendor-pins.toml, keeping the user's comments and order."""

from __future__ import annotations

from typing import Any

import tomlkit

from patchseries.core.formats.pins import PINS_FILE, Pin, parse_pins, pin_fields
from patchseries.errors import SeriesError


def with_pins(text: str, pins: dict[str, Pin]) -> str:
    """The file's text, changed only where `pins` differs from what it says."""
    current = parse_pins(text)
    document: Any = tomlkit.parse(text.replace("\r\n", "\n").rstrip("\n") + "\n")
    tables = document.setdefault("pins", tomlkit.table(is_super_table=True))
    for name in current.keys() - pins.keys():
        del tables[name]
    for name, pin in pins.items():
        old = current.get(name)
        if old == pin:
            continue
        if old is None:
            tables[name] = tomlkit.table()
        _update(tables[name], pin_fields(old) if old else {}, pin_fields(pin))
        if pin.files and "files" not in tables[name]:
            tables[name]["files"] = tomlkit.table()
        if "files" in tables[name]:
            _update(tables[name]["files"], old.files if old else {}, dict(sorted(pin.files.items())))
    edited = _spaced(tomlkit.dumps(document))
    if parse_pins(edited) != pins:
        raise SeriesError(
            f"{PINS_FILE} is laid out in a way that cannot be edited safely",
            hint="give each pin one [pins.NAME] table, followed by its [pins.NAME.files]",
        )
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _update(table: Any, old: dict[str, Any], new: dict[str, Any]) -> None:
    for key in old.keys() - new.keys():
        del table[key]
    for key, value in new.items():
        if value == old.get(key):
            continue
        if key == "wheels":
            array = table.setdefault(key, tomlkit.array().multiline(True))
            stale = len(array)
            for row in value:  # row by row, so that comments and the layout stay
                array.append(tomlkit.inline_table())
                array[-1].update(row)
            for _ in range(stale):
                array.pop(0)
        else:
            table[key] = value


def _spaced(text: str) -> str:
    """A blank line above each table that tomlkit set directly under a value."""
    lines: list[str] = []
    for line in text.rstrip("\n").split("\n"):
        if line.startswith("[pins.") and lines and lines[-1].strip() and not lines[-1].lstrip().startswith("#"):
            lines.append("")
        lines.append(line)
    return "\n".join(lines) + "\n"
