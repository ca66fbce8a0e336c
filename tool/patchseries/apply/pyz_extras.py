"""The pyz's `--help` and `diff`, which a plain `apply` need not compile. Standard library only."""

from __future__ import annotations

import sys

from patchseries.install.bundle import Bundle
from patchseries.install.locate import Site
from patchseries.model.patch.values import to_bytes
from patchseries.terminal.install_help import HELP
from patchseries.terminal.plain import PlainReporter, say, say_bytes, say_json

_OPTIONS_HELP = {
    "--image": "Take this image, and not the one whose pins match the install.",
    "--view": "With `run`: use a view, even where the packages can be written.",
    **HELP,
}
_COMMANDS_HELP = """
  apply             Patch them. This is the default.
  run -- COMMAND    Patch them, or a view where they cannot be written; then become COMMAND.
  status            Say whether the series is applied; exit with 0 only if it is.
  revert            Take the series off again.
  diff              Print the edits made since `apply`, and name the other files that differ from RECORD.
"""


def show_help(bundles: list[Bundle], metavars: dict[str, str]) -> None:
    say(f"usage: python3 {sys.argv[0]} [COMMAND] [OPTIONS]", "")
    for bundle in bundles:
        condition = ", if its pins match" * (len(bundles) > 1)
        say(f"Patches the installed packages with the series {bundle.image}{condition}:")
        for package in bundle.packages:
            for patch in package.patches:
                remark = " (left out)" * (patch.name in bundle.left_out)
                say(f"  {package.name} {package.version}: {patch.name}{remark}")
    say(_COMMANDS_HELP)
    say(*(f"  {option} {metavars.get(option, '')}".ljust(20) + text for option, text in _OPTIONS_HELP.items()))


def show_diff(bundle: Bundle, site: Site, as_json: bool) -> None:
    from patchseries.install.differences import differences

    found = differences(bundle, site, reporter := PlainReporter())
    if as_json:
        say_json(found)
        return
    say_bytes(to_bytes(found.diff))
    for path, state in found.others.items():
        reporter.note(f"not in the diff: {path} is {state}")
    if found.others:
        reporter.note("`series capture --site DIR` can fetch the pinned files, and saves edits to them too")
