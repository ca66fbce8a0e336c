"""Carry a patch between two releases that exist only in memory."""

import textwrap

from patchseries.model.patch.diff import diff_changes
from patchseries.model.patch.values import File, Patch
from patchseries.model.tree import MemoryTree, Patched
from patchseries.rebase.carry import carry
from patchseries.rebase.redirects import parse_redirects

PATH = "demo/model.py"


def files(texts):
    """One text stands for the file `PATH`."""
    texts = {PATH: texts} if isinstance(texts, str) else texts
    return {path: File(text.encode()) for path, text in texts.items()}


def patch_and_trees(base, ours, theirs):
    old, new = (Patched(MemoryTree(files(side))) for side in (base, theirs))
    return Patch("demo/fix.patch", b"", diff_changes(old.get, files(ours))), old, new


def carried(base, ours, theirs, moves=()):
    """`ours` is the files of `base` that the patch changes, and `theirs` is the whole new release."""
    return carry(*patch_and_trees(base, ours, theirs), parse_redirects(moves))


def text_after(result, path=PATH):
    assert not result.conflicts, result.conflicts
    return result.changes[path].data.decode()


def function(body):
    return f"def forward(self, batch, cache):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
