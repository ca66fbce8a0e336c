"""Files that a foreign diff names and no pinned package has: which may be left out, and what to say of the rest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Literal

from patchseries.error_codes import ErrorCode
from patchseries.errors import SeriesError, abridged

_TEST_OR_DOC = re.compile(
    r"(^|/)(tests?|docs?|examples?|benchmarks?|\.github|\.buildkite)/|\.(md|rst)$|(^|/)test_[^/]*$|_test\.py$"
)
_COMPILED_SOURCE = re.compile(r"\.(c|cc|cpp|cu|cuh|h|hpp|inl|hip|rs|cmake)$|(^|/)CMakeLists\.txt$")

Kind = Literal["test-or-doc", "missing", "metadata", "compiled", "outside"]
"""`missing` lies in a pinned package, so the diff is for another release; `outside` lies in none."""

_REFUSALS: dict[Kind, tuple[ErrorCode, str, str | None]] = {
    "missing": ("unshipped-missing", "changes files that the pinned release does not have", None),
    "metadata": (
        "unshipped-metadata",
        "changes packaging metadata, which a patch cannot hold",
        "settle requirements when you install the package; pass --drop-unshipped to import the rest",
    ),
    "compiled": (
        "unshipped-compiled",
        "changes compiled source, which a wheel holds only as binaries, so it would have no effect",
        "pin a git commit and build from source; or pass --drop-unshipped to import the rest without it",
    ),
    "outside": (
        "unshipped-outside",
        "changes files that no pinned package has",
        "say where they are with --pin, -p or --directory (`--directory .` is site-packages itself); "
        "if its paths start from two different folders, split the diff and import each part; "
        "or pass --drop-unshipped to import the rest",
    ),
}


class Unshipped(Exception):
    """No pinned tree has this file, or a place for it."""

    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind = name, kind


def is_test_or_doc(name: str) -> bool:
    return bool(_TEST_OR_DOC.search(name))


def outside_packages(name: str) -> Unshipped:
    """Classify, by its name, a file that lies in no pinned package."""
    if is_test_or_doc(name):
        return Unshipped(name, "test-or-doc")
    return Unshipped(name, "compiled" if _COMPILED_SOURCE.search(name) else "outside")


def refusals(label: str, files: Sequence[Unshipped], *, drop: bool) -> list[SeriesError]:
    """One error for each kind of file that may not be left out. `drop` is --drop-unshipped."""
    return [
        SeriesError(f"{label} {reason}", details=abridged(names), hint=hint, code=code)
        for kind, (code, reason, hint) in _REFUSALS.items()
        if (kind == "missing" or not drop) and (names := [file.name for file in files if file.kind == kind])
    ]
