"""pip's settings, from its variables and its pip.conf files. pip itself is slow to start, and may be absent."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator

from patchseries.errors import SeriesError

_SECTIONS = ("global", "download", "install")
"""Later ones win, whichever file they are in."""


class PipSettings:
    def __init__(self) -> None:
        sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
        for path in _config_files():
            for section, key, value in _read_config(path):
                sections.get(section, {})[_option_name(key)] = value
        self._from_files = {key: value for values in sections.values() for key, value in values.items() if value}

    def get(self, option: str, *other_variables: str) -> str | None:
        """An option such as `index-url`: from pip's variable, else from `other_variables`, else from pip.conf."""
        variables = (f"PIP_{option.upper().replace('-', '_')}", *other_variables)
        values = (os.environ.get(name, "").strip() for name in variables)
        return next(filter(None, values), self._from_files.get(option))

    def get_list(self, option: str) -> list[str]:
        return (self.get(option) or "").split()

    @property
    def main_index(self) -> str | None:
        url = self.get("index-url", "UV_DEFAULT_INDEX", "UV_INDEX_URL")
        return url and _without_name(url)

    @property
    def extra_indexes(self) -> list[str]:
        of_uv = [url for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL") for url in os.environ.get(name, "").split()]
        return list(map(_without_name, [*self.get_list("extra-index-url"), *of_uv]))


def _without_name(index: str) -> str:
    """uv lets an index be given as NAME=URL."""
    return re.sub(r"^[\w.-]+=", "", index)


def _config_files() -> list[str]:
    """The pip.conf files, later ones winning: the machine's, the user's, the environment's, then PIP_CONFIG_FILE."""
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return []
    machine = [f"{folder}/pip" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]
    user = ["~/.pip", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip"]
    if sys.platform == "darwin":
        machine.append("/Library/Application Support/pip")
        user.append("~/Library/Application Support/pip")
    folders = [*machine, "/etc", *([] if os.path.exists(named) else user), sys.prefix, os.environ.get("VIRTUAL_ENV")]
    paths = [*(os.path.expanduser(f"{folder}/pip.conf") for folder in folders if folder), named]
    return [path for path in paths if os.path.isfile(path)]


def _read_config(path: str) -> Iterator[tuple[str, str, str]]:
    """Each setting's section, key and value."""
    import configparser

    parser = configparser.RawConfigParser(inline_comment_prefixes=("#",))
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeDecodeError) as error:
        # The parser's own message quotes the line, which may hold a password.
        raise SeriesError(
            f"{path} cannot be read as pip's settings ({type(error).__name__})",
            hint="mend it (`pip config list` shows the fault), or set PIP_CONFIG_FILE=/dev/null to ignore it",
        ) from None
    return ((section, key, value) for section in parser.sections() for key, value in parser.items(section))


def _option_name(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")
