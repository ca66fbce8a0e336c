"""The DEP-3 header of a patch."""

from __future__ import annotations

import re

from patchseries.model.patch.values import to_bytes, to_text


def subject_of(header: bytes) -> str:
    """The Subject or Description field, else the first line of free text."""
    text = to_text(header).removeprefix("\ufeff").replace("\r\n", "\n")
    if field := re.search(r"^Subject:(.*(?:\n[ \t].+)*)|^Description:(.+)", text, re.MULTILINE | re.IGNORECASE):
        return re.sub(r"^\[PATCH[^]]*\] *", "", " ".join((field[1] or field[2] or "").split()))
    for name in ("Origin", "Test-Command"):
        text = re.sub(field_pattern(name), "", text)
    return text.strip().partition("\n")[0].strip("# ")


def header_from(description: str) -> bytes:
    """A header whose Subject is the description's first line."""
    subject, _, rest = description.strip().partition("\n")
    paragraphs = [f"Subject: {subject.strip()}", rest.strip("\n")] if subject else []
    return to_bytes("".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph))


def header_field(header: bytes, name: str) -> str | None:
    """The value of the first `name:` field, with its continuation lines joined, or None if there is none."""
    return next(iter(header_fields(header, name)), None)


def header_fields(header: bytes, name: str) -> list[str]:
    """The value of each `name:` field, with its continuation lines joined."""
    values = re.findall(field_pattern(name), to_text(header))
    return [" ".join(value.split()) for value in values]


def with_field(header: bytes, name: str, value: str) -> bytes:
    """The header with a field set: in its old place, else after the opening fields, else in a new paragraph."""
    text = to_text(header)
    newline = "\r\n" if "\r\n" in text else "\n"
    line = f"{name}: {' '.join(value.strip().splitlines())}{newline}"
    if field := re.search(field_pattern(name), text):
        return to_bytes(text[: field.start()] + line + text[field.end() :])
    if opening := re.match(r"\ufeff?(?:[\w-]+:.*\n(?:[ \t]+\S.*\n)*)+", text):
        return to_bytes(opening[0] + line + text[opening.end() :])
    earlier = text.rstrip("\r\n")
    return to_bytes((earlier + newline * 2 if earlier else "") + line + newline)


def field_pattern(name: str) -> str:
    return rf"(?im)^\ufeff*{re.escape(name)}:(.*(?:\n[ \t]+\S.*)*\n?)"
