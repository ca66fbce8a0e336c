"""Patches that came as mail."""

from __future__ import annotations

import re

from patchseries.model.patch.header import header_field

_MESSAGE_START = re.compile(rb"^(?=From \S+ +\w{3} \w{3} +\d+ \d\d:\d\d)", re.MULTILINE)
_ENCODED = re.compile(rb"^Content-(?:Transfer-Encoding: *(?:quoted-printable|base64)|Type: *multipart/)", re.I | re.M)
_KEPT_FIELDS = ("From", "Date", "Subject")


def decoded_mail(data: bytes) -> bytes:
    """`data` with each encoded or multipart mail in it turned into plain text. Any other text stays as it is."""
    if not _ENCODED.search(data):
        return data
    return b"".join(
        _as_plain_text(message) if _ENCODED.search(_fields_of(message)) else message
        for message in _MESSAGE_START.split(data)
    )


def is_cover_letter(data: bytes) -> bool:
    """Whether this is one mail, numbered 0, as `git format-patch --cover-letter` writes it."""
    subject = header_field(_fields_of(data), "Subject") or ""
    return bool(re.match(r"\[[^]]*\b0+/\d+\]", subject)) and len(_MESSAGE_START.findall(data)) <= 1


def _fields_of(message: bytes) -> bytes:
    """The message's opening block of `Name: value` lines."""
    fields = re.match(rb"(?:From .*\n)?(?:[\w-]+:.*\n(?:[ \t].*\n)*)*", message)
    return fields[0] if fields else b""


def _as_plain_text(raw: bytes) -> bytes:
    from email import message_from_bytes, policy

    message = message_from_bytes(raw, policy=policy.default)
    fields = [message.get_unixfrom(), *(f"{name}: {message[name]}" for name in _KEPT_FIELDS if name in message)]
    parts = (part for part in message.walk() if part.get_content_subtype() not in ("html", "pgp-signature"))
    bodies = [body for part in parts if isinstance(body := part.get_payload(decode=True), bytes)]
    head = "".join(f"{field}\n" for field in fields if field).encode(errors="surrogateescape")
    return b"\n".join([head, *bodies])
