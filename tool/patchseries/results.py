"""How results grow without breaking callers, and how they become JSON. Standard library only."""

from __future__ import annotations

from typing import Any, TypeVar

from patchseries.errors import SeriesError, from_os_error

_Result = TypeVar("_Result", bound="Extended")


class Extended:
    """Gives a released named tuple more fields without changing its length, so callers can still unpack it.

    Write `class Report(Extended, _ReleasedReport)`, and declare each new field there with a default. New fields are
    passed by keyword and read as attributes. They appear in the JSON, and take no part in comparisons.
    """

    def __new__(cls: type[_Result], *values: Any, **fields: Any) -> _Result:
        added = {name: fields.pop(name, getattr(cls, name)) for name in cls.__annotations__}
        result: _Result = super().__new__(cls, *values, **fields)
        vars(result).update(added)
        return result

    def __init__(self, *values: Any, **fields: Any) -> None:
        pass

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def _asdict(self) -> dict[str, Any]:
        return {**super()._asdict(), **vars(self)}  # type: ignore[misc]

    def _replace(self: _Result, **changes: Any) -> _Result:
        return type(self)(**self._asdict() | changes)


def to_json(value: object) -> Any:
    """What `--json` prints for a command's result or error, as plain dictionaries and lists.

    A named tuple becomes an object of its fields. A result whose JSON has another shape gives it from `json_form()`.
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
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    return [_plain(inner) for inner in value] if isinstance(value, list | tuple) else value
