"""Ordered patches against pinned upstream packages. The public functions are in `patchseries.api`."""

__version__ = "0.3.0"
