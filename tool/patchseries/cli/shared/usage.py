"""Rules between arguments that typer cannot state."""

from patchseries.errors import UsageError


def at_most_one(arguments: dict[str, object]) -> None:
    if len(given := [name for name, value in arguments.items() if value]) > 1:
        raise UsageError(f"{' and '.join(given)} do not go together", hint="give one of them")
