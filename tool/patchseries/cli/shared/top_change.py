"""The output of `push` and `pop`."""

from patchseries.cli.shared.plain import say


def say_top_change(verb: str, names: list[str], top: str | None) -> None:
    say(*(f"{verb} {name}" for name in names), f"now at {top}" if top else "no patch is applied")
