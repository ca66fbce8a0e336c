"""The languages that the tool knows. A new one is a `Language`, and an entry here."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from patchseries.languages.cpp import CPP
from patchseries.languages.language import Language
from patchseries.languages.python.language import PYTHON

LANGUAGES = (PYTHON, CPP)


def language_of(path: str) -> Language:
    name = path.rpartition("/")[2]
    return _by_suffix(name[max(name.rfind("."), 0) :])


@lru_cache
def _by_suffix(suffix: str) -> Language:
    """Any other kind of file is not read. It may be a template for C++, so its scopes are guessed in that way."""
    other = replace(CPP, suffixes=(suffix,), comment=b"#", read=lambda data: None)
    return next((language for language in LANGUAGES if suffix in language.suffixes), other)
