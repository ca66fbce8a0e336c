"""Who the user is to git."""

from __future__ import annotations

import re
from pathlib import Path


def git_author(folder: Path) -> tuple[str, str] | None:
    """The name and address that a commit made in `folder` would have, or None if git is missing or has none."""
    try:
        import git
    except ImportError:
        return None
    status, identity, _ = git.Git(folder).var("GIT_AUTHOR_IDENT", with_extended_output=True, with_exceptions=False)
    found = re.match(r"(.+) <(.+)>", identity)
    return (found[1], found[2]) if found and not status else None
