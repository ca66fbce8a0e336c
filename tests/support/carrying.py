"""Carry a patch between two releases that exist only in memory."""

import textwrap

from patchseries.core.patch.diff import diff_changes
from patchseries.core.patch.model import File, Patch
from patchseries.core.rebase.carry import carry
from patchseries.core.rebase.redirects import parse_redirects
from patchseries.core.trees.tree import MemoryTree, Patched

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
