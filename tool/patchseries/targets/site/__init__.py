"""Installed packages. Standard library only: an exported pyz is these modules and a bundle."""
