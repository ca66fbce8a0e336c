"""Cache how a patch was carried, by the content of everything that decides it, so that no run does it twice.

This only saves time. What a person answered at a conflict is remembered by `answers.py`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

from patchseries.model.patch.values import Edit, File, FileDiff, Hunk, Patch, sha256, to_bytes, to_text
from patchseries.model.tree import Patched, Tree
from patchseries.rebase.carry import Carried, carry, is_untouched
from patchseries.rebase.code import Code, Place, code_of
from patchseries.rebase.conflict import Conflict, Location
from patchseries.rebase.edit_result import EditResult, Landing
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.whole_files import FileResult

_RECORDS = (
    Carried,
    Conflict,
    Edit,
    EditResult,
    File,
    FileDiff,
    FileResult,
    Hunk,
    Landing,
    Location,
    Patch,
    Place,
    Redirect,
)
_RECORD_NAMED = {record.__name__: record for record in _RECORDS}


class Notes(Protocol):
    """A store of JSON values by name. It may forget any of them."""

    def get_note(self, name: str) -> Any: ...

    def put_note(self, name: str, value: Any) -> None: ...


class CarryCache:
    """`engine` identifies the code that does the carrying, since another version may decide otherwise."""

    def __init__(self, notes: Notes, engine: str) -> None:
        self._notes, self._engine = notes, engine

    def carry(self, patch: Patch, old: Patched, new: Patched, redirects: Sequence[Redirect] = ()) -> Carried:
        """The result of `carry.carry`."""
        redirects = [redirect for redirect in redirects if redirect.old in patch.paths]
        if not redirects and is_untouched(patch, old, new):
            return carry(patch, old, new)
        inputs = [self._engine, _encoded((patch, tuple(redirects)), old), _identity(old), _identity(new)]
        name = f"carried-{sha256(json.dumps(inputs).encode())}"
        if (saved := self._notes.get_note(name)) is not None:
            carried: Carried = _decoded(saved, old, new)
            return carried._replace(changes=new.attempt(carried.patch).changes) if carried.patch else carried
        carried = carry(patch, old, new, redirects)
        self._notes.put_note(name, _encoded(carried._replace(changes={}), old))
        return carried


def _identity(tree: Patched) -> list[object]:
    return [_tree_digest(tree.pristine), [(path, file and _file_digest(file)) for path, file in tree.changes.items()]]


@lru_cache(maxsize=4)
def _tree_digest(tree: Tree) -> str:
    return sha256(json.dumps(sorted(tree.entries.items())).encode())


@lru_cache(maxsize=4096)
def _file_digest(file: File) -> str:
    return sha256(file.data) + "x" * file.executable


def _encoded(value: Any, old: Patched) -> Any:
    """JSON for a result. A file of either tree is stored as its path."""
    if isinstance(value, bytes):
        return {"bytes": to_text(value)}
    if isinstance(value, Code):
        return {"old" if (file := old.get(value.path)) and file.data == value.data else "new": value.path}
    if isinstance(value, _RECORDS):
        fields = value._asdict() if isinstance(value, tuple) else vars(value)
        return {type(value).__name__: {field: _encoded(each, old) for field, each in fields.items()}}
    if isinstance(value, dict):
        return {"dict": {key: _encoded(each, old) for key, each in value.items()}}
    return [_encoded(each, old) for each in value] if isinstance(value, tuple) else value


def _decoded(value: Any, old: Patched, new: Patched) -> Any:
    if not isinstance(value, dict):
        return tuple(_decoded(each, old, new) for each in value) if isinstance(value, list) else value
    ((kind, content),) = value.items()
    if kind == "bytes":
        return to_bytes(content)
    if kind in ("old", "new"):
        return code_of(content, ((old if kind == "old" else new).get(content) or File(b"")).data)
    fields = {key: _decoded(each, old, new) for key, each in content.items()}
    return fields if kind == "dict" else _RECORD_NAMED[kind](**fields)
