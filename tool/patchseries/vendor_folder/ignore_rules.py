"""The repository's own git ignore rules, as they bear on new files in a vendor folder."""

from __future__ import annotations

import io
import os
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from patchseries.disk.transaction import read_file
from patchseries.model.paths import parents

if TYPE_CHECKING:
    from dulwich.ignore import Pattern


class IgnoreRules:
    """git cannot be asked: it ignores all of vendor/.

    No rule applies to the vendor folder itself, or to a folder that holds one of the `known` files. So `models/` in
    a .gitignore does not hide a new file in upstream's vllm/model_executor/models/.
    """

    def __init__(self, folder: Path, known: Iterable[str]) -> None:
        self._folder, self._known = folder, known

    def ignores(self, path: str) -> bool:
        new_folders = [folder for folder in parents(path) if folder not in self._known_folders]
        return self._excludes(path, is_folder=False) or any(self._excludes(x, is_folder=True) for x in new_folders)

    def _excludes(self, path: str, *, is_folder: bool) -> bool:
        name = os.fsencode(path)
        matching = (rule for prefix, rule in reversed(self._rules) if rule.matches(prefix + name, is_folder))
        return next((rule.is_exclude for rule in matching), False)

    @cached_property
    def _known_folders(self) -> set[str]:
        direct = {path.rpartition("/")[0] for path in self._known}
        return direct.union(*map(parents, direct))

    @cached_property
    def _rules(self) -> list[tuple[bytes, Pattern]]:
        """Weakest first, each with the vendor folder's path as the rule's file sees it."""
        from dulwich.ignore import Pattern, read_ignore_patterns
        from dulwich.wildmatch import MalformedPattern

        above = list(self._folder.parents)
        top = next((folder for folder in above if (folder / ".git").exists()), above[1])
        files = [(top, ".git/info/exclude"), *((folder, ".gitignore") for folder in above[above.index(top) :: -1])]
        rules = []
        for folder, name in files:
            prefix = os.fsencode(f"{self._folder.relative_to(folder)}/")
            text = (read_file(str(folder / name)) or b"").removeprefix(BOM_UTF8)
            for line in read_ignore_patterns(io.BytesIO(text)):
                with suppress(MalformedPattern):  # git skips a malformed rule too
                    rule = Pattern(line)
                    if not rule.matches(prefix + b"\1", False):  # one such as `vendor/**` names the folder itself
                        rules.append((prefix, rule))
        return rules
