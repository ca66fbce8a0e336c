"""The command line of an exported pyz. Standard library only.

A pyz holds source, which is compiled at every start. So it reads its arguments by hand, which spares
importing argparse, and it imports each command's code only when that command runs.
"""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from patchseries.apply.output import show_target
from patchseries.errors import UsageError, unknown
from patchseries.install.bundle import Bundle, load_bundles
from patchseries.install.locate import Site
from patchseries.terminal.plain import PlainReporter, exit_status_of

_TARGET = ("--image", "--installed", "--python", "--site")
_SWITCHES = ("--force", "--allow-drift", "--allow-prebuilt", "--replace", "--on-top")
_OPTIONS = {
    "apply": (*_TARGET, "--without", "--until", *_SWITCHES, "--json"),
    "run": (*_TARGET, "--without", "--until", *_SWITCHES, "--view"),
    "status": (*_TARGET, "--without", "--until", "--json"),
    "revert": (*_TARGET, "--force", "--json"),
    "diff": (*_TARGET, "--json"),
}
_METAVARS = {"--image": "NAME", "--python": "EXE", "--site": "DIR", "--without": "PATCH", "--until": "PATCH"}


class _Call(NamedTuple):
    command: str
    options: dict[str, list[str]]
    """Each option that was given, with its values."""
    program: list[str]
    """The words after `--`."""

    def value(self, option: str) -> str | None:
        return next(iter(self.options.get(option, ())), None)

    def switches(self) -> dict[str, bool]:
        """The switches that were given, as keyword arguments for `apply` or `revert`."""
        return {option[2:].replace("-", "_"): True for option in _SWITCHES if option in self.options}


def _read_call(arguments: list[str], images: list[str]) -> _Call:
    """Parse the arguments. The command and the image's name may stand anywhere, or be left out."""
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
    if words and words[0] in images and call.value("--image") in (None, words[0]):
        options["--image"] = [words.pop(0)]
    extra = [option for option in options if option not in _OPTIONS[call.command]] + words
    if extra:
        raise UsageError(f"{call.command} does not take `{' '.join(extra)}`", hint="see --help")
    if "--site" in options and options.keys() & {"--python", "--installed"}:
        raise UsageError("--site and --installed name different targets", hint="give one of them")
    if bool(call.program) != (call.command == "run"):
        raise UsageError("`run` needs a command to start, and nothing else takes one", hint="write run -- COMMAND")
    return call


def _chosen(bundles: dict[str, Bundle], call: _Call, site: Site) -> Bundle:
    """The image that the call names, else the only one, else the one for this install."""
    if name := call.value("--image"):
        if name not in bundles:
            raise unknown("image in this pyz", name, bundles, hint="export it")
        return bundles[name]
    if len(bundles) == 1:
        return next(iter(bundles.values()))
    from patchseries.apply.pyz_choice import choose_bundle

    # What is applied already says nothing of which image is to be added to it.
    applied_first = call.command not in ("apply", "run")
    return choose_bundle(list(bundles.values()), site, PlainReporter(), applied_first=applied_first)


def _run(bundles: list[Bundle]) -> int:
    by_image = {bundle.image: bundle for bundle in bundles}
    call = _read_call(sys.argv[1:], list(by_image))
    if call.command == "help":
        from patchseries.apply.pyz_extras import show_help

        show_help(bundles, _METAVARS)
        return 0
    site = Site.find(folder=call.value("--site"), python=call.value("--python"))
    bundle = _chosen(by_image, call, site).leaving_out(call.options.get("--without", ()), call.value("--until"))
    as_json, reporter = "--json" in call.options, PlainReporter()
    if call.command == "diff":
        from patchseries.apply.pyz_extras import show_diff

        show_diff(bundle, site, as_json)
        return 0
    if call.command == "status":
        from patchseries.install.status import status

        return show_target("status", status(bundle, site, reporter), as_json)
    if call.command == "revert":
        from patchseries.install.revert import revert

        return show_target("revert", revert(bundle, site, reporter, **call.switches()), as_json)
    if call.command == "run":
        from patchseries.install.start import start

        start(call.program, bundle, site, reporter, view="--view" in call.options, **call.switches())
    from patchseries.install.apply import apply

    return show_target("apply", apply(bundle, site, reporter, **call.switches()), as_json)


def main(bundles: str) -> None:
    status = exit_status_of(lambda: _run(load_bundles(bundles)))
    sys.stdout.flush()
    os._exit(status)  # every file is closed, and taking the interpreter apart would only cost time
