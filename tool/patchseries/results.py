"""How results grow without breaking callers, and how they become JSON. Standard library only."""

from __future__ import annotations

from typing import Any, TypeVar

from patchseries.errors import SeriesError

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

    def _asdict(self) -> dict[str, Any]:
        return {**super()._asdict(), **vars(self)}  # type: ignore[misc]

    def _replace(self: _Result, **changes: Any) -> _Result:
        return type(self)(**self._asdict() | changes)


def to_json(value: Any) -> Any:
    """A result or an error as plain dictionaries and lists, ready for `json.dumps`."""
    if isinstance(value, SeriesError):
        return {"code": value.code, "message": value.message, "details": value.details, "hints": value.hints}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_json(inner) for key, inner in value.items()}
    return [to_json(inner) for inner in value] if isinstance(value, list | tuple) else value
