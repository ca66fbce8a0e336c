"""An error is a message, the evidence for it, and what to do next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from patchseries.error_codes import ErrorCode

NOTHING_CHANGED = "nothing was changed"


class SeriesError(Exception):
    """A refusal or failure that the user can act on."""

    exit_status = 1
    code: ErrorCode = "refused"
    """The kind of error, for programs. Unlike the message, it stays the same between releases."""

    def __init__(
        self, message: str, *, details: Iterable[str] = (), hint: str | None = None, code: ErrorCode | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.message = message
        self.details = list(details)
        self.hints = [hint] if hint else []

    def parts(self) -> list[SeriesError]:
        """Each error, where several are reported together; otherwise this one alone."""
        return [self]

    def json_form(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message, "details": self.details, "hints": self.hints}

    def copy(self) -> SeriesError:
        """A plain error that says the same, and whose details and hints can be added to."""
        twin = SeriesError(self.message, details=self.details, code=self.code)
        twin.hints = list(self.hints)
        return twin


class UsageError(SeriesError):
    """The arguments contradict each other or make no sense."""

    exit_status = 2
    code = "usage"


class ConflictWaits(SeriesError):
    """A pin move stopped at a conflict, and must end before anything else changes."""

    exit_status = 3
    code = "conflict-waits"


class AlreadyFinished(SeriesError):
    """The same job was interrupted earlier, and has just been finished. It is no failure."""

    exit_status = 0
    code = "already-finished"


class Problems(SeriesError):
    """Several errors, found in one pass and reported together. Its code is that of the first."""

    def __init__(self, errors: Sequence[SeriesError], *, hint: str | None = None) -> None:
        self._errors = [part for error in errors for part in error.parts()]
        super().__init__("; ".join(error.message for error in self._errors), code=self._errors[0].code)
        for error in self._errors:
            error.details = [detail for detail in error.details if detail != NOTHING_CHANGED]
        self._errors[-1].details.append(NOTHING_CHANGED)
        if hint:
            self._errors[-1].hints.append(hint)
        self.details = [detail for error in self._errors for detail in error.details]
        self.hints = [hint for error in self._errors for hint in error.hints]

    def parts(self) -> list[SeriesError]:
        return self._errors


def unknown(kind: str, name: str, known: Iterable[str], *, hint: str) -> SeriesError:
    """The error for a name that does not exist, with the nearest that do."""
    import difflib

    def stem(path: str) -> str:
        """Any two patches of a pin look alike by their folder and suffix, so the rest must be close too."""
        return path.rpartition("/")[2].removesuffix(".patch")

    names = sorted(known)
    stems = difflib.get_close_matches(stem(name), set(map(stem, names)), n=3)
    close = difflib.get_close_matches(name, [each for each in names if stem(each) in stems], n=3)
    if close:
        hint = f"did you mean {' or '.join(close)}?"
    elif names:
        hint = f"choose from {', '.join(abridged(names))}; or {hint}"
    return SeriesError(f"there is no {kind} named {name}", hint=hint, code="unknown-name")


def at_most_one(arguments: Mapping[str, object]) -> None:
    """Refuse if several of these arguments were given. The keys are their spellings for the message."""
    if len(given := [name for name, value in arguments.items() if value]) > 1:
        raise UsageError(f"{' and '.join(given)} do not go together", hint="give one of them")


def only_for(purpose: str, is_at_hand: object, arguments: Mapping[str, object]) -> None:
    """Refuse if any of these arguments was given, unless their purpose is at hand."""
    for name, value in arguments.items():
        if value and not is_at_hand:
            raise UsageError(f"{name} is only for {purpose}", hint="leave it out, or ask for that")


def from_os_error(error: OSError) -> SeriesError:
    """Describe a failure of the system, such as a full disk, as the tool describes its own refusals."""
    where = error.filename2 or error.filename
    return SeriesError(
        f"{where}: {error.strerror}" if where else str(error),
        hint="check the path, its permissions and the free space, then run the same command again",
        code="os-error",
    )


def abridged(items: Sequence[str], most: int = 12) -> list[str]:
    """The first `most` items, and a last one that counts the rest."""
    return list(items) if len(items) <= most else [*items[:most], f"and {len(items) - most} more"]


def counted(number: int, noun: str) -> str:
    """Such as "1 patch" or "2 patches"."""
    plural = "es" if noun.endswith("ch") else "s"
    return f"{number} {noun}{'' if number == 1 else plural}"


def file_line(path: str, line: int | None) -> str:
    """The FILE:LINE form that editors follow."""
    return f"{path}:{line}" if line else path


def printable(text: str) -> str:
    """Spell out control characters, so that a file's text cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def describe(error: SeriesError) -> str:
    """The lines that the command line prints for an error."""
    lines = []
    for part in error.parts():
        lines.append(f"{'error' if part.exit_status else 'note'}: {part.message}")
        lines += [f"  {detail}" for detail in part.details]
        lines += [f"hint: {hint}" for hint in part.hints]
    return printable("\n".join(lines))
