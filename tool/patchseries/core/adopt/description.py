"""The prose of a foreign patch, as our header."""

from __future__ import annotations

import re
from codecs import BOM_UTF8

from patchseries.core.patch.parse import check_header, refuse_stray_changes
from patchseries.core.patch.sections import Sections

_COMMIT = re.compile(rb"(From|commit) [0-9a-f]{7,}\b")
_DIFFSTAT = re.compile(
    rb"^(?:---\n)?(?: \S.* \| +(?:\d+|Bin).*\n)+ \d+ files? changed.*\n(?: (?:create|delete|rename|mode) .*\n)*",
    re.MULTILINE,
)


def description_of(parsed: Sections, name: str) -> bytes:
    """The text above the first diff, and the message of each later commit."""
    texts = [parsed.header.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")]
    for lines in [*(section.text_before for section in parsed.sections[1:]), parsed.text_after]:
        start = next((index for index, line in enumerate(lines) if _COMMIT.match(line)), len(lines))
        refuse_stray_changes(lines[:start], name)
        texts.append(b"".join(lines[start:]))
    kept = (_DIFFSTAT.sub(b"", text).strip(b"\n").removesuffix(b"\n---").rstrip(b"\n") for text in texts)
    header = b"".join(text + b"\n\n" for text in kept if text.strip())
    check_header(header, name)
    return header
