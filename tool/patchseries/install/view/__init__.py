"""A view shows installed packages with a series applied, and leaves them as they are. Standard library only."""
