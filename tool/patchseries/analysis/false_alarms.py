"""The header field with which a patch overrules one of the type checker's findings."""

from __future__ import annotations

import re
from collections.abc import Iterator

from patchseries.errors import SeriesError
from patchseries.model.patch.header import header_fields
from patchseries.model.patch.values import Patch

FIELD = "False-Alarm"
_VALUE = re.compile(r"([^,]+\.pyi?) (\w+) ?(?:,.*)?")


def false_alarms(patch: Patch) -> Iterator[tuple[str, str, str]]:
    """For each `False-Alarm: PATH NAME, reason` in the header: the patch's name, the path and the name."""
    for value in header_fields(patch.header, FIELD):
        if not (parts := _VALUE.fullmatch(value)):
            raise SeriesError(
                f"patches/{patch.name}: cannot read `{FIELD}: {value}`",
                hint=f"write one file and one name in each field, as in `{FIELD}: demo/app.py tokens, your reason`",
                code="bad-header",
            )
        yield patch.name, parts[1], parts[2]
