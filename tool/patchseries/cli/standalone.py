"""The command line of an exported pyz. Standard library only.

A pyz holds source, which is compiled at every start. So it reads its arguments by hand, since importing argparse
costs a tenth of its run, and it imports each command's code only when that command runs.
"""

from __future__ import annotations

import gc
import os
import sys
from typing import NamedTuple

from patchseries.cli.shared.plain import PlainReporter, exit_status_of, say, say_bytes, say_json, show_target
from patchseries.core.patch.model import to_bytes
from patchseries.errors import SeriesError, UsageError
from patchseries.targets.site.bundle import Bundle, load_bundle
from patchseries.targets.site.locate import Site

_TARGET = ("--installed", "--python", "--site")
_SWITCHES = ("--force", "--allow-drift", "--allow-prebuilt", "--replace", "--on-top")
_OPTIONS = {
    "apply": (*_TARGET, "--without", "--until", *_SWITCHES, "--json"),
    "run": (*_TARGET, "--without", "--until", *_SWITCHES),
    "status": (*_TARGET, "--without", "--until", "--json"),
    "revert": (*_TARGET, "--force", "--json"),
    "diff": (*_TARGET, "--json"),
}
_METAVARS = {"--python": "EXE", "--site": "DIR", "--without": "PATCH", "--until": "PATCH"}
_COMMANDS_HELP = """
  apply             Patch them. This is the default.
  run -- COMMAND    Patch them, then start COMMAND with its compile caches keyed by the fingerprint.
  status            Say whether the series is applied; exit with 0 only if it is.
  revert            Take the series off again.
  diff              Print the edits made since `apply`, and name the other files that differ from RECORD.
"""


class _Call(NamedTuple):
    command: str
    options: dict[str, list[str]]
    """Each option that was given, with its values."""
    program: list[str]
    """The words after `--`."""

    def value(self, option: str) -> str | None:
        return next(iter(self.options.get(option, ())), None)

    def switches(self) -> dict[str, bool]:
        """As keyword arguments."""
        return {option[2:].replace("-", "_"): True for option in _SWITCHES if option in self.options}


def _read_call(arguments: list[str], image: str) -> _Call:
    """The command may stand anywhere among the options, or be left out. So may the image's name."""
    words = []
    options: dict[str, list[str]] = {}
    rest = iter(arguments)
    for argument in rest:
        option, equals, value = argument.partition("=")
        if argument == "--":
            break
        if not argument.startswith("-"):
            words.append(argument)
        elif option not in _METAVARS:
            options[argument] = []
        elif not (value := value if equals else next(rest, "")):
            raise UsageError(f"{option} needs a value", hint=f"write {option} {_METAVARS[option]}")
        elif option in options and option != "--without":
            raise UsageError(f"{option} is given twice", hint="give it once")
        else:
            options.setdefault(option, []).append(value)
    call = _Call(words.pop(0) if words and words[0] in _OPTIONS else "apply", options, list(rest))
    if options.keys() & {"-h", "--help"}:
        return call._replace(command="help")
    extra = [option for option in options if option not in _OPTIONS[call.command]] + words[words[:1] == [image] :]
    if extra:
        raise UsageError(f"{call.command} does not take `{' '.join(extra)}`", hint="see --help")
    if "--site" in options and options.keys() & {"--python", "--installed"}:
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    if bool(call.program) != (call.command == "run"):
        raise UsageError("`run` needs a command to start, and nothing else takes one", hint="write run -- COMMAND")
    return call


def _show_help(bundle: Bundle) -> None:
    from patchseries.cli.shared.install_help import HELP

    say(f"usage: python3 {sys.argv[0]} [{'|'.join(_OPTIONS)}] [OPTIONS]", "")
    say(f"Patches the installed packages with the series {bundle.image}:")
    for package in bundle.packages:
        for patch in package.patches:
            say(f"  {package.name} {package.version}: {patch.name}" + " (left out)" * (patch.name in bundle.left_out))
    say(_COMMANDS_HELP)
    say(*(f"  {option} {_METAVARS.get(option, '')}".ljust(20) + text for option, text in HELP.items()))


def _show_diff(bundle: Bundle, site: Site, as_json: bool) -> None:
    from patchseries.targets.site.differences import differences

    found = differences(bundle, site, reporter := PlainReporter())
    if as_json:
        say_json(found)
        return
    say_bytes(to_bytes(found.diff))
    for path, state in found.others.items():
        reporter.note(f"not in the diff: {path} is {state}")
    if found.others:
        reporter.note("`series capture --site DIR` can fetch the pinned files, and saves edits to them too")


def _start(program: list[str], bundle: Bundle, site: Site) -> None:
    """Become `program`, with cache folders that only containers of the same patched code share."""
    from patchseries.targets.site.caches import caches_filled_by, keyed_environment
    from patchseries.targets.site.survey import Survey

    survey = Survey(bundle, site)
    keyed = keyed_environment(caches_filled_by(survey.patched_paths()), survey.fingerprint(), os.environ, site.installs)
    for name, value in keyed.items():
        PlainReporter().note(f"{name}={value}")
    import signal

    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execvpe(program[0], program, os.environ | keyed)
    except OSError as error:
        raise SeriesError(f"cannot start {program[0]}: {error.strerror}", hint="check the words after --") from None


def _run(bundle: Bundle) -> int:
    call = _read_call(sys.argv[1:], bundle.image)
    if call.command == "help":
        _show_help(bundle)
        return 0
    bundle = bundle.leaving_out(call.options.get("--without", ()), call.value("--until"))
    site = Site.find(folder=call.value("--site"), python=call.value("--python"))
    as_json, reporter = "--json" in call.options, PlainReporter()
    if call.command == "diff":
        _show_diff(bundle, site, as_json)
        return 0
    if call.command == "status":
        from patchseries.targets.site.status import status

        return show_target("status", status(bundle, site, reporter), as_json)
    if call.command == "revert":
        from patchseries.targets.site.revert import revert

        return show_target("revert", revert(bundle, site, reporter, **call.switches()), as_json)
    from patchseries.targets.site.apply import apply

    written = apply(bundle, site, reporter, warn_of_caches=not call.program, **call.switches())
    if not call.program:
        return show_target("apply", written, as_json)
    reporter.note(f"{bundle.image} is applied (fingerprint {written.fingerprint})")  # standard output is the program's
    _start(call.program, bundle, site)
    return 0


def main(bundle: str) -> None:
    status = exit_status_of(lambda: _run(load_bundle(bundle)))
    gc.freeze()  # spares the collection at exit
    sys.exit(status)
