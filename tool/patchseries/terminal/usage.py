"""Rules between arguments that typer cannot state."""

from patchseries.errors import UsageError


def at_most_one(arguments: dict[str, object]) -> None:
    """Refuse if several of these arguments were given. The keys are their spellings for the message."""
    if len(given := [name for name, value in arguments.items() if value]) > 1:
        raise UsageError(f"{' and '.join(given)} do not go together", hint="give one of them")
