"""Refuse a stored patch whose diff, or part of it, cannot be read. It would otherwise pass for an empty patch."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from patchseries.errors import SeriesError

_REMAKE = "save it as a plain unified diff"
_SIGNS = (
    (rb"\A(\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|PK\x03\x04)", "is compressed", "unpack it"),
    (rb"\0", "holds binary data, or is saved as UTF-16", "save it as UTF-8 text"),
    (rb"^(GIT binary patch|Binary files .* differ)\r?$", "changes a binary file", "copy that into the image instead"),
    (rb"^(\x1b\[[0-9;]*m)+(diff |--- |\+\+\+ |@@ )", "holds colour codes", "make the diff again, with --no-color"),
    (rb"\Aversion https?://\S+\s+oid \w+:", "is a Git LFS pointer", "fetch its content with `git lfs pull`"),
    (
        rb"(?i)\A\s*<(!doctype|html|\?xml)",
        "is a web page",
        "download the raw diff; on GitHub, add .diff to the URL",
    ),
    (rb"^\d+(,\d+)?[acd]\d+(,\d+)?\r?\n[<>] ", "is in diff's default format", "make it again with `diff -u`"),
)
_SIGNS_WITHOUT_DIFF = (
    (rb"(?i)^Content-Transfer-Encoding: *(base64|quoted-printable)", "is an encoded mail", _REMAKE),
    (rb"^(--- \S[^\n]*\n\+\+\+|Index: \S|diff -\S| \d+ files? changed)", "has lost its hunks", _REMAKE),
)
_HEADER_START = re.compile(rb"(?im)\A\s*\Z|^(Subject|Description|From|Author|Origin|Test-Command):")


class Unreadable(SeriesError):
    """A patch file, or part of it, is not a diff that can be trusted to mean one thing."""

    code = "unreadable-patch"


class OnlyFreeText(Unreadable):
    """The patch holds text and no diff. That may be a description, or what a failed download left."""


def refuse_unreadable(text: bytes, name: str) -> None:
    """Refuse text outside the diffs if it shows that a diff is hidden there, as by compression or colour codes."""
    _refuse_signs(text, name, _SIGNS)


def require_plain_header(data: bytes, name: str) -> None:
    """A patch with no diff yet may hold a header, and nothing else."""
    _refuse_signs(data, name, _SIGNS_WITHOUT_DIFF)
    if header_without_diff(data) != data:
        hint = f"{_REMAKE}; if it is only a description so far, begin it with `Subject: `"
        raise OnlyFreeText(f"{name} has content, but no readable diff", hint=hint)


def header_without_diff(header: bytes) -> bytes:
    """`header` as a patch with no diff must have it: free text becomes the subject, or it would be refused."""
    text = header.removeprefix(BOM_UTF8)
    return header if _HEADER_START.search(text) else b"Subject: " + text.lstrip()


def _refuse_signs(text: bytes, name: str, signs: tuple[tuple[bytes, str, str], ...]) -> None:
    for pattern, what, hint in signs if text else ():
        if re.search(pattern, text.removeprefix(BOM_UTF8), re.MULTILINE):
            raise Unreadable(f"{name} {what}, so its diff cannot be read", hint=hint)
