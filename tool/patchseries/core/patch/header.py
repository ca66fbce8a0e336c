"""The DEP-3 header of a patch."""

from __future__ import annotations

import re

from patchseries.core.patch.model import to_bytes, to_text


def subject_of(header: bytes) -> str:
    """The Subject or Description field, else the first line of free text."""
    text = to_text(header).removeprefix("\ufeff").replace("\r\n", "\n")
    if field := re.search(r"^Subject:(.*(?:\n[ \t].+)*)|^Description:(.+)", text, re.MULTILINE | re.IGNORECASE):
        return re.sub(r"^\[PATCH[^]]*\] *", "", " ".join((field[1] or field[2] or "").split()))
    return text.strip().partition("\n")[0].strip("# ")


def header_from(description: str) -> bytes:
    """A header whose Subject is the description's first line."""
    subject, _, rest = description.strip().partition("\n")
    paragraphs = [f"Subject: {subject.strip()}", rest.strip("\n")] if subject else []
    return to_bytes("".join(f"{paragraph}\n\n" for paragraph in paragraphs if paragraph))
