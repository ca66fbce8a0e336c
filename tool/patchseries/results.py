"""How results become JSON. Standard library only."""

from __future__ import annotations

from dataclasses import is_dataclass
from typing import Any

from patchseries.errors import SeriesError, from_os_error


def to_json(value: object) -> Any:
    """What `--json` prints for a command's result or error, as plain dictionaries and lists.

    A dataclass becomes an object of its fields. A result whose JSON has another shape gives it from `json_form()`.
    """
    if isinstance(value, OSError):
        value = from_os_error(value)
    if not isinstance(value, SeriesError):
        return _plain(value)
    parts = value.parts()
    gathered = {
        "details": [detail for part in parts for detail in part.details],
        "hints": [hint for part in parts for hint in part.hints],
        "problems": _plain(parts),
    }
    return {"error": _plain(value) | gathered}


def _plain(value: Any) -> Any:
    if hasattr(value, "json_form"):
        value = value.json_form()
    elif is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value
