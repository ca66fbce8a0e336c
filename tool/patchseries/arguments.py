"""Refuse an argument of the wrong type, which a program can pass and the command line cannot.

Each command checks the values of its arguments itself, for both kinds of caller.
"""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from patchseries.errors import UsageError

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_TYPE_NAMES: dict[object, str] = {
    str: "a string",
    bytes: "bytes",
    int: "a whole number",
    bool: "True or False",
    NoneType: "None",
    os.PathLike: "a path",
    Sequence: "a list of strings",
    Mapping: "a dictionary of strings",
}


class _WrongType(Exception):
    pass


def checking_types(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Wrap `function` so that it raises `UsageError` for an argument that does not fit its annotation.

    A path may stand for a string, any collection for a list, and None for an optional list or flag.
    """
    signature = inspect.signature(function)
    annotations = get_type_hints(function)

    def check(name: str, value: object) -> object:
        default, kinds = signature.parameters[name].default, _alternatives(annotations[name])
        if value is None and default in ((), False):
            return default
        for kind in kinds:
            try:
                return _as_type(value, kind)
            except _WrongType:
                continue
        wanted = " or ".join(_type_name(kind) for kind in kinds)
        needs_list = isinstance(value, str) and any(get_origin(kind) is Sequence for kind in kinds)
        raise UsageError(
            f"{function.__name__}() takes {wanted} as `{name}`, not {value!r}",
            hint="put each word or name in a list, even a single one"
            if needs_list
            else f"see `help(patchseries.api.{function.__name__})`",
        )

    @functools.wraps(function)
    def checked(*values: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        call = signature.bind(*values, **keywords)
        call.arguments.update({name: check(name, value) for name, value in call.arguments.items()})
        return function(*call.args, **call.kwargs)

    return checked


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union. A choice among strings counts as `str`, since its command names the choices."""
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    return [str if get_origin(member) is Literal else member for member in members]


def _type_name(kind: Any) -> str:
    return _TYPE_NAMES.get(get_origin(kind) or kind) or f"a {kind.__name__}"


def _as_type(value: object, kind: Any) -> object:
    """`value` in the form that the commands expect of the type `kind`."""
    outer = get_origin(kind) or kind
    if outer is str:
        text = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(text, str) and "\0" not in text:
            return text
    elif outer is Sequence:
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            return [_as_type(item, get_args(kind)[0]) for item in value]
    elif outer is Mapping:
        if isinstance(value, Mapping):
            return {_as_type(key, str): _as_type(item, get_args(kind)[1]) for key, item in value.items()}
    elif outer is bool:
        if not isinstance(value, str):  # "no" would count as true
            return bool(value)
    elif isinstance(value, outer):
        return value
    raise _WrongType
