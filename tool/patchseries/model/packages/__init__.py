"""The formats of Python's packages."""
