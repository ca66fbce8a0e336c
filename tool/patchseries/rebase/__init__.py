"""Carry a patch from one release to another. Nothing here does I/O.

`carry.py` is the way in. It cuts the patch into edits, and `pipeline.py` decides on each: it lists the `strategies/`
that propose and the `vetoes/` that strike, and holds the rule. `search/` and `syntax/` are what those work with.
"""
