"""The arguments of apply, status and revert, read without typer.

The exported pyz has nothing else. `series` tries this first, because importing typer takes a good
part of the whole job; whatever is not understood here goes to typer, with its help and its errors.
"""

from __future__ import annotations

from typing import Any, NamedTuple

_COMMON = ("--installed", "--python", "--site", "--json")
OPTIONS = {
    "apply": (*_COMMON, "--force", "--allow-drift", "--allow-prebuilt", "--replace"),
    "status": _COMMON,
    "revert": (*_COMMON, "--force"),
}
HELP = {
    "--installed": "Work on this interpreter's installed packages.",
    "--python": "Work on that interpreter's installed packages.",
    "--site": "Work on the packages in this site-packages folder.",
    "--allow-drift": "Patch files that differ from the pin, if every hunk matches exactly once.",
    "--allow-prebuilt": "Go on although prebuilt modules may bypass a patched source file.",
    "--replace": "First revert another series that is on the same packages.",
    "--force": "Discard unsaved edits.",
    "--json": "Print JSON.",
}
METAVARS = {"--python": "EXE", "--site": "DIR"}


class Call(NamedTuple):
    command: str
    names: list[str]
    site: str | None
    python: str | None
    installed: bool
    as_json: bool
    switches: dict[str, bool]
    """The command's own, as keyword arguments."""


def read_call(arguments: list[str]) -> Call | None:
    if not arguments or arguments[0] not in OPTIONS:
        return None
    names = []
    given: dict[str, Any] = {}
    rest = iter(arguments[1:])
    for argument in rest:
        option, equals, value = argument.partition("=")
        if not argument.startswith("-"):
            names.append(argument)
        elif option not in OPTIONS[arguments[0]] or (equals and option not in METAVARS):
            return None
        else:
            given[option[2:].replace("-", "_")] = (value if equals else next(rest, "")) if option in METAVARS else True
    if not all(given.values()) or ("site" in given and given.keys() & {"python", "installed"}):
        return None
    site, python = given.pop("site", None), given.pop("python", None)
    installed = bool(given.pop("installed", False) or site or python)
    return Call(arguments[0], names, site, python, installed, given.pop("json", False), given)
