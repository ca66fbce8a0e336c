"""The one part of the zip format that `zipfile` does not expose."""

from __future__ import annotations

import struct

LOCAL_HEADER_SIZE = 30


def data_offset(local_header: bytes | memoryview) -> int:
    """How far behind its header a member's data begins."""
    name_length, extra_length = struct.unpack_from("<HH", local_header, LOCAL_HEADER_SIZE - 4)
    return int(LOCAL_HEADER_SIZE + name_length + extra_length)
