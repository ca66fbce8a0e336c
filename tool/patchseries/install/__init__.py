"""Installed packages. Standard library only: an exported pyz carries these modules."""
