"""Keep credentials out of everything that is printed or stored."""

from __future__ import annotations

import re


def without_credentials(text: str) -> str:
    """Drop the user and password of each URL in `text`. An SSH user name is no secret, and is needed."""
    text = re.sub(r"(ssh://[^/:@\s]+):[^/\s]*@", r"\1@", text)
    return re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text)


def redacted(text: str) -> str:
    """Drop the credentials and the query of each URL in `text`, since a query may hold a signed token."""
    return re.sub(r"(?i)(https?://[^?\s]*)\?\S*", r"\1", without_credentials(text))
