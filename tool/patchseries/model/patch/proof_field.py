"""The Test-Command field of a header: a line for the shell that passes with the patch and fails without it."""

from __future__ import annotations

import re

from patchseries.errors import SeriesError
from patchseries.model.patch.header import field_pattern, with_field
from patchseries.model.patch.values import Patch, to_bytes, to_text

FIELD = "Test-Command"
_PATTERN = re.compile(field_pattern(FIELD))


def commands_in(header: bytes) -> list[str]:
    """The value of each such field. Unlike in other fields, spaces within a line count."""
    return [re.sub(r"[ \t]*\\?\r?\n[ \t]+", " ", value).strip() for value in _PATTERN.findall(to_text(header))]


def command_of(patch: Patch) -> str | None:
    """The patch's Test-Command, or None if it has none."""
    commands = commands_in(patch.header)
    if len(commands) > 1 or any(not command or "\0" in command for command in commands):
        raise SeriesError(
            f"patches/{patch.name}: {FIELD} {'stands twice' if commands[1:] else 'is not a line for the shell'}",
            hint=f"keep one field, with several commands joined by &&; `series header --test-command` replaces {FIELD}",
            code="bad-header",
        )
    return commands[0] if commands else None


def with_command(header: bytes, command: str) -> bytes:
    """The header with this as its only Test-Command, or with none if it is empty."""
    rest = to_bytes(_PATTERN.sub("", to_text(header)))
    return with_field(rest, FIELD, command) if command else rest


def quoted_out(header: bytes) -> tuple[bytes, list[str]]:
    """A header from elsewhere, with `> ` before each line of the field so that it never runs; and what to tell."""
    notes = [
        f"quoted out its {FIELD}, which will not run unless you set it with `series header --test-command`: {command}"
        for command in commands_in(header)
    ]
    return to_bytes(_PATTERN.sub(lambda field: re.sub(r"(?m)^(?=.)", "> ", field[0]), to_text(header))), notes
