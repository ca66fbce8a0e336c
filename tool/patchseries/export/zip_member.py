"""A series in the forms that people deploy. Each is the same bytes on every machine."""

from __future__ import annotations

import zipfile


def plain_member(name: str, *, executable: bool = False) -> zipfile.ZipInfo:
    """A zip entry with no date and no compression, since deflate's output differs between zlib builds."""
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr = 3, (0o100755 if executable else 0o100644) << 16
    return member
