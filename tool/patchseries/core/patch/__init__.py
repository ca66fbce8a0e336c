"""Patch text: its model, and how it is parsed, matched, applied, computed and written."""
