"""The three-way merge of Python syntax trees.

`base` is always a node of the old release, `ours` the same node once patched, and `theirs` that of the new release.
"""
