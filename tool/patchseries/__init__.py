"""Ordered patches against pinned upstream packages."""

__version__ = "0.1.0"
