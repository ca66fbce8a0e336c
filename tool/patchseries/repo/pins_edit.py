"""Change vendor-pins.toml, keeping the user's comments and order."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import tomlkit

from patchseries.errors import SeriesError
from patchseries.model.pins import PINS_FILE, Pin, parse_pins, pin_fields

_FILES_HEADING = r"^[ \t]*\[pins\.[^\n]+\.files\][^\n]*\n"
_ENTRY = r"""(?:^[ \t]*(?:#[^\n]*|\r)?\n)*^[ \t]*[^\s#\[][^\n]*=[ \t]*["'][0-9a-fA-F]{64}["'][^\n]*\n"""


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
    edited = with_sorted_files(_spaced(tomlkit.dumps(document)))
    _require_reads_as(edited, pins)
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def with_pin_renamed(text: str, name: str, new_name: str) -> str:
    """The file's text, with the headings of the pin's tables changed."""
    heading = rf"""^([ \t]*\[+ *pins\.)(["']?){re.escape(name)}\2(?=(\.files|\.wheels)? *\])"""
    edited = re.sub(heading, lambda found: found[1] + tomlkit.key(new_name).as_string(), text, flags=re.MULTILINE)
    pins = parse_pins(text)
    pins[new_name] = replace(pins.pop(name), name=new_name)
    _require_reads_as(edited, pins)
    return edited


def with_sorted_files(text: str) -> str:
    """The file's text, with each files table sorted by path. A comment moves with the entry below it.

    Two branches then add their lines at different places, which git can merge.
    """

    def path_of(entry: str) -> str:
        return entry.splitlines()[-1].strip().lstrip("\"'").partition('"')[0]

    def sort_table(table: re.Match[str]) -> str:
        return table[1] + "".join(sorted(re.findall(_ENTRY, table[2], re.MULTILINE), key=path_of))

    ending = "" if text.endswith("\n") else "\r\n" if "\r\n" in text else "\n"
    return re.sub(rf"({_FILES_HEADING})((?:{_ENTRY})+)", sort_table, text + ending, flags=re.MULTILINE)


def _require_reads_as(text: str, pins: dict[str, Pin]) -> None:
    if parse_pins(text) != pins:
        raise SeriesError(
            f"{PINS_FILE} is laid out in a way that cannot be edited safely",
            hint="give each pin one [pins.NAME] table, followed by its [pins.NAME.files]",
        )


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
