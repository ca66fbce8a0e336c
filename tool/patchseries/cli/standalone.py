"""The command line of an exported pyz. Standard library only."""

from __future__ import annotations

import gc
import sys

from patchseries.cli.light import HELP, METAVARS, OPTIONS, read_call
from patchseries.cli.shared.plain import PlainReporter, exit_status_of, say, show_target
from patchseries.errors import UsageError
from patchseries.targets.site import operations
from patchseries.targets.site.bundle import Bundle, load_bundle
from patchseries.targets.site.locate import Site


def _help(bundle: Bundle) -> list[str]:
    return [
        f"usage: python3 {sys.argv[0]} [{'|'.join(OPTIONS)}] [OPTIONS]",
        "",
        f"Patches the installed packages with the series {bundle.image}:",
        *(f"  {each.name} {each.version}: {patch.name}" for each in bundle.packages for patch in each.patches),
        "",
        *(f"  {option} {METAVARS.get(option, '')}".ljust(20) + text for option, text in HELP.items()),
    ]


def _run(bundle: Bundle) -> int:
    arguments = sys.argv[1:]
    if {"-h", "--help"}.intersection(arguments):
        say(*_help(bundle))
        return 0
    # The command may stand anywhere among the options, or be left out.
    places = [i for i, word in enumerate(arguments) if word in OPTIONS and not (i and arguments[i - 1] in METAVARS)]
    call = read_call([arguments.pop(places[0]) if places else "apply", *arguments])
    if call is None or call.names not in ([], [bundle.image]):
        raise UsageError(f"cannot make sense of `{' '.join(sys.argv[1:])}`", hint="see --help")
    site = Site.find(folder=call.site, python=call.python)
    result = getattr(operations, call.command)(bundle, site, PlainReporter(), **call.switches)
    return show_target(call.command, result, call.as_json)


def main(bundle: str) -> None:
    status = exit_status_of(lambda: _run(load_bundle(bundle)))
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
