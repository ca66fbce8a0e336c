"""The `---` and `+++` lines of a diff: a file name, and perhaps a date."""

from __future__ import annotations

import re
from typing import NamedTuple

from patchseries.model.patch.quoting import QUOTED, unquote

_DATE_AFTER_SPACE = re.compile(
    rb" +(?:\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d|(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*\d\d:\d\d|\d\d? \w{3} \d{4} \d\d:"
    rb"|\d+[-/.]\d+[-/.]\d+(?: +\d\d?:\d\d|$)|\((?:revision \d+|working copy|nonexistent|date \d+)\)$)"
)
_NAME_AND_LABEL = re.compile(rb"(/dev/null|\S+\.\w+) [^./]+")
_NEAR_EPOCH = re.compile(
    rb"(?:(?P<eve>1969-12-31|Wed Dec 31)|1970-01-01|Thu Jan +0?1)[ T](?P<hour>\d\d):(?P<minute>\d\d):00(?:\.0+)?"
    rb"(?: 19(?:69|70))?(?: ?(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?| ?[A-Z]{1,5})?(?: 19(?:69|70))?"
)
_ABSENT_IN_SUBVERSION = (b"(nonexistent)", b"(revision 0)")


class NameLine(NamedTuple):
    name: str | None
    """None for /dev/null."""
    is_dated_absent: bool
    """Whether its date is the one that `diff -N` gives a missing file. A real file may have that date too."""


def read_name_line(line: bytes) -> NameLine:
    """Split a `---` or `+++` line into the file's name and what its date says."""
    text = line[len(b"--- ") :].strip()
    if quoted := re.match(QUOTED, text):
        end = quoted.end()
    elif b"\t" in line:  # git ends a name that holds a space with a tab
        end = len(text.partition(b"\t")[0])
    elif labelled := _NAME_AND_LABEL.fullmatch(text):
        end = len(labelled[1])
    else:
        end = date.start() if (date := _DATE_AFTER_SPACE.search(text)) else len(text)
    name, stamp = text[:end].strip(), text[end:].strip()
    return NameLine(None if name == b"/dev/null" else unquote(name), stamp in _ABSENT_IN_SUBVERSION or _is_epoch(stamp))


def _is_epoch(stamp: bytes) -> bool:
    """Whether a timestamp is the start of 1970 in UTC. Without a numeric zone, any time that could be it counts."""
    time = _NEAR_EPOCH.fullmatch(stamp)
    if not time:
        return False
    if not stamp[:1].isdigit() and not re.search(rb" 19(69|70)\b", stamp):
        return False
    if not time["sign"]:
        return True
    local = (int(time["hour"]) - 24 * bool(time["eve"])) * 60 + int(time["minute"])
    zone = int(time["zone_hour"]) * 60 + int(time["zone_minute"] or 0)
    return local == (zone if time["sign"] == b"+" else -zone)
