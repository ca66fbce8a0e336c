"""How the library tells its caller about things that are not results."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext


class Reporter:
    """Says nothing. Subclass it to show warnings and progress; progress is reported from threads."""

    def warn(self, message: str) -> None:
        """Called with something that may need the user's attention."""

    def note(self, message: str) -> None:
        """Called with something that the tool decided or is waiting for."""

    def working(self, stage: str | None) -> AbstractContextManager[None]:
        """Entered around work that may take a while. None means that another program may use the terminal meanwhile."""
        return nullcontext()

    def expect(self, label: str, size: int) -> None:
        """`size` more bytes of `label` are about to be read."""

    def advance(self, label: str, size: int) -> None:
        """`size` bytes of `label` were read."""
