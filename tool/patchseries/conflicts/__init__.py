"""Conflict markers in files, and the answers that people gave to them. Nothing here does I/O."""
