"""Patch text: how it is parsed, matched, applied, computed and written."""
