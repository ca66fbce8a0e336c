"""Patch text, matching, diffing and rebasing. Nothing here does I/O."""
