"""Carry what a patch does to a file as a whole: create it, delete it, rename it or change its mode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from patchseries.model.patch.values import Changes, File, sha256
from patchseries.rebase.code import code_of
from patchseries.rebase.conflict import ReasonCode
from patchseries.rebase.redirects import Redirect
from patchseries.rebase.search.candidates import kinship
from patchseries.rebase.search.successors import package_of
from patchseries.rebase.search.trees import Trees, code_at
from patchseries.rebase.thresholds import Thresholds


class FileResult(NamedTuple):
    path: str
    changes: Changes
    """Empty, with no trouble, if upstream has done the same."""
    trouble: str = ""
    choices: tuple[str, ...] = ()
    redirects: tuple[Redirect, ...] = ()
    code: ReasonCode = "file-gone"

    def explain(self) -> str:
        done = f"lands at {', '.join(self.changes)}" if self.changes else "upstream did the same"
        return f"{self.path}, as a whole file: {f'stops: {self.trouble}' if self.trouble else done}"


def create(path: str, file: File, trees: Trees, redirects: Sequence[Redirect]) -> FileResult:
    told = _told(path, redirects)
    folder = path.rpartition("/")[0]
    paths = [redirect.new for redirect in told] or [path]
    if not told and folder in trees.old.pristine.folders and folder not in trees.new.pristine.folders:
        return FileResult(path, {}, "it creates a file in a folder that upstream removed", (path,))
    if shadow := next(filter(None, (package_of(new, trees) for new in paths)), None):
        return FileResult(
            path, {}, f"it creates a module that upstream's package {shadow}/ would hide", (), told, "became-package"
        )
    theirs = {new: trees.new.get(new) for new in paths}
    if any(other and other.data != file.data for other in theirs.values()):
        return FileResult(
            path, {}, "it creates a file that upstream now has, with other content", (), told, "both-created"
        )
    return FileResult(path, {new: file for new, other in theirs.items() if other != file}, redirects=told)


def delete(path: str, file: File, trees: Trees, redirects: Sequence[Redirect]) -> FileResult:
    result = successors(path, file, trees, redirects)
    if any(other and other.data != file.data for other in result.changes.values()):
        return result._replace(changes={}, trouble="it deletes a file that upstream changed", code="upstream-changed")
    return result._replace(changes=dict.fromkeys(result.changes))


def set_mode(path: str, file: File, executable: bool, trees: Trees, redirects: Sequence[Redirect]) -> FileResult:
    result = successors(path, file, trees, redirects)
    if not result.changes and not result.trouble:
        return result._replace(trouble="it changes the mode of a file that is gone")
    files = {new: other for new, other in result.changes.items() if other and other.executable != executable}
    return result._replace(changes={new: File(other.data, executable) for new, other in files.items()})


def successors(path: str, file: File, trees: Trees, redirects: Sequence[Redirect]) -> FileResult:
    """`changes` holds the file as upstream now has it: where it was, where the user says, or renamed intact."""
    told = tuple(redirect for redirect in _told(path, redirects) if trees.new.get(redirect.new))
    if told or trees.new.get(path):
        paths = [redirect.new for redirect in told] or [path]
        return FileResult(path, {new: trees.new.get(new) for new in paths}, redirects=told)
    added = [new for new in trees.added(path) if new in trees.new.entries]
    trees.new.load(added)
    old = code_of(path, file.data)
    same = [new for new in added if file.data and trees.new.entries[new].digest == sha256(file.data)]
    kin = [
        new
        for new in added
        if new in same or ((code := code_at(trees.new, new)) and kinship(old, code) > Thresholds.related_file)
    ]
    if (package := package_of(path, trees)) and not len(kin) == len(same) == 1:
        return FileResult(path, {}, f"the module has become the package {package}/", tuple(kin), code="became-package")
    if len(kin) == len(same) <= 1:
        return FileResult(path, {new: trees.new.get(new) for new in same})
    return FileResult(path, {}, "the file is gone, and new ones resemble it", tuple(kin))


def _told(path: str, redirects: Sequence[Redirect]) -> tuple[Redirect, ...]:
    return tuple(redirect for redirect in redirects if redirect.old == path and not redirect.old_line)
