"""The text of an answers file: a JSON object on each line, so that any union of two files' lines is a sound file.

git may keep a line that one branch deleted, so a forgotten answer leaves its id behind. That also makes it safe to read
every side of a conflict that git has marked.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from patchseries.model.git_conflicts import has_conflict_markers
from patchseries.model.patch.values import Patch, sha256, without_pin

Record = dict[str, Any]
"""One answer: the `patches` that it has served, its `kind`, and that kind's fields."""

_KINDS = ("resolution", "move", "accept")
_HEADER = {"format": 2}


def read_records(data: bytes) -> tuple[list[Record], set[str]]:
    """The answers that hold, and the id of every answer that is mentioned. Raises ValueError for a bad line."""
    records: dict[str, Record] = {}
    forgotten = set()
    for number, line in enumerate(data.splitlines(), 1):
        if not line.decode("utf-8-sig", "replace").strip("= \t") or has_conflict_markers(line):
            continue
        try:
            for record in _records_in(json.loads(line)):
                if "forgotten" in record:
                    forgotten.add(str(record["forgotten"]))
                elif record["kind"] not in _KINDS or not isinstance(record["patches"], list) or not record["patches"]:
                    raise ValueError
                else:
                    known = records.setdefault(_id(record), record)
                    known["patches"] = list(dict.fromkeys(map(str, known["patches"] + record["patches"])))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(f"line {number}") from None
    return [record for key, record in records.items() if key not in forgotten], {*records, *forgotten}


def write_records(records: Iterable[Record], earlier: set[str]) -> bytes:
    """Those of the `earlier` ids that are not among the records are written as forgotten."""
    by_id = {_id(record): record for record in records}
    lines = sorted(json.dumps(record | {"id": key}) for key, record in by_id.items())
    lines += [json.dumps({"forgotten": key}) for key in sorted(earlier - by_id.keys())]
    return "".join(f"{line}\n" for line in [json.dumps(_HEADER), *lines]).encode()


def content_of(patch: Patch) -> str:
    """A digest of the lines that a patch adds and removes."""
    lines = (line for diff in patch.diffs for hunk in diff.hunks for line in hunk.lines if line[:1] != b" ")
    return sha256(b"".join(lines))


def note_use(served: list[str], patch: Patch) -> None:
    """Add the patch to an answer's `patches`, so that --redo finds it by that name too."""
    if without_pin(patch.name) not in served:
        served.append(without_pin(patch.name))


def _id(record: Record) -> str:
    """It leaves out `patches`, which grows as the answer is used."""
    return sha256(json.dumps(record | {"patches": None}, sort_keys=True).encode())[:16]


def _records_in(line: Any) -> Iterator[Record]:
    if line.get("format") == 1:
        yield from _records_in_format_1(line)
    elif line != _HEADER:
        if "forgotten" not in line and line.pop("id") != _id(line):
            raise ValueError
        yield line


def _records_in_format_1(saved: Any) -> Iterator[Record]:
    """Format 1 is one line. It lists the newest resolution first, and each place of a redirect in a row of its own."""
    for rank, (patches, content, rows, other_edits) in enumerate(reversed(saved["resolutions"])):
        blocks = [dict(zip(("key", "path", "scope", "setting", "text", "partners"), x, strict=True)) for x in rows]
        fields = {"content": content, "blocks": blocks, "other_edits": other_edits, "rank": rank}
        yield {"patches": patches, "kind": "resolution", **fields}
    for patches, edit, _, _, candidates in saved["redirects"]:
        places = [row[2:4] for row in saved["redirects"] if row[1] == edit]
        yield {"patches": patches, "kind": "move", "edit": edit, "places": places, "candidates": candidates}
    for patch, finding in saved["accepted"]:
        yield {"patches": [patch], "kind": "accept", "finding": finding, "release": None, "content": None}
