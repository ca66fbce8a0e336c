"""A series as mails that `git am` takes in upstream's own checkout."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from email.header import Header
from email.utils import format_datetime, formataddr, parseaddr, parsedate_to_datetime
from typing import NamedTuple

from patchseries.model.patch.header import subject_of
from patchseries.model.patch.render import render_diffs
from patchseries.model.patch.values import FileDiff, Patch, to_bytes, to_text

_BUILT_FROM = {
    "sglang/": "python/sglang/",
    "sgl_kernel/": "sgl-kernel/python/sgl_kernel/",
    "flashinfer/data/include/": "include/",
    "flashinfer/data/csrc/": "csrc/",
    "flashinfer/data/": "3rdparty/",
}
"""Folders of installed packages that their projects' repositories keep elsewhere. The first that fits counts."""

_FIELD = r"(?im)^(?:{}):.*\n?(?:[ \t]+\S.*\n?)*"
_OF_AN_EARLIER_MAIL = "MIME-Version|Content-Type|Content-Transfer-Encoding|Message-Id"
_FOR_THIS_REPOSITORY = (
    "Origin|Forwarded|Verified|Prebuilt-Modules|Last-Update|Applied-Upstream|Test-Command|False-Alarm"
)
_LOST_BY_GIT = r"(?m)^(?=---\s|diff -|Index: |From \S+ .*\d:\d\d)|\A(?=(?i:From|Date|Subject):|\[PATCH\])"
"""git takes such a line for the start of the diff or of the next mail, or at the top for one of the mail's fields."""


class Author(NamedTuple):
    name: str
    address: str


def repository_path(path: str) -> str:
    """Where upstream's repository has a file of the installed package."""
    return next((new + path.removeprefix(old) for old, new in _BUILT_FROM.items() if path.startswith(old)), path)


def author_of(patch: Patch) -> Author | None:
    """The author in the header's `From` or `Author` field. A bare name gets an empty address."""
    field = _value(_author_field(_text_of(patch)))
    if found := re.match(r"(.*?)\s*<([^<>\s]*)>", field):
        return Author(found[1].strip('"') or found[2], found[2])
    if "@" in (address := parseaddr(field)[1]):
        return Author(parseaddr(field)[0] or address, address)
    return Author(field, "") if field else None


def render_mbox(patches: Sequence[Patch], authors: Sequence[Author], path_in_checkout: Callable[[str], str]) -> bytes:
    def moved(diff: FileDiff) -> FileDiff:
        old, new = (path and path_in_checkout(path) for path in (diff.old_path, diff.new_path))
        return diff._replace(old_path=old, new_path=new)

    return b"".join(
        _mail(patch._replace(diffs=tuple(map(moved, patch.diffs))), author, f"[PATCH {number}/{len(patches)}]")
        for number, (patch, author) in enumerate(zip(patches, authors, strict=True), 1)
    )


def _mail(patch: Patch, author: Author, prefix: str) -> bytes:
    header = _text_of(patch)
    subject = subject_of(to_bytes(header)) or patch.name.rpartition("/")[2].removesuffix(".patch")
    body = to_bytes(_body(header, subject)) + render_diffs(patch.diffs) + b"\n"
    is_plain = b"\r" not in body  # git drops the CR of a plain mail's CRLF
    lines = [
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001",  # the fixed date by which programs know git's mails
        f"From: {formataddr((_as_valid_utf8(author.name), author.address.encode('ascii', 'replace').decode()))}",
        *([f"Date: {date}"] if (date := _date(_date_field(header))) else []),
        f"Subject: {prefix} {subject if subject.isascii() else Header(_as_valid_utf8(subject), 'utf-8').encode()}",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=UTF-8",
        f"Content-Transfer-Encoding: {'8bit' if is_plain else 'base64'}",
    ]
    return "\n".join([*lines, "", ""]).encode() + (body if is_plain else base64.encodebytes(body) + b"\n")


def _as_valid_utf8(text: str) -> str:
    return to_bytes(text).decode(errors="replace")


def _body(header: str, subject: str) -> str:
    """The commit message, then `---`, then the fields that mean something only here, which git leaves out."""
    header = re.sub(r"(?ms)^---\n(?: \S.*\|.*?files? changed[^\n]*|\s*\Z)", "", header)  # an imported mail's summary
    notes = "".join(re.findall(_FIELD.format(_FOR_THIS_REPOSITORY), header))
    # Only the fields that the mail's own header carries are left out. Other lines that begin alike are prose.
    carried = filter(None, (re.search(_FIELD.format("Subject"), header), _author_field(header), _date_field(header)))
    for field in sorted(carried, key=lambda field: -field.start()):
        header = header[: field.start()] + header[field.end() :]
    opening, gap, later = ("\n" + header).partition("\n\n")
    message = re.sub(_FIELD.format(_OF_AN_EARLIER_MAIL), "", opening + gap) + later
    message = re.sub(_FIELD.format(_FOR_THIS_REPOSITORY), "", message)
    message = re.sub(_FIELD.format("Description"), lambda field: _description(field[0]), message).strip("\n")
    first, _, rest = message.partition("\n")
    message = (rest if first.strip("# ") == subject else message).strip("\n")
    message = re.sub(_LOST_BY_GIT, "> ", re.sub(r"\n{3,}", "\n\n", message) + "\n").lstrip("\n")
    return f"{message}---\n{notes.rstrip()}\n\n" if notes else f"{message}---\n"


def _description(field: str) -> str:
    """A Description field as plain text. DEP-3 indents its lines, and writes an empty one as a dot."""
    return re.sub(r"(?m)^ (?:\.$)?", "", field.partition(":")[2])


def _text_of(patch: Patch) -> str:
    return re.sub(r"\AFrom \S+ .*\n", "", to_text(patch.header).removeprefix("\ufeff").replace("\r\n", "\n"))


def _value(field: re.Match[str] | None) -> str:
    return " ".join(field[0].partition(":")[2].split()) if field else ""


def _author_field(header: str) -> re.Match[str] | None:
    """Below the first paragraph, a `From:` with no address is prose."""
    senders = re.finditer(_FIELD.format("From"), header)
    sender = next((x for x in senders if "@" in x[0] or "\n\n" not in header[: x.start()]), None)
    return sender if _value(sender) else re.search(_FIELD.format("Author"), header)


def _date_field(header: str) -> re.Match[str] | None:
    """The first field that holds a date. Without one, git uses the time of the commit."""
    fields = (field for name in ("Date", "Last-Update") for field in re.finditer(_FIELD.format(name), header))
    return next(filter(_date, fields), None)


def _date(field: re.Match[str] | None) -> str | None:
    """A field's date in mail format."""
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError):
            date = parse(_value(field))
            return format_datetime(date.replace(tzinfo=date.tzinfo or timezone.utc))
    return None
