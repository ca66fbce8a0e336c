"""Syntax trees leave comments out, so a merge is checked afterwards for comments that it lost or kept wrongly."""

from __future__ import annotations

import re
from collections import Counter

from patchseries.languages.lines import is_pragma
from patchseries.languages.python.parsed import PythonFile


def are_comments_merged(base: PythonFile, ours: PythonFile, theirs: PythonFile, merged: PythonFile) -> bool:
    """Whether each comment stands as often as upstream has it, plus those that we add and less those that we remove."""
    before, mine, new, result = map(_comments, (base, ours, theirs, merged))
    if merged.data == theirs.data:
        # Upstream has our code. What we said about it may go, but not what we told a linter or compiler.
        return not any(map(is_pragma, (mine - before) - (new - before)))
    added, removed = (mine - before) - (new - before), (before - mine) - (before - new)
    return not ((new + added) - removed) - result and not any(
        result[text] > new[text] - removed[text] for text in removed
    )


def _comments(file: PythonFile) -> Counter[bytes]:
    return Counter(map(bytes.rstrip, re.findall(rb"#.*", file.data)))
