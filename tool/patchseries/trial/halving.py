"""Find the first bad patch of a series by halving, where some states cannot be tested."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

Verdict = Literal["good", "bad", "skip"]


def narrow(good: int, bad: int, test: Callable[[int], Verdict]) -> tuple[int, int]:
    """Close in on the step from good to bad. Each number is a count of applied patches.

    Gives the last count known to be good and the first known to be bad. They are neighbours, unless every count
    between them was skipped.
    """
    skipped = set()
    while untested := [count for count in range(good + 1, bad) if count not in skipped]:
        count = untested[(len(untested) - 1) // 2]
        verdict = test(count)
        if verdict == "good":
            good = count
        elif verdict == "bad":
            bad = count
        else:
            skipped.add(count)
    return good, bad
