"""Write reference/commands.md from the command line's own help: python docs/make_reference.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from patchseries.main import root_command

INTRODUCTION = """\
# Commands

Generated from `--help` by `python docs/make_reference.py`.

Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 a conflict waits. Results go to standard
output; progress, notes and warnings go to standard error. The global options may also follow the command.

| variable | effect |
| --- | --- |
| `SERIES_CACHE_DIR` | where the cache is; deleting it loses only what upstream no longer serves |
| `SERIES_VIEW_DIR` | where [views](views.md) are kept |
| `SERIES_ALLOW_DRIFT`, `SERIES_ALLOW_PREBUILT` | `1` overrules [the guard](guard.md) |
| `PIP_INDEX_URL`, `UV_DEFAULT_INDEX`, `UV_INDEX_URL` | the index, in that order, and then the one in `pip.conf` |
| `PIP_EXTRA_INDEX_URL`, `UV_INDEX`, `UV_EXTRA_INDEX_URL` | extra indexes |
| `PIP_CONFIG_FILE` | one more `pip.conf` to read; `/dev/null` turns them all off |
| `PIP_CERT`, `REQUESTS_CA_BUNDLE` | certificates to trust beside the system's |
| `SSL_CERT_FILE`, `SSL_CERT_DIR` | the system's certificates |
| `PIP_CLIENT_CERT`, `PIP_TRUSTED_HOST`, `PIP_TIMEOUT`, `PIP_PROXY`, `https_proxy` | as for pip |
| `DOCKER_CONFIG` | the folder of Docker's stored credentials, in place of `~/.docker` |
| `VISUAL`, `EDITOR` | for `edit` and `header -e` |
"""


def sections(command: Any, name: str) -> Iterator[str]:
    arguments = [x for x in command.params if x.param_type_name == "argument"]
    usage = " ".join([name, *map(argument_name, arguments)])
    yield f"\n## `{usage}`\n\n{command.help}\n"
    shown = [x for x in command.params if x.help and not x.hidden]
    rows = [(argument_name(x) if x in arguments else option_name(x), x.help) for x in shown]
    if rows:
        yield "\n| | |\n| --- | --- |\n" + "".join(f"| `{x.replace('|', ', ')}` | {text} |\n" for x, text in rows)
    if hasattr(command, "commands"):
        for inner in sorted(command.list_commands(None)):
            yield from sections(command.get_command(None, inner), f"{name} {inner}")
    elif command.epilog:
        yield f"\n```text\n{command.epilog}\n```\n"


def argument_name(argument: Any) -> str:
    name = argument.name.upper() + "..." * (argument.nargs < 0)
    return argument.metavar or (name if argument.required else f"[{name}]")


def option_name(option: Any) -> str:
    value = "" if option.is_flag else option.metavar or "|".join(option.type.choices)
    return f"{', '.join(option.opts)} {value}".strip()


def reference() -> str:
    return INTRODUCTION + "".join(sections(root_command(), "series"))


if __name__ == "__main__":
    (Path(__file__).parent / "reference/commands.md").write_text(reference(), encoding="utf-8")
